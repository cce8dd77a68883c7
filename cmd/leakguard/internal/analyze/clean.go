package analyze

import (
	"fmt"
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
)

// Leaked reports whether any life of any series ended in a leak or a spike, or near its limit and still rising.
func Leaked(outcomes []Outcome) bool {
	return slices.ContainsFunc(outcomes, func(o Outcome) bool {
		return o.justDied != nil || slices.ContainsFunc(o.Lives, func(l Life) bool {
			return l.Finding.Verdict == model.Leak || l.Finding.Verdict == model.Spike || l.NearLimit
		})
	})
}

// CheckJudged returns an error if the outcomes cannot rule out a leak. A series
// without a verdict passes only if it is quiet and another of its resource has one,
// so that a pod that has just started fails nothing.
func CheckJudged(outcomes []Outcome) error {
	judged := map[model.Resource]bool{}
	for _, o := range outcomes {
		for _, l := range o.Lives {
			if v := l.Finding.Verdict; v != model.Learning && v != model.Unavailable {
				judged[l.Finding.Resource] = true
			}
		}
	}
	for _, o := range outcomes {
		if f := o.Last().Finding; o.Last().steep || o.notUse {
			return fmt.Errorf("%s: %s", f.Name, f.Reason)
		} else if len(o.falls) > 0 {
			return fmt.Errorf("%s: fell from its limit, and may have been killed", f.Name)
		}
	}
	for _, o := range outcomes {
		if f := o.Last().Finding; !judged[f.Resource] {
			return fmt.Errorf("%s: %s", f.Name, f.Reason)
		}
	}
	return nil
}
