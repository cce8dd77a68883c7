package analyze

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/quantity"
)

const (
	// mostCount is above any limit on descriptors, threads or pids in ordinary
	// use, so a larger number is bytes.
	mostCount = 1 << 24
	// A series this many times over its limit, or memory in an unstated unit this
	// many times under it, is in another unit than the limit.
	overLimit, underLimit = 100, 1000
)

// A Limit is one --limit: a quantity, perhaps after "resource=".
type Limit struct {
	text     string
	resource model.Resource
	value    float64
	bytes    bool // by its suffix
}

// ParseLimit reads "1Gi" or "fds=1024". With si, 1GB is 10⁹ bytes.
func ParseLimit(text string, si bool) (l Limit, err error) {
	l.text = text
	i := strings.LastIndex(text, "=")
	if i >= 0 {
		l.resource = model.Resource(text[:i])
		err = series.CheckResource(l.resource)
	}
	if err == nil {
		l.value, l.bytes, err = quantity.Parse(series.Tidy(text[i+1:]), si)
	}
	if err != nil {
		return l, fmt.Errorf("--limit: %w", err)
	}
	return l, nil
}

// Limits gives each limit to the resource that it is meant for.
func Limits(limits []Limit, all []series.Series) (byResource map[model.Resource]float64, notes []string, err error) {
	byResource = map[model.Resource]float64{}
	for _, l := range limits {
		resources, err := l.resources(all)
		if err != nil {
			return nil, nil, fmt.Errorf("--limit %s: %w", l.text, err)
		}
		if len(resources) == 0 {
			notes = append(notes, fmt.Sprintf("--limit %s applies to none of these series; --resource and --unit say what they measure", l.text))
		}
		for _, r := range resources {
			if _, twice := byResource[r]; twice {
				return nil, nil, fmt.Errorf("--limit %s: %s already has a limit; write RESOURCE=%s to give it to another", l.text, r, l.text)
			}
			byResource[r] = l.value
		}
	}
	for i := range all {
		s := &all[i]
		if byResource[s.Resource] == 0 && s.Full > 0 {
			byResource[s.Resource] = s.Full
		}
		limit, first := byResource[s.Resource], s.First()
		if limit > 0 && (first > overLimit*limit || s.UnitInDoubt && first > 0 && first < series.LeastMemory && limit > underLimit*first) {
			return nil, nil, fmt.Errorf("%q begins at %s and its limit is %s, so their units differ; give the limit a suffix, as in --limit 128Mi, or the values one with --unit",
				s.Name, describe.Amount(first, s.Unit), describe.Amount(limit, s.Unit))
		}
	}
	return byResource, notes, nil
}

func (l Limit) resources(all []series.Series) ([]model.Resource, error) {
	var inBytes, counts, gauges []model.Resource
	for _, s := range all {
		list := &counts
		if s.Unit == model.Bytes {
			list = &inBytes
		} else if s.Resource.IsGauge() {
			list = &gauges
		}
		if s.Resource == l.resource {
			if l.bytes && s.Unit != model.Bytes {
				return nil, fmt.Errorf("%s is a count, not bytes", l.resource)
			}
			return []model.Resource{l.resource}, nil
		}
		if !slices.Contains(*list, s.Resource) {
			*list = append(*list, s.Resource)
		}
	}
	fits := counts
	switch {
	case l.resource != "", l.bytes && len(inBytes) == 0 && all[0].Full > 0:
		return nil, nil
	case l.bytes && len(inBytes) == 0 && len(gauges) > 0 && len(counts) == 0:
		return nil, fmt.Errorf("the limit is in bytes, but %q has no unit; give it one with --unit, as in --unit MiB", all[0].Name)
	case l.bytes || len(inBytes) > 0 && (l.value > mostCount || len(counts)+len(gauges) == 0):
		fits = inBytes
	case len(counts) == 0:
		return gauges, nil
	}
	if slices.Contains(fits, model.Memory) {
		return []model.Resource{model.Memory}, nil
	}
	if len(fits) > 1 {
		return nil, fmt.Errorf("it may be for %s or for %s; say which, as in --limit %s=%s", fits[0], fits[1], fits[0], l.text)
	}
	return fits, nil
}
