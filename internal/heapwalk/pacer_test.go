package heapwalk

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestPacerKeepsItsDuty(t *testing.T) {
	for _, duty := range []float64{0.1, 0.5, 1} {
		synctest.Test(t, func(t *testing.T) {
			const step, steps = 100 * time.Microsecond, 1000
			p, began := newPacer(t.Context(), duty), time.Now()
			for range steps {
				time.Sleep(step) // stands for work
				p.pauseOrPanic()
			}
			if got := float64(step*steps) / float64(time.Since(began)); math.Abs(got-duty) > 0.01*duty {
				t.Errorf("worked %.3f of the time, want %v", got, duty)
			}
		})
	}
}

func TestPacerWakesWhenCanceled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		p, began := newPacer(ctx, 1e-6), time.Now()
		time.Sleep(workSlice)
		if _, err := p.pause(); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}
