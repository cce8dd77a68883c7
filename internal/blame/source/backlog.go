package source

import (
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A consumer is a goroutine that may be the one to drain a backlog.
type consumer struct {
	stack *code.Stack
	// function is the user's outermost one that works on an entry.
	function string
	stuck    bool
	// sure is unset for one that may only be waiting for its turn, or for the program to end.
	sure bool
}

// consumerOf judges a goroutine that refers to a growing container. Its producers refer to it too, but those go on running.
func consumerOf(owners *code.Map, r model.Referrer, h model.GrowingHolder) (c consumer, ok bool) {
	c = consumer{stack: owners.Stack(r.Stack), stuck: r.Stuck}
	inside := r.Stack[:min(r.From+1, len(r.Stack))]
	for _, f := range inside {
		if owners.Owner(f) == code.User {
			c.function = f.Function
		}
	}
	if c.function == "" || c.stack.Owner != code.User {
		return c, false
	}
	// A library's loop that has the queue and calls the user's code is handing it an entry.
	if h.Queue && owners.Owner(inside[len(inside)-1]) != code.User {
		c.sure = r.Stuck || r.Distance <= 1
		return c, c.sure
	}
	// An idle loop waits to receive, to read or for time to pass. One that waits to be rid of something is at work.
	atWork := r.Sending || waitsForLock(c.stack)
	if !r.Stuck || !h.Queue {
		c.sure = r.Stuck && atWork
		return c, c.sure
	}
	isCalled := func(call string) bool { return callsInside(c.stack, call) }
	atWork = atWork || isCalled("internal/poll.(*FD).Write") || (inSystemCall(c.stack) && !isCalled("syscall.read")) ||
		slices.ContainsFunc(hangs(), func(h hang) bool { return slices.ContainsFunc(h.calls, isCalled) })
	if !atWork && (c.stack.Entry == "main.main" || waitsForGroup(c.stack) || isCalled("netFD).accept")) {
		return c, false
	}
	hasChannel, inCallee := r.Distance == 0, c.stack.Site().Function != c.function
	c.sure = atWork || (hasChannel && inCallee)
	return c, c.sure || inCallee || r.Distance <= 1
}

// blameConsumer points a backlog at the goroutine that should drain it.
func (s *holderSource) blameConsumer(c *Candidate, h model.GrowingHolder) {
	var all []consumer
	for _, r := range h.Referrers {
		if one, ok := consumerOf(s.env.Code, r, h); ok {
			all = append(all, one)
		}
	}
	i := slices.IndexFunc(all, func(one consumer) bool { return one.sure })
	if i < 0 {
		if len(all) > 0 && !slices.ContainsFunc(all, func(other consumer) bool { return other.stack.Site() != all[0].stack.Site() }) {
			c.Advice = "more is added than taken: see whether " + code.Short(all[0].function) + " should drain it; it stays " +
				stateOf(all[0].stack) + " at " + position(all[0].stack.Site())
		}
		return
	}
	one := all[i]
	c.moveToCause(one.stack)
	if one.stuck {
		c.What += ", while " + code.Short(one.function) + " stays " + stateOf(one.stack)
		c.Advice = "nothing is taken from it while this goroutine is blocked: look at what should wake it, or do not block here"
	} else {
		c.What += ", while " + code.Short(one.function) + " is busy"
		c.Advice = "entries come faster than this goroutine takes them: make it quicker, or hand its work to others"
	}
}
