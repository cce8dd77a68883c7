package contain

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type brokenError struct{ text string }

func (e *brokenError) Error() string { return e.text }
func (e *brokenError) Unwrap() error { return errors.New(e.text) }

func TestCallTurnsCrashesIntoErrors(t *testing.T) {
	for want, fn := range map[string]func() error{
		"panicked: boom":       func() error { panic("boom") },
		"exited its goroutine": func() error { runtime.Goexit(); return nil },
		"contain_test.go:":     func() error { return map[int]error(nil)[*(*int)(nil)] },
		"plain":                func() error { return errors.New("plain") },
		"<nil>":                func() error { return (*brokenError)(nil) },
	} {
		f := NewFunc(func(context.Context) (int, error) { return 1, fn() })
		for range 2 {
			if _, err := f.Call(t.Context()); err == nil || errors.Is(err, ErrStuck) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestStuckCallIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		release := make(chan struct{})
		f := NewFunc(func(context.Context) (int32, error) {
			n := calls.Add(1)
			<-release
			return n, nil
		})
		for range 5 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if _, err := f.Call(ctx); !errors.Is(err, ErrStuck) {
				t.Errorf("got %v, want ErrStuck", err)
			}
			cancel()
		}
		close(release)
		if n, err := f.Call(t.Context()); n != 2 || err != nil {
			t.Errorf("got call %d, %v; want the second call's result", n, err)
		}
	})
}

func TestQueueKeepsOrderThroughCrashes(t *testing.T) {
	var got []int
	crashes := 0
	q := NewQueue(func(n int) {
		got = append(got, n)
		switch n {
		case 1:
			panic("boom")
		case 2:
			runtime.Goexit()
		}
	}, func(error) { crashes++ })
	for n := range 4 {
		q.Push(n)
	}
	q.Wait(t.Context())
	if !slices.Equal(got, []int{0, 1, 2, 3}) || crashes != 2 {
		t.Errorf("delivered %v with %d crashes", got, crashes)
	}
}

func TestFullQueueDropsTheOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []int
		release := make(chan struct{})
		q := NewQueue(func(n int) { <-release; got = append(got, n) }, nil)
		q.Push(0)
		synctest.Wait()
		dropped := 0
		for n := 1; n <= queueLength+10; n++ {
			if q.Push(n) {
				dropped++
			}
		}
		close(release)
		q.Wait(t.Context())
		if dropped != 10 || got[1] != 11 || got[len(got)-1] != queueLength+10 {
			t.Errorf("dropped %d, delivered %v", dropped, got)
		}
	})
}
