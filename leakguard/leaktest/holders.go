package leaktest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/heapwalk"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// A heapSurvey walks the heap at the checkpoints, to take what is exempt out of it.
type heapSurvey struct {
	*heapwalk.Survey // nil if it is switched off
	code             *code.Map
	// off is why the last walk was not made.
	off error

	// last is what the last walk found, when the live heap was at live.
	last           heapwalk.Measurement
	live           float64
	mostGoroutines float64
	// took is the time of all walks.
	took time.Duration
}

func newHeapSurvey(o Options) *heapSurvey {
	h := &heapSurvey{code: code.NewMap(self.Binary{}, o.OwnPackages), off: errSwitchedOff}
	if mayWalk() {
		h.Survey = heapwalk.NewSurvey(heapwalk.Config{IsUser: h.code.IsUserPackage, Duty: 1}, heapwalk.SurveyRules{Field: exemption, Names: o.Accept})
		h.walk() // the first keeps memory for what it reads of the binary, which must not look like growth
	}
	return h
}

func (h *heapSurvey) walk() {
	began := time.Now()
	var m heapwalk.Measurement
	if m, h.off = h.Measure(context.Background()); h.off == nil {
		h.last = m
	}
	h.took += time.Since(began)
}

// uncounted returns how much of the live heap is no leak. It walks again only if that has grown.
func (h *heapSurvey) uncounted(now usage) float64 {
	const noticeable = 1 << 10
	if h.Survey != nil && (h.off != nil || now[heap] > h.live+noticeable) {
		h.live = now[heap]
		h.walk()
	}
	// Without a walk, the runtime's records of goroutines are estimated.
	const record = 512
	h.mostGoroutines = max(h.mostGoroutines, now[goroutines])
	return h.last.Exempt + cmp.Or(h.last.Goroutines, record*h.mostGoroutines)
}

// suspects returns the holders that explain a share of a leak's growth.
func (h *heapSurvey) suspects(growth float64) (suspects []model.Suspect) {
	holders, err := h.Growing(context.Background())
	if err != nil {
		return nil // the caller has another way to look
	}
	for _, holder := range holders {
		s := model.Suspect{
			What: fmt.Sprintf("%s holds %s more", holder.Name, human.Bytes(holder.Growth)), Share: holder.Growth / growth,
			Holder: &model.Holder{Name: holder.Name, Type: holder.Type, Path: holder.Path},
			Advice: "look at what adds to it, and at what should remove that",
		}
		if holder.Entries > 0 {
			s.What = fmt.Sprintf("%s holds %s more %s", holder.Name, human.Amount(holder.Entries, false), cmp.Or(holder.Element, "entries"))
		}
		var stacks []*code.Stack
		for _, site := range holder.Sites {
			stacks = append(stacks, h.code.Stack(self.Binary{}.Symbols().Stack(site.PCs).Frames(nil)))
		}
		// The largest site may be a library's decoder, where a smaller one is the user's.
		if i := slices.IndexFunc(stacks, func(at *code.Stack) bool { return at.Owner == code.User }); len(stacks) > 0 {
			at := stacks[max(i, 0)]
			s.Function, s.File, s.Line, s.Stack = at.Site().Function, at.Site().File, at.Site().Line, at.Frames
		}
		if s.Share >= otherSuspectShare {
			suspects = append(suspects, s)
		}
	}
	return suspects
}
