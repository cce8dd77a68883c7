package cases

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func underMemoryLimit() zoo.Case {
	return zoo.Case{
		Name:   "gomemlimit",
		About:  "the heap leaks under GOMEMLIMIT, which keeps memory flat; a bigger cache is stable",
		Limits: memoryBudget(200 * miB),
		Setup: func(e *zoo.Env) error {
			debug.SetMemoryLimit(180 * miB)
			e.Garbage(2 * heavyGarbage)
			steadyCache(e, 96*miB, 40).resize(96 * miB) // filled now, however busy the machine
			var log auditLog
			e.Every(time.Second, times(5, log.record)) // 36 MiB an hour
			return nil
		},
	}
}

// An auditLog is waiting for a flush that was never written.
type auditLog struct{ entries [][]byte }

func (l *auditLog) record(context.Context) error {
	l.entries = append(l.entries, zoo.Touch(make([]byte, 2*kiB))) //zoo:guilty
	return nil
}
