package leakguard

import (
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

func TestWhatStandsIsRepeatedWithinHalfAnHour(t *testing.T) {
	for message, play := range map[string]script{
		`"reminder: leak" resource=heap`: func(age time.Duration, s *model.Sample) {
			s.Readings[model.MemoryIndex] = model.NewReading((100+60*age.Hours())*mib, 0)
			s.Readings[model.HeapIndex] = model.NewReading((30+30*age.Hours())*mib, 0)
		},
		`"reminder: tight"`: func(age time.Duration, s *model.Sample) {
			filled := min(1, age.Minutes()/3)
			s.Readings[model.MemoryIndex] = model.NewReading((100+840*filled)*mib, 1024*mib)
			s.Readings[model.HeapIndex] = model.NewReading((30+420*filled)*mib, 480*mib)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, Options{}, play)
			r.pass(8 * time.Hour)
			events := r.kind(EventReminder)
			if len(events) < 8 || len(r.lines("level=WARN msg="+message)) != len(events) {
				t.Fatalf("%d reminders; the log:\n%s", len(events), r.lines(""))
			}
			last := events[0].Finding.VerdictSince
			for _, e := range events {
				if gap := e.Time.Sub(last); gap < 15*time.Minute || gap > 31*time.Minute || e.SameCause == "" {
					t.Errorf("%v after the last: %+v", gap, e)
				}
				last = e.Time
			}
			if time.Since(last) > 31*time.Minute {
				t.Errorf("the last reminder was %v ago", time.Since(last))
			}
		})
	}
}

func TestARefusalIsRepeatedUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, func(age time.Duration, s *model.Sample) {
			if files := 400 * age.Hours() * mib; age < 4*time.Hour {
				s.Readings[model.MemoryIndex] = model.NewReading(100*mib+files, 1024*mib)
				s.Readings[model.OffheapIndex], s.Offheap.Tmpfs = model.NewReading(2*mib+files, 0), files
			}
		})
		r.pass(5 * time.Hour)
		lines := r.lines(`msg="reminder: restart refused"`)
		if len(lines) < 2 {
			t.Fatalf("the log:\n%s", r.lines(""))
		}
		wantText(t, lines[len(lines)-1], "level=WARN", "resource=memory", "tmpfs")
		if r.pass(2 * time.Hour); len(r.lines("reminder: restart refused")) != len(lines) {
			t.Errorf("reminders go on after the end:\n%s", r.lines("reminder"))
		}
	})
}

func TestAVerdictThatFlapsIsMarkedAsARepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, func(age time.Duration, s *model.Sample) {
			limit := 1000 + 9000*math.Mod(math.Floor(age.Hours()), 2)
			s.Readings[model.FDsIndex] = model.NewReading(960, limit)
		})
		r.pass(8 * time.Hour)
		tight := slices.DeleteFunc(r.kind(EventVerdict), func(e Event) bool { return e.Finding.Verdict != Tight })
		if len(tight) < 3 || tight[0].SameCause != "" || slices.ContainsFunc(tight[1:], func(e Event) bool { return e.SameCause != FDs }) {
			t.Errorf("the events are %+v", tight)
		}
	})
}

func TestTheStartUpLineSaysWhatCouldCauseARestart(t *testing.T) {
	for want, unlimited := range map[string][]int{
		"restarts=on ": {model.MemoryIndex},
		`restarts="none for memory until it has a limit or budget; only for fds, threads"`: {model.MemoryIndex, model.HeapIndex},
		`restarts="none until there is a limit or budget"`:                                 {model.MemoryIndex, model.HeapIndex, model.FDsIndex, model.ThreadsIndex},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, Options{}, func(_ time.Duration, s *model.Sample) {
				for _, i := range unlimited {
					s.Readings[i].Limit = 0
				}
			})
			r.pass(time.Second)
			wantText(t, strings.Join(r.lines("watching"), ""), want)
		})
	}
}
