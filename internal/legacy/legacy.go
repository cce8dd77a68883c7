// Package legacy reads the statuses that earlier releases stored or printed, which
// have some facts only in their reasons. No other package looks into a reason.
//
// The phrases here are those that the releases wrote, and must not follow later changes of wording.
package legacy

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// DecodeStatus reads the JSON of a status, whichever release wrote it.
func DecodeStatus(data []byte) (s model.Status, err error) {
	err = json.Unmarshal(data, &s)
	Upgrade(&s)
	return s, err
}

// Upgrade fills in the fields that an earlier release lacked. It keeps those that are set.
func Upgrade(s *model.Status) {
	upgradeFindings(s.Findings)
	for i := range s.Lives {
		life := &s.Lives[i]
		upgradeFindings(life.Findings)
		life.LikelyOOMKill = life.LikelyOOMKill ||
			strings.Contains(life.Reason, "; the kernel has since killed a process in this cgroup for lack of memory") ||
			strings.Contains(life.Reason, "; that fits an OOM kill, which only the pod's status can confirm")
		if name := life.Series(); strings.HasPrefix(life.Reason, name+" ended after ") {
			life.Reason = life.Reason[len(name)+1:]
		}
	}
}

func upgradeFindings(findings []model.Finding) {
	for i := range findings {
		f := &findings[i]
		reason, stamp, _ := strings.Cut(f.Reason, "; last seen at ")
		if seen, err := time.Parse(time.RFC3339, stamp); err == nil && f.Name != "" {
			if f.Reason = reason; f.LastSeen.IsZero() {
				f.LastSeen = seen
			}
		}
		if f.RatePerHour != nil && !f.ShortRise {
			f.ShortRise = strings.Contains(f.Reason, " "+human.Amount(*f.RatePerHour/time.Hour.Seconds(), f.Unit == model.Bytes)+" a second")
		}
		if f.Remark == "" && f.Verdict.Rising() {
			_, f.Remark, _ = strings.Cut(f.Reason, "; ")
		}
	}
}
