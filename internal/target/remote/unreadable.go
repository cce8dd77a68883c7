package remote

import (
	"context"
	"errors"
	"fmt"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/procstat"
)

// These stand in for the parts of a process whose Go runtime cannot be read. The target's note says why.

// missingFigures is the error of a runtime that gives no figures, but perhaps the kernel's count of threads.
type missingFigures struct{ threads bool }

func (missingFigures) Error() string { return "no Go runtime can be read" }

func (e missingFigures) Is(other error) bool {
	figure, ok := errors.AsType[procstat.MissingError](other)
	return ok && (figure != "Threads" || e.threads)
}

type noRuntime struct{ process target.Process }

func (r noRuntime) Read() (procstat.Runtime, error) {
	if r.process != nil {
		if threads, err := r.process.Threads(); err == nil {
			return procstat.Runtime{Threads: threads}, missingFigures{}
		}
	}
	return procstat.Runtime{}, missingFigures{threads: true}
}

var errNoProfile = fmt.Errorf("%w, as %w", target.ErrNoProfile, missingFigures{})

type noProfile struct{}

// SampleRate is not 0, which would say that the program has switched its profile off.
func (noProfile) SampleRate() float64 { return 1 }
func (noProfile) Records(context.Context, bool) ([]target.HeapRecord, error) {
	return nil, errNoProfile
}
func (noProfile) RecordsPrice(bool) allowance.Price                     { return allowance.Price{} }
func (noProfile) Profile() ([]byte, error)                              { return nil, errNoProfile }
func (noProfile) ProfilePrice() allowance.Price                         { return allowance.Price{} }
func (noProfile) Take(context.Context) (*target.GoroutineCensus, error) { return nil, errNoProfile }
func (noProfile) Price() allowance.Price                                { return allowance.Price{} }
func (noProfile) Last() *target.GoroutineCensus                         { return nil }
