package source

import (
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/growth"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
	"github.com/leakguard/go-leakguard/procstat"
)

// grew is steady growth over a thousand seconds.
func grew(key uint64, amount float64) growth.Growth {
	return growth.Growth{Key: key, Amount: amount, Now: amount, Rate: amount / 1000, Score: amount / 1000, Steady: true}
}

func stackOf(functions ...string) *code.Stack {
	var frames []model.Frame
	for _, function := range functions {
		frames = append(frames, model.Frame{Function: function, Line: 1})
	}
	return code.NewMap(self.Binary{}, nil).Stack(frames)
}

func TestCallsThatHangAreToldToTimeOut(t *testing.T) {
	const roundTrip, readLoop = "net/http.(*Transport).roundTrip", "net/http.(*persistConn).readLoop"
	request, reader := stackOf("net/http.(*persistConn).roundTrip", roundTrip, "main.call"), stackOf("net.(*netFD).Read", readLoop)
	for _, c := range []struct {
		name           string
		caller, helper *code.Stack
		callers        float64
		want           string
	}{
		{"HTTP", request, reader, 100, adviseHungRequest},
		{
			"HTTP/2", stackOf("golang.org/x/net/http2.(*ClientConn).roundTrip", "main.call"),
			stackOf("golang.org/x/net/http2.(*clientStream).writeRequest"), 100, adviseHungRequest,
		},
		{
			"gRPC", stackOf("google.golang.org/grpc.(*ClientConn).Invoke", "main.call"),
			stackOf("google.golang.org/grpc/internal/transport.(*http2Client).reader"), 100, adviseHungRPC,
		},
		{"child", stackOf("os/exec.(*Cmd).Wait", "os/exec.(*Cmd).Run", "main.call"), stackOf("os/exec.(*Cmd).Start.func2"), 100, adviseHungChild},
		{"a few requests in flight", request, reader, 3, adviseTransport},
		{"bodies left open as well", request, stackOf(readLoop), 100, adviseBody},
	} {
		v := newFixture()
		v.goroutines.grown = []grownGroup[*code.Stack]{{grew(1, 100), c.helper}, {grew(2, c.callers), c.caller}}
		for _, s := range v.offers().Of(model.Goroutines) {
			ownAdvice := s.Function == "main.call" && (c.want == adviseTransport || c.want == adviseBody)
			if s.Advice != c.want && !ownAdvice {
				t.Errorf("%s: %s: %s", c.name, s.What, s.Advice)
			}
		}
	}
}

func TestChildrenThatAreWaitedForAreNotToldToWait(t *testing.T) {
	v := newFixture()
	v.goroutines.grown = []grownGroup[*code.Stack]{{grew(1, 100), stackOf("os/exec.(*Cmd).Wait", "main.call")}}
	v.children.grown = []grownGroup[childGroup]{{grew(2, 100), childGroup{"helm", "live"}}}
	v.descriptors.grown = []grownGroup[*descriptorGroup]{{grew(3, 100), &descriptorGroup{sample: procstat.Descriptor{Kind: procstat.KindPidfd}}}}
	for _, resource := range []model.Resource{pids, fds} {
		if got := v.offers().Of(resource)[0].Advice; got != adviseHungChild {
			t.Errorf("%s: %s", resource, got)
		}
	}
}

func TestAdviceFitsWhatTheUserWasGiven(t *testing.T) {
	const watch, request = "k8s.io/apimachinery/pkg/watch.", "k8s.io/client-go/rest.(*Request)."
	stream := stackOf("golang.org/x/net/http2.(*clientStream).writeRequest")
	for _, c := range []struct {
		stack, beside, traced *code.Stack
		want                  string
	}{
		{stack: stackOf(watch + "(*Broadcaster).loop"), want: "Shutdown"},
		{stack: stackOf(watch + "(*StreamWatcher).receive"), want: adviseWatch},
		{stack: stackOf("runtime.chansend", watch+"(*Broadcaster).Action", "main.record"), want: "nobody receives"},
		{stack: stream, want: "stop each watch"},
		{stack: stream, beside: stackOf(watch + "(*StreamWatcher).receive"), want: adviseWatch},
		{stack: stream, traced: stackOf(request+"Watch", "main.follow"), want: adviseWatch},
		{stack: stream, traced: stackOf(request+"Stream", "main.logs"), want: "close the stream"},
		{stack: stream, traced: stackOf("net/http.Get", "main.probe"), want: adviseBody},
		{stack: stackOf("syscall.Syscall", "syscall.Statfs", "main.stat"), want: adviseStuckCall},
		{stack: stackOf("runtime.cgocall", "main.lookUp"), want: adviseStuckCall},
	} {
		of := func(stack *code.Stack) Candidate {
			return Candidate{goroutines: []goroutineGroup{{grownGroup: grownGroup[*code.Stack]{grew(1, 100), stack}}}}
		}
		all := []Candidate{of(c.stack)}
		if c.beside != nil {
			all = append(all, of(c.beside))
		}
		if c.traced != nil {
			all[0].setSite(c.traced)
			all[0].goroutines[0].traced = true
		}
		if got := goroutineAdvice(&all[0], all); !strings.Contains(got, c.want) {
			t.Errorf("%s, from %v: %s", c.stack.Entry, c.traced.Site(), got)
		}
	}
}

func TestAGroupsWaiterIsJoinedToWhatIsStuck(t *testing.T) {
	const wait, errgroup = "sync.(*WaitGroup).Wait", "golang.org/x/sync/errgroup.(*Group)."
	type leak struct {
		count float64
		stack *code.Stack
	}
	other := leak{1500, stackOf("runtime.chanrecv", "main.unrelated")}
	for name, c := range map[string]struct {
		waiter, stuck leak
		causes        int
	}{
		"WaitGroup.Go":            {leak{1000, stackOf(wait, "main.scrape")}, leak{1000, stackOf("syscall.Syscall", "main.stat", "main.collect", "sync.(*WaitGroup).Go.func1")}, 2},
		"an errgroup of three":    {leak{1000, stackOf(wait, errgroup+"Wait", "main.scrape")}, leak{3000, stackOf("runtime.chansend", "main.stat", errgroup+"Go.func1")}, 2},
		"a plain go statement":    {leak{1000, stackOf(wait, "main.scrape")}, leak{1000, stackOf("runtime.chansend", "main.stat")}, 2},
		"too few for the waiters": {leak{5000, stackOf(wait, "main.scrape")}, leak{1000, stackOf("runtime.chansend", "main.stat", errgroup+"Go.func1")}, 3},
	} {
		v := newFixture()
		for i, l := range []leak{c.waiter, other, c.stuck} {
			v.goroutines.grown = append(v.goroutines.grown, grownGroup[*code.Stack]{grew(uint64(i), l.count), l.stack})
		}
		got := v.offers().Of(model.Goroutines)
		if joined := got[0].Function == "main.stat" && got[0].Growth == c.waiter.count+c.stuck.count; len(got) != c.causes || joined != (c.causes == 2) || strings.Contains(got[0].What, "func1") {
			t.Errorf("%s: got %q, and first %s", name, functionsOf(got), got[0].What)
		}
	}
}
