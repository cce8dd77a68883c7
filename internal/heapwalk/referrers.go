package heapwalk

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Bounds on the search for the goroutines that refer to a container, one of which may be the one to drain it.
const (
	maxBacklogs  = 3 // the first holders, for which it is made
	maxReferrers = 8
	// A controller's worker is five objects from its queue. Only the struct that has it counts for another container.
	maxQueueDistance, maxListDistance = 5, 1
	maxSearched, maxAlike             = 128, 16 // goroutines, and of those with one stack
	maxObjects, maxObjectSize         = 256, 2 << 10
	maxStackDepth                     = 64
	maxStacks                         = 1 << 10
)

// queueName matches what programs call their queues, as a word of a name in camel case.
var queueName = regexp.MustCompile(`(?i:queue|fifo|backlog|pending|inbox|outbox|mailbox)|(\bring|Ring)([^a-z]|$)`)

// queueSet matches the maps beside the lists of Kubernetes' queues. A map of pending requests is no queue.
var queueSet = regexp.MustCompile(`^(\w*queue|cache\.\w*FIFO)\.`)

// isQueue goes by the last two labels of a path. A rate limiter, and the items that wait out a delay, only serve a queue.
func isQueue(n *mark.Node, path []string) bool {
	last := path[len(path)-1]
	if n.Kind == mark.Frame || strings.Contains(last, "RateLimiter") || strings.Contains(last, "waitingLoop") {
		return false
	}
	if n.Kind == mark.Map || n.Kind == mark.SyncMap {
		return queueSet.MatchString(last)
	}
	return n.Kind == mark.Chan || slices.ContainsFunc(path[max(0, len(path)-2):], queueName.MatchString)
}

// referrers returns the goroutines that have the user's code on their stacks and refer to a container, nearest first.
func (d *describer) referrers(n *mark.Node, queue bool) (found []model.Referrer) {
	s := referrerSearch{describer: d, limit: maxQueueDistance, seen: map[uint64]bool{}, finalizers: n.Edge.Root() == model.QueuedFinalizers}
	switch {
	case s.finalizers:
	case n.Kind == mark.Records || (!queue && n.Kind != mark.Slice && n.Kind != mark.Object):
		return nil
	case !queue:
		s.limit = maxListDistance
		fallthrough
	default:
		slot := n.Last
		if n.Kind == mark.Object {
			slot = n.Slot
		}
		rt.Try(func() {
			if s.owner, _ = d.rt.ObjectAt(slot); n.Kind == mark.Chan {
				s.channel = d.rt.Word(slot)
			}
		})
	}
	// left has, for each stack, how many more goroutines with it are worth a search.
	left, searched := map[uint64]int{}, 0
	frames := make([]rt.Frame, maxStackDepth)
	for i := uint64(0); i < d.rt.Goroutines() && searched < maxSearched; i++ {
		if i%1024 == 0 {
			d.pause()
		}
		rt.Try(func() {
			g := d.rt.Goroutine(i)
			stack, ok := d.rt.StackOf(g)
			if !ok || stack.Running {
				return
			}
			calls := d.rt.NextFrames(&stack, frames)
			var key uint64
			for _, f := range calls {
				key = mark.Hash(key, f.PC)
			}
			if _, known := left[key]; !known && len(left) < maxStacks {
				if left[key] = 0; slices.ContainsFunc(calls, d.isUsersFrame) {
					left[key] = maxAlike
				}
			}
			if left[key] == 0 {
				return
			}
			left[key], searched = left[key]-1, searched+1
			if from, distance, ok := s.nearest(&stack, calls); ok && (len(found) < maxReferrers || distance < found[maxReferrers-1].Distance) {
				found = append(found, d.referrer(g, calls, from, distance))
				slices.SortStableFunc(found, func(a, b model.Referrer) int {
					return cmp.Or(cmp.Compare(a.Distance, b.Distance), falseFirst(b.Stuck, a.Stuck))
				})
				found = found[:min(len(found), maxReferrers)]
			}
		})
	}
	return found
}

func (d *describer) isUsersFrame(f rt.Frame) bool {
	return d.isUser(rt.PackageOf(d.rt.FuncName(f.PC-1))) || d.isUser(rt.PackageOf(d.rt.FuncName(d.rt.FuncEntry(f.PC-1))))
}

func (d *describer) referrer(g uint64, outermostFirst []rt.Frame, from, distance int) model.Referrer {
	since := d.rt.WaitingSince(g)
	r := model.Referrer{Distance: distance, Stuck: since != 0 && since <= d.stuckSince, Sending: d.rt.WaitsToSend(g)}
	for i, f := range slices.Backward(outermostFirst) {
		if r.Stack = appendFrames(r.Stack, d.rt.Calls(f.PC-1)); i == from {
			r.From = max(0, len(r.Stack)-1)
		}
	}
	return r
}

// A referrerSearch looks for one container from the frames of one goroutine after another.
type referrerSearch struct {
	*describer
	owner      rt.Object // has the container as a field
	channel    uint64
	finalizers bool // the container is the runtime's queue of them
	limit      int

	seen    map[uint64]bool
	reached []reached
}

// A reached object is so many objects away from a frame.
type reached struct {
	rt.Object
	frame, distance int
}

// nearest returns the frame from which the fewest objects lead to the container, or the outermost of several.
func (s *referrerSearch) nearest(stack *rt.Stack, frames []rt.Frame) (frame, distance int, ok bool) {
	if s.finalizers {
		frame = slices.IndexFunc(frames, func(f rt.Frame) bool { return s.rt.RunsFinalizers(f.PC) })
		return frame, 0, frame >= 0
	}
	s.pause()
	clear(s.seen)
	s.reached = s.reached[:0]
	mapped := func(i int) rt.MappedFrame {
		if i == len(frames) {
			return rt.MappedFrame{}
		}
		return rt.MappedFrame{Frame: frames[i], Map: new(s.rt.StackMapAt(frames[i].PC))}
	}
	for i, f := 0, mapped(0); i < len(frames); i++ {
		callee := mapped(i + 1)
		s.rt.FramePointers(stack, f, callee, func(at uint64, live bool) {
			if live {
				s.reach(s.rt.Word(at), i, 1)
			}
		})
		f = callee
	}
	if i := slices.IndexFunc(s.reached, func(o reached) bool { return o.Base == s.channel }); i >= 0 {
		return s.reached[i].frame, 0, true
	}
	for next := 0; next < len(s.reached); {
		o := s.reached[next]
		next++
		if o.Base == s.owner.Base || o.Base == s.channel {
			return o.frame, o.distance, true
		}
		// A channel, a sudog and a g lead to other goroutines.
		if o.distance == s.limit || o.NoScan || o.Size > maxObjectSize || s.rt.ChanElem(o.Object) != 0 || s.rt.IsSudog(o.Object) || s.rt.IsGoroutine(o.Base) {
			continue
		}
		for at := o.Base; at < o.End(); at += rt.WordSize {
			s.reach(s.rt.Word(at), o.frame, o.distance+1)
		}
	}
	return 0, 0, false
}

func (s *referrerSearch) reach(p uint64, frame, distance int) {
	o, ok := s.rt.ObjectAt(p)
	isGoal := o.Base == s.owner.Base || o.Base == s.channel
	if ok && !s.seen[o.Base] && (isGoal || (!o.NoScan && len(s.reached) < maxObjects)) {
		s.seen[o.Base], s.reached = true, append(s.reached, reached{o, frame, distance})
	}
}
