package notify

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

func TestAFailureThatReturns(t *testing.T) {
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		// then runs each minute for three and a half hours, after the failure has come, gone and returned.
		then func(d *Dispatcher)
		want int32
	}{
		"and stays":                {func(d *Dispatcher) { d.SetFailure("disk", broken) }, 2},
		"and is not set again":     {func(*Dispatcher) {}, 2},
		"and ends":                 {func(d *Dispatcher) { d.SetFailure("disk", nil) }, 1},
		"and comes and goes":       {func(d *Dispatcher) { d.SetFailure("disk", nil); d.SetFailure("disk", broken) }, 4},
		"as the guard is stopping": {(*Dispatcher).DropListeners, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := NewDispatcher(t.Context(), slog.New(slog.DiscardHandler))
				defer d.DropListeners()
				var reports atomic.Int32
				d.Subscribe(func(_ context.Context, e model.Event) {
					if errors.Is(e.Err, broken) {
						reports.Add(1)
					}
				})
				for _, err := range []error{broken, nil, broken} {
					d.SetFailure("disk", err)
					time.Sleep(time.Second)
				}
				for range 210 {
					c.then(d)
					time.Sleep(time.Minute)
				}
				if got := reports.Load(); got != c.want {
					t.Errorf("%d reports, want %d", got, c.want)
				}
			})
		})
	}
}
