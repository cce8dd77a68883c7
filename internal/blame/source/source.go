// Package source has the sources of evidence, one for each kind of thing that can
// pile up. Each takes censuses, compares them, and offers the groups that grew.
//
// To add one, write a [Source] in a file of its own and list it in [All].
package source

import (
	"context"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/procstat"
)

// A Source is one kind of evidence. Its methods are called from one goroutine.
type Source interface {
	// Explains reports whether its censuses are wanted while a resource grows.
	Explains(model.Resource) bool
	// Plan returns the census for this round, or nil if none would tell anything.
	Plan(Round) *Census
	// Offer adds its candidates, and may read those of the sources before it.
	// It reports whether a few more censuses may well change them.
	Offer(*Offers) (inconclusive bool)
	// Refocus drops old censuses, because they do not explain a resource that has begun to grow.
	Refocus(model.Resource)
	// Reset drops all censuses.
	Reset()
}

// An Env is what the sources have to work with.
type Env struct {
	Code *code.Map
	target.Target
	// Offheap, if set, returns the parts of the memory outside the Go runtime.
	Offheap func() (model.OffheapParts, bool)
	// Censuses are the user's. They must neither panic nor block for long.
	Censuses []model.Census
	Walks    Walks
	// Allowance is asked by work that turns out to need more than its price.
	Allowance *allowance.Allowance
	// Traces finds the lines that no profile shows.
	Traces *Attribution
}

// All returns every source. Each comes after those whose candidates it reads.
func All(env Env) []Source {
	descriptors := &descriptorSource{env: env}
	all := []Source{
		new(totalsSource),
		&goroutineSource{env: env, descriptors: descriptors},
		descriptors,
		&childSource{env: env},
		&threadSource{env: env},
		&heapSource{env: env},
		&offheapSource{env: env},
		&stackSource{env: env},
		newHolderSource(env),
	}
	for _, c := range env.Censuses {
		all = append(all, &userSource{census: c, runtime: env.Runtime})
	}
	return all
}

// A Rise is how a resource grows.
type Rise struct {
	// Leak is set for a leak or a spike, and not for a resource that is only growing.
	Leak bool
	// Rate is per real second.
	Rate float64
	// TimeLeft is the real time until its limit, or 0 if there is no forecast.
	TimeLeft time.Duration
}

// A Round is one occasion for censuses.
type Round struct {
	// Time is in seconds since the investigation began.
	Time    float64
	Rises   map[model.Resource]Rise
	Runtime procstat.Runtime
	// Early is set for the first rounds after there was something new to explain.
	Early bool
	// Last is set for the round before a restart, in which all work is essential.
	Last bool
	// Duty is the share of a core that slow work may pace itself to.
	Duty float64
}

// Baseline reports whether nothing is known to grow.
func (r Round) Baseline() bool { return len(r.Rises) == 0 }

// A Census is a piece of work that a source wants done.
type Census struct {
	// Name completes "the census of".
	Name  string
	Price allowance.Price
	Take  func(context.Context) error
	// Slow has Take run on a goroutine of its own, where it must not touch the source.
	Slow bool
	// Duty, if set, is the share of a core that a slow census paces itself to.
	Duty float64
	// Progress, if set, says what a slow census is doing, for as long as it is awaited.
	Progress string
	// Record is called after a slow Take, with its error. It reports whether the census
	// has found its answer, and is too costly to repeat soon.
	Record func(error) (conclusive bool)
}

// free is the price of a census that reads a few figures.
var free = allowance.Price{Essential: true}
