package blame_test

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A broker delivers events while it holds its lock.
type broker struct {
	mu         sync.RWMutex
	subscriber chan int
	done       <-chan struct{}
}

func (b *broker) publish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	select { // guilty
	case b.subscriber <- 1:
	case <-b.done:
	}
}

func (b *broker) subscribed() bool {
	b.mu.RLock() // guilty
	defer b.mu.RUnlock()
	return b.subscriber != nil
}

// idle waits for work, and holds nothing.
func (b *broker) idle() { <-b.done }

// newBroker has an idle goroutine, which the investigator sees before anything grows.
func newBroker(t *testing.T) (*process, *broker) {
	done := make(chan struct{})
	b := &broker{subscriber: make(chan int), done: done}
	go b.idle()
	for !parkedIn("(*broker).idle") {
		time.Sleep(ms)
	}
	s := newProcess(t, blame.Config{})
	s.keep(func() { close(done) })
	return s, b
}

func parkedIn(function string) bool {
	stacks := make([]byte, 1<<20)
	return slices.ContainsFunc(strings.Split(string(stacks[:runtime.Stack(stacks, true)]), "\n\n"), func(stack string) bool {
		return strings.Contains(stack, "[chan receive") && strings.Contains(stack, function)
	})
}

// first waits until the first suspect is sure and has the words.
func (s *process) first(resource model.Resource, words string) []model.Suspect {
	s.Helper()
	return s.until(func(r blame.Report) bool {
		list := r.Found[resource].Suspects
		return len(list) > 0 && !list[0].Weak && strings.Contains(list[0].What+": "+list[0].Advice, words)
	}, resource).Found[resource].Suspects
}

func TestALocksHolderIsNamedBeforeItsWaiters(t *testing.T) {
	s, b := newBroker(t)
	defer s.end()
	s.every(10*ms, func() { go b.publish() })
	s.wantGuilty(s.first(goroutines, "do not block while holding a lock"), "waiting for a lock", "stays blocked in a select")
}

func TestWaitersInSeveralMethodsAreOneCause(t *testing.T) {
	s, b := newBroker(t)
	defer s.end()
	s.every(20*ms, func() { go b.publish() })
	s.every(5*ms, func() { go b.subscribed() })
	s.wantGuilty(s.first(goroutines, "do not block while holding a lock"), "stays blocked in a select")
}

func TestAHolderInAnotherMethodIsOnlySuggested(t *testing.T) {
	s, b := newBroker(t)
	defer s.end()
	go b.publish()
	s.every(10*ms, func() { go b.subscribed() })
	list := s.first(goroutines, "publish")
	s.wantGuilty(list, "see whether")
	if !strings.HasSuffix(list[0].Function, "subscribed") {
		t.Errorf("the line is in %s, which is not known to hold the lock", list[0].Function)
	}
}

func TestALockThatNobodyHoldsOnTo(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	var b broker
	b.mu.Lock()
	s.keep(b.mu.Unlock)
	s.every(10*ms, func() { go b.subscribed() })
	s.wantGuilty(s.settle(goroutines).Found[goroutines].Suspects, "returns without Unlock")
}

func fanOut(results chan<- int, done <-chan struct{}) {
	var shards sync.WaitGroup
	for range 3 {
		shards.Add(1)
		go func() {
			defer shards.Done()
			select { // guilty
			case results <- 1:
			case <-done:
			}
		}()
	}
	shards.Wait() // innocent
}

func TestThoseWhoWaitForStuckGoroutinesAreNoSecondCause(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	s.every(10*ms, func() { go fanOut(make(chan int), s.ctx.Done()) })
	s.wantGuilty(s.settle(goroutines).Found[goroutines].Suspects)
}
