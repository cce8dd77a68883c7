package leakguard

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

const shortLife = 30 * time.Minute

func TestReplicasThatLeakAlikeAreNeverDownTogether(t *testing.T) {
	// downTime is from the permit until the replica is ready again.
	const downTime = 2 * time.Minute
	for range 10 { // the jitter is random
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			var busyUntil time.Time
			opts := Options{Restart: RestartOptions{Permit: func(context.Context) error {
				mu.Lock()
				defer mu.Unlock()
				if time.Now().Before(busyUntil) {
					return errors.New("the other replica is down")
				}
				busyUntil = time.Now().Add(downTime)
				return nil
			}}}
			replicas := []*rig{newRig(t, opts, memoryLeak(shortLife, inMappings)), newRig(t, opts, memoryLeak(shortLife, inMappings))}
			replicas[0].pass(shortLife)
			for _, r := range replicas {
				if d := r.one(EventRestart).Restart; d.Unpermitted || d.Time.Sub(r.Status().Started) < shortLife*3/4 {
					t.Errorf("after %v: %+v", d.Time.Sub(r.Status().Started), d)
				}
			}
		})
	}
}

func TestAPermitThatPutsOffAnEarlyTurnIsAskedAgainWhenItIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alone := func(ctx context.Context) error {
			if time.Sleep(300 * time.Millisecond); model.IsEarlyTurn(ctx) {
				return errors.New("nobody else is waiting")
			}
			return nil
		}
		free := newRig(t, Options{Restart: RestartOptions{Jitter: -1}}, memoryLeak(shortLife, inMappings))
		r := newRig(t, Options{Restart: RestartOptions{Permit: alone}}, memoryLeak(shortLife, inMappings))
		leak := memoryLeak(shortLife, inMappings)
		levels := newRig(t, Options{Restart: RestartOptions{Permit: alone}}, func(age time.Duration, s *model.Sample) { leak(min(age, shortLife*9/10), s) })
		r.pass(2 * shortLife)
		if late := r.restartedBy(shortLife) - free.restartedBy(shortLife); late < 0 || late > time.Second || r.one(EventRestart).Restart.Unpermitted {
			t.Errorf("it left %v after one with no Permit: %+v", late, r.one(EventRestart).Restart)
		}
		levels.neverRestarted()
		if len(levels.lines("restart pending")) != 1 || len(levels.lines("restart called off")) != 1 {
			t.Errorf("the log of a cache that stops at 91%%:\n%s", levels.lines(""))
		}
	})
}

func TestAPermitHasTimeToAnswerAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leak := memoryLeak(fdLife, inMappings)
		r := newRig(t, Options{Restart: RestartOptions{Permit: func(context.Context) error { time.Sleep(time.Second); return nil }}},
			func(age time.Duration, s *model.Sample) {
				if leak(age, s); age > fdLife*85/100 {
					s.Readings[model.MemoryIndex].Limit = 915 * mib
				}
			})
		r.pass(fdLife)
		if d := r.one(EventRestart).Restart; d.Unpermitted || len(r.lines("deadline_in=0s")) != 1 {
			t.Errorf("%+v; the log:\n%s", d, r.lines(""))
		}
	})
}
