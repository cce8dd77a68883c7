package blame_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
)

const ms = time.Millisecond

func (s *process) server() (*http.Client, string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))
	s.Cleanup(server.Close)
	return server.Client(), server.URL
}

func fetch(client *http.Client, url string) {
	if resp, err := client.Get(url); err == nil { // innocent
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
}

func (s *process) probe(client *http.Client, url string) {
	if resp, err := client.Get(url); err == nil { // guilty
		s.keep(func() { resp.Body.Close() })
	}
}

// leakBodies leaks beside a busier caller, who dials every connection.
func (s *process) leakBodies() (url string) {
	client, url := s.server()
	s.every(20*ms, func() {
		fetch(client, url)
		s.probe(client, url)
		fetch(client, url)
	})
	return url
}

func TestUnclosedBodyOnASharedTransport(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	s.leakBodies()
	list := s.settle(goroutines).Found[goroutines].Suspects
	s.wantGuilty(list, "readLoop", "writeLoop", "close the response body")
	if len(list) > 1 {
		t.Errorf("%d suspects; the server's ends of the connections are no suspect", len(list))
	}
}

func TestUnclosedBodyBesideALargeIdlePool(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	client, url := s.server()
	client.Transport.(*http.Transport).MaxIdleConnsPerHost = 12
	s.every(400*ms, func() {
		var burst sync.WaitGroup
		for range 12 {
			burst.Go(func() { fetch(client, url) })
		}
		burst.Wait()
	})
	s.every(15*ms, func() { s.probe(client, url) })
	r := s.until(func(r blame.Report) bool {
		list := r.Found[goroutines].Suspects
		return r.Settled && len(list) > 0 && !list[0].Weak && strings.HasPrefix(list[0].Advice, "close the response body")
	}, goroutines)
	s.wantGuilty(r.Found[goroutines].Suspects)
}

func TestTransportForEachCall(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	shared, url := s.server()
	s.every(5*ms, func() { fetch(shared, url) })
	s.every(25*ms, func() {
		client := &http.Client{Transport: &http.Transport{}}
		s.keep(client.CloseIdleConnections)
		if resp, err := client.Head(url); err == nil { // guilty
			resp.Body.Close()
		}
	})
	s.wantGuilty(s.settle(goroutines).Found[goroutines].Suspects, "reuse one http.Transport")
}

// A foreignContext makes package context start a goroutine for each child.
type foreignContext struct{ context.Context }

func (foreignContext) Value(any) any { return nil }

func TestBusierCallerWhoseGoroutinesAreSlowToEnd(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	parent := foreignContext{s.ctx}
	s.every(8*ms, func() {
		_, cancel := context.WithCancel(parent) // innocent
		time.AfterFunc(400*ms, cancel)
	})
	time.Sleep(600 * ms) // until as many end as begin
	s.every(30*ms, func() {
		_, cancel := context.WithCancel(parent) // guilty
		s.keep(cancel)
	})
	s.wantGuilty(s.settle(goroutines).Found[goroutines].Suspects[:1], "cancel the context")
}

func TestPublisherIsNotBlamedForSubscribers(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	subscribers := make(chan io.Writer, 1024)
	s.every(20*ms, func() {
		r, w := io.Pipe()
		s.keep(func() { w.Close() })
		//nolint:errcheck // The copy ends with the pipe.
		go io.Copy(io.Discard, r) // guilty
		subscribers <- w
	})
	s.every(30*ms, func() {
		for range len(subscribers) {
			_, _ = (<-subscribers).Write([]byte("event")) // innocent
		}
	})
	s.wantGuilty(s.settle(goroutines).Found[goroutines].Suspects, "io.Copy")
}

func TestBlockedLineAndLabelsNeedNoTrace(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	results := make(chan int)
	s.keep(func() {
		for {
			select {
			case <-results:
			case <-time.After(50 * ms):
				return
			}
		}
	})
	start := func(controller string, request int) {
		pprof.Do(s.ctx, pprof.Labels("controller", controller, "request", strconv.Itoa(request)), func(context.Context) {
			go func() {
				results <- 1 // guilty
			}()
		})
	}
	for range 300 {
		start("pods", 0)
		go func() {
			<-s.ctx.Done() // innocent
		}()
	}
	n := 0
	s.every(10*ms, func() { n++; start("nodes", n) })
	s.wantGuilty(s.settle(goroutines).Found[goroutines].Suspects, "channel send", "(labelled controller, request)")
	if s.v.TraceReadings() > 0 {
		t.Error("a trace was taken")
	}
}

func TestTwoLinesThatLeakAlike(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	parent := foreignContext{s.ctx}
	s.every(10*ms, func() {
		_, cancel := context.WithCancel(parent) // guilty
		s.keep(cancel)
		_, cancel = context.WithTimeout(parent, time.Hour) // guilty
		s.keep(cancel)
	})
	list := s.settle(goroutines).Found[goroutines].Suspects
	if len(list) != 2 {
		t.Fatalf("%d suspects, want 2", len(list))
	}
	s.wantGuilty(list[:1])
	s.wantGuilty(list[1:])
}
