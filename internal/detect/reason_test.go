package detect_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A claim is part of a reason, and the test of it against the level under the noise.
// The slack in each test is for a fitted line, and for figures that are rounded.
type claim struct {
	pattern *regexp.Regexp
	holds   func(p past, said []string) bool
}

const (
	noise = 0.003

	anAmount = `(-?[\d.e+-]+(?:,\d{3})*(?: [KMG]?i?B)?)`
	aSpan    = `([\d.dhms]+)`
)

var claims = []claim{
	{regexp.MustCompile(`^rose throughout the last ` + aSpan), func(p past, said []string) bool {
		s := seconds(said[0])
		return p.rose(1.07*s, 2*s/3) && p.rose(2*s/3, s/3) && p.rose(s/3, 0)
	}},
	{regexp.MustCompile(`^rose (?:throughout|in bursts over) the last ` + aSpan + `, by ` + anAmount + ` an hour`), func(p past, said []string) bool {
		s, pace := seconds(said[0]), amount(said[1])/hour
		return pace > min(p.gain(s, 0)/s, p.usualPace(s))/2 && pace < 2*max(p.gain(s, 0)/s, p.usualPace(s), p.usualPace(s/3))
	}},
	{regexp.MustCompile(`the last ` + aSpan + `,.* is not slowing`), func(p past, said []string) bool {
		s := seconds(said[0])
		return max(3*p.gain(s/3, 0), 10*p.gain(s/10, 0)) > p.gain(s, 0)/4
	}},
	{regexp.MustCompile(`the last ` + aSpan + `,.* has more than doubled`), func(p past, said []string) bool {
		return p.ago(0) > 1.97*p.ago(1.07*seconds(said[0]))
	}},
	{regexp.MustCompile(`the last ` + aSpan + `,.* has used up much of the room`), func(p past, said []string) bool {
		s := seconds(said[0])
		return p.limit > 0 && p.gain(s, 0) > 0.15*(p.limit-p.ago(s))
	}},
	{regexp.MustCompile(`^has risen by ` + anAmount + ` within the last ` + aSpan), func(p past, said []string) bool {
		return amount(said[0]) > 0 && p.mostGained(1.1*seconds(said[1]))+5*noise*p.ago(0) > amount(said[0])/1.2
	}},
	{regexp.MustCompile(`the last ` + aSpan + `,.* was given back before`), func(p past, said []string) bool {
		high, lost := 0.0, 0.0
		for _, v := range p.levels {
			high = max(high, v)
			lost = max(lost, high-v)
		}
		return lost > p.gain(seconds(said[0]), 0)/3
	}},
	{regexp.MustCompile(`long after a warm-up`), func(p past, _ []string) bool { return p.now() > day }},
	{regexp.MustCompile(`^rose by ` + anAmount + `, (?:but|and) stopped growing ` + aSpan + ` ago`), func(p past, said []string) bool {
		rose, s := amount(said[0]), seconds(said[1])
		return p.mostGained(p.now()) > rose/1.1 && !p.climbed(0.9*s, rose)
	}},
	{regexp.MustCompile(`no lasting growth (?:in|for) ` + aSpan), func(p past, said []string) bool {
		return !p.climbed(0.9*seconds(said[0]), max(p.ago(0)/2, p.grain))
	}},
	{regexp.MustCompile(`^rose earlier`), func(p past, _ []string) bool { return p.mostGained(p.now()) > 0 }},
	{regexp.MustCompile(`peaks at ` + anAmount + `, (\d+)% of the limit of ` + anAmount + `; a limit of ` + anAmount), func(p past, said []string) bool {
		peak := amount(said[0])
		seen := slices.ContainsFunc(p.levels, func(v float64) bool { return near(peak, v, 1.06) })
		return seen && near(amount(said[1])/100*p.limit, peak, 1.06) && near(amount(said[2]), p.limit, 1.06) && amount(said[3]) > peak
	}},
	{regexp.MustCompile(`^rose by ` + anAmount + ` within ` + aSpan + `, which is more than was left`), func(p past, said []string) bool {
		s := seconds(said[1]) + minute + p.step
		return p.mostGained(s) > amount(said[0])/1.2 && 1.2*amount(said[0]) > p.limit-slices.Max(p.last(s))
	}},
	{regexp.MustCompile(`^waiting ` + aSpan + ` more`), func(p past, said []string) bool {
		return math.Abs(p.now()+seconds(said[0])-10*minute) < 1
	}},
	{regexp.MustCompile(`^waiting for 8 samples spread over time, and has (\d+)`), func(p past, said []string) bool {
		return amount(said[0]) <= float64(len(p.levels))
	}},
}

func TestEachReasonIsTrueOfTheData(t *testing.T) {
	met := make([]int, len(claims))
	for seed := range uint64(250) {
		r := rand.New(rand.NewPCG(seed, 14))
		cfg := detect.Config{Bytes: r.IntN(2) == 0, Caution: []float64{0.5, 1, 1, 2}[r.IntN(4)]}
		p, unit := past{step: []float64{10, minute, 5 * minute, 30 * minute}[r.IntN(4)], grain: 200}, 1.0
		if cfg.Bytes {
			p.grain, unit = 32*mib, mib
		}
		const samples = 900
		level, d := randomLevel(r, samples*p.step), detect.New(cfg)
		p.limit = unit * []float64{0, 1000, 1500, 20000}[r.IntN(4)]
		for i := range samples {
			v := unit * level(float64(i)*p.step)
			if p.limit > 0 && v >= p.limit {
				break
			}
			p.levels = append(p.levels, v)
			d.Observe(p.now(), v*(1+noise*r.NormFloat64()), p.limit)
			if i%5 != 0 {
				continue
			}
			result := d.Result()
			if err := errors.Join(p.check(result.Reason(), met), checkAgreement(result)); err != nil {
				t.Errorf("seed %d, sample %d, %+v: %v", seed, i, cfg, err)
				break
			}
		}
	}
	if i := slices.Index(met, 0); i >= 0 {
		t.Errorf("no reason matched %s", claims[i].pattern)
	}
}

// reasonsOf has the sentences that each verdict may be given.
var reasonsOf = map[model.Verdict]*regexp.Regexp{
	model.Learning: regexp.MustCompile(`^waiting`),
	model.Stable:   regexp.MustCompile(`no lasting growth|but stopped growing`),
	model.Growing:  regexp.MustCompile(`, but `),
	model.Leak:     regexp.MustCompile(`is not slowing|has not been seen to stop|long enough to end the leak`),
	model.Tight:    regexp.MustCompile(`^not leaking`),
	model.Spike:    regexp.MustCompile(`more than was left`),
}

func checkAgreement(r detect.Result) error {
	if !reasonsOf[r.Verdict].MatchString(r.Reason()) {
		return fmt.Errorf("the verdict is %s, and the reason %q", r.Verdict, r.Reason())
	}
	return nil
}

func TestARampOfLoadIsNoLeakFarFromTheLimit(t *testing.T) {
	for _, limit := range []float64{0, 4 * gib} {
		for lasts, want := range map[float64]model.Verdict{11 * minute: model.Growing, 15 * minute: model.Growing, 25 * minute: model.Leak} {
			d, level, worst := detect.New(detect.Config{Bytes: true}), through(0, 20, minute, 20, minute+lasts, 400, hour, 400), model.Growing
			for at := 0.0; at < hour; at += 15 {
				if d.Observe(at, mib*level(at), limit); d.Result().Verdict == model.Leak {
					worst = model.Leak
				}
			}
			if worst != want {
				t.Errorf("a rise of %.0f minutes under a limit of %.0f: %s, want %s", lasts/minute, limit, worst, want)
			}
		}
	}
}

// randomLevel joins a few stretches that are flat, climb, step up or fall.
func randomLevel(r *rand.Rand, length float64) curve {
	t, v := 0.0, 20+400*r.Float64()
	points := []float64{t, v}
	for t < length {
		takes := length * (0.05 + 0.5*r.Float64())
		switch r.IntN(7) {
		case 0, 1:
		case 2:
			takes, v = takes/100, v+400*r.Float64()
		case 3:
			takes, v = takes/100, v*(0.2+0.7*r.Float64())
		default:
			v += 700 * r.Float64()
		}
		t += takes
		points = append(points, t, v)
	}
	return through(points...)
}

// A past is the true level at each sample so far.
type past struct {
	levels             []float64
	step, limit, grain float64
}

// check tests each claim that a reason makes, and counts them in met.
func (p past) check(reason string, met []int) error {
	known := false
	for i, c := range claims {
		if said := c.pattern.FindStringSubmatch(reason); said != nil {
			known, met[i] = true, met[i]+1
			if !c.holds(p, said[1:]) {
				return fmt.Errorf("%q is untrue in %q", said[0], reason)
			}
		}
	}
	if !known {
		return fmt.Errorf("nothing tests %q", reason)
	}
	return nil
}

func (p past) now() float64 { return float64(len(p.levels)-1) * p.step }

func (p past) last(span float64) []float64 {
	return p.levels[max(0, len(p.levels)-1-int(math.Round(span/p.step))):]
}

// ago is the floor at that time: the level that has not been given back since.
func (p past) ago(span float64) float64      { return slices.Min(p.last(span)) }
func (p past) gain(from, to float64) float64 { return p.ago(to) - p.ago(from) }

// rose reports whether the floor rose in a stretch, or the level did before some later dip.
func (p past) rose(from, to float64) bool {
	return p.gain(from, to) > 0 || p.last(to)[0] > p.last(from)[0]
}

// usualPace is the median, which leaves steps out.
func (p past) usualPace(span float64) float64 {
	var paces []float64
	for levels := p.last(span); len(levels) > 1; levels = levels[1:] {
		paces = append(paces, (levels[1]-levels[0])/p.step)
	}
	slices.Sort(paces)
	return paces[len(paces)/2]
}

// mostGained is the largest rise from one level to a later one.
func (p past) mostGained(span float64) (most float64) {
	low := math.Inf(1)
	for _, v := range p.last(span) {
		low = min(low, v)
		most = max(most, v-low)
	}
	return most
}

// climbed reports whether the level has just risen for 30 samples without a break, by that much, steps aside, to a new high.
func (p past) climbed(span, by float64) bool {
	levels := p.last(span)
	gains := []float64{}
	for i := len(levels) - 1; i > 0 && levels[i] > levels[i-1]; i-- {
		gains = append(gains, levels[i]-levels[i-1])
	}
	if len(gains) < 30 {
		return false
	}
	slices.Sort(gains)
	newGround := p.ago(0) - slices.Max(p.levels[:len(p.levels)-len(gains)])
	return min(newGround, gains[len(gains)/3]*float64(len(gains))) > by
}

func near(a, b, factor float64) bool { return a <= factor*b && b <= factor*a }

func amount(s string) float64 {
	digits, unit, _ := strings.Cut(strings.ReplaceAll(s, ",", ""), " ")
	v, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		panic(err)
	}
	return v * map[string]float64{"": 1, "B": 1, "KiB": 1 << 10, "MiB": mib, "GiB": gib}[unit]
}

func seconds(s string) (total float64) {
	if days, rest, ok := strings.Cut(s, "d"); ok {
		total, s = amount(days)*day, "0s"+rest
	}
	d, err := time.ParseDuration(s)
	if err != nil {
		panic(err)
	}
	return total + d.Seconds()
}
