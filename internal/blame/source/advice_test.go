package source

import (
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
