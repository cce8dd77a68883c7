package leakguard

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// The operators' variables, which override [Options].
const (
	envPrefix   = "LEAKGUARD_"
	envDisable  = envPrefix + "DISABLE"
	envDir      = envPrefix + "DIR"
	envInterval = envPrefix + "INTERVAL"
	envLimits   = envPrefix + "LIMITS"
	envHolders  = envPrefix + "HOLDERS"
	envDryRun   = envPrefix + "DRY_RUN"

	// leastByteBudget catches a forgotten unit, as in memory=512.
	leastByteBudget = 1 << 20
	// alike is how many letters of a name must match for it to be a misspelling of one of ours.
	alike = len(envPrefix) + 3
)

// settings are checked options, with the environment laid over them.
type settings struct {
	Options
	disabled bool
	// mistakes are the variables that were ignored.
	mistakes []error
}

func (s *settings) variables() map[string]func(value string) error {
	return map[string]func(string) error{
		envDisable:  func(v string) error { return parseSwitch(v, &s.disabled) },
		envDryRun:   func(v string) error { return parseSwitch(v, &s.Restart.DryRun) },
		envDir:      func(v string) error { s.Dir = v; return nil },
		envHolders:  s.setHolders,
		envInterval: s.setInterval,
		envLimits:   s.setLimits,
	}
}

// withEnvironment never fails, since a typo must not put a controller into a
// crash loop. After one the operator's intent is unknown, so nothing is restarted.
func (o Options) withEnvironment(environ []string) settings {
	s := settings{Options: o}
	variables := s.variables()
	known := slices.Sorted(maps.Keys(variables))
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		var err error
		if value = strings.TrimSpace(value); value == "" {
			continue
		}
		if set := variables[name]; set != nil {
			err = set(value)
		} else if misspelt(name, known) {
			err = fmt.Errorf("there is no such variable; they are %s", strings.Join(known, ", "))
		}
		if err != nil {
			s.mistakes = append(s.mistakes, fmt.Errorf("%s is ignored, and restarts are a dry run: %w", name, err))
		}
	}
	if len(s.mistakes) > 0 && o.Restart.Shutdown != nil {
		s.Restart.DryRun = true
	}
	return s
}

// misspelt leaves alone the variables that Kubernetes makes for a Service named leakguard-something.
func misspelt(name string, known []string) bool {
	return !strings.Contains(name, "_PORT") && !strings.Contains(name, "_SERVICE_") &&
		slices.ContainsFunc(known, func(k string) bool { return strings.HasPrefix(name, k[:alike]) })
}

func parseSwitch(value string, to *bool) error {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return fmt.Errorf("%q is neither true nor false", value)
	}
	*to = on
	return nil
}

// setHolders cannot switch the search on, since the program may not link it. A bad value switches it off.
func (s *settings) setHolders(value string) error {
	var on bool
	err := parseSwitch(value, &on)
	if !on {
		s.Holders = nil
	}
	return err
}

func (s *settings) setInterval(value string) error {
	d, err := time.ParseDuration(value)
	if err != nil || d < minInterval {
		return fmt.Errorf("%q is not a duration of at least %v, such as 30s", value, minInterval)
	}
	s.Interval = d
	return nil
}

// setLimits reads "memory=512Mi,fds=1000", and applies all of it or none.
func (s *settings) setLimits(value string) error {
	units := s.units()
	limits := map[Resource]float64{}
	maps.Copy(limits, s.Limits)
	for item := range strings.SplitSeq(value, ",") {
		i := strings.LastIndexByte(item, '=')
		if i < 0 {
			return fmt.Errorf("%q is not RESOURCE=AMOUNT, as in memory=512Mi,fds=1000", item)
		}
		r := Resource(strings.TrimSpace(item[:i]))
		limit, _, err := quantity.Parse(item[i+1:], false)
		switch {
		case units[r] == "":
			return fmt.Errorf("%q is no resource; they are %q", r, slices.Sorted(maps.Keys(units)))
		case err != nil:
			return fmt.Errorf("%q: %w", item, err)
		case units[r] == Bytes && limit < leastByteBudget:
			return fmt.Errorf("%q is under 1 MiB; give a unit, as in 512Mi", item)
		}
		limits[r] = limit
	}
	s.Limits = limits
	return nil
}
