package source

import (
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

func sentenceFor(h model.GrowingHolder) string {
	h.Name, h.Path, h.Element, h.Total, h.Growth = "main.hub.events", []string{"main.hub.events"}, "*main.event", 900, 8<<20
	s := holderSource{env: Env{Code: code.NewMap(self.Binary{}, nil)}}
	return describe.Suspect(s.candidate(h, 0).Suspect)
}

func TestABacklogIsBlamedOnItsConsumer(t *testing.T) {
	const listener = "k8s.io/client-go/tools/cache.(*processorListener).run"
	// The outermost function refers to the holder.
	referrer := func(distance int, state string, functions ...string) model.Referrer {
		return model.Referrer{
			Stack: stackOf(functions...).Frames, From: len(functions) - 1, Distance: distance, Stuck: state != "busy", Sending: state == "sending",
		}
	}
	reader := referrer(1, "stuck", "net.(*netFD).Read", "main.readPump")
	for _, c := range []struct {
		queue     bool
		referrers []model.Referrer
		want      string
	}{
		{true, []model.Referrer{referrer(1, "stuck", "runtime.chanrecv", "main.awaitLead", "main.onUpdate", listener)}, "a backlog of 900 *main.event, while main.onUpdate stays blocked on a channel receive, at main.awaitLead"},
		{true, []model.Referrer{referrer(1, "busy", "time.Sleep", "main.onUpdate", listener)}, "while main.onUpdate is busy, at main.onUpdate"},
		{true, []model.Referrer{reader, referrer(1, "stuck", "internal/poll.(*FD).Write", "main.writePump")}, "at main.writePump"},
		{true, []model.Referrer{referrer(5, "stuck", "net/http.(*Transport).roundTrip", "main.sync", "main.worker")}, "while main.worker stays blocked, at main.sync"},
		{false, []model.Referrer{referrer(1, "sending", "runtime.selectgo", "main.flush")}, "while main.flush stays blocked in a select"},
		{true, []model.Referrer{referrer(0, "stuck", "runtime.chanrecv", "main.forward")}, "*main.event: more is added than taken: see whether main.forward should drain it"},
		{true, []model.Referrer{referrer(0, "busy", "time.Sleep", "main.produce"), referrer(1, "stuck", "runtime.chanrecv", "main.main")}, "*main.event: more entries are added"},
		{false, []model.Referrer{reader}, "holds 500 more *main.event: more entries are added"},
	} {
		if got := sentenceFor(model.GrowingHolder{Holder: model.Holder{Entries: 500}, Queue: c.queue, Referrers: c.referrers}); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAHolderIsToldByItsKind(t *testing.T) {
	gains := model.Holder{Entries: 500}
	for want, h := range map[string]model.GrowingHolder{
		"holds 8 MiB more in its 900 *main.event: it gains no entries":   {},
		"pin large arrays: each entry keeps the whole array":             {Pins: true},
		"together with main.hub.byID: an object stays until it has left": {Holder: model.Holder{Entries: 500, SharedWith: []string{"main.hub.byID"}}},
		"a finalizer on a cycle, main.stop, at main.start: an object with a finalizer": {
			Holder: gains, Root: model.FinalizerCycles, Callback: "main.stop", SetAt: stackOf("main.start").Frames,
		},
		"kept by their own cleanup, main.stop: a cleanup never runs": {Holder: gains, Root: model.CleanupCycles, Callback: "main.stop"},
	} {
		if got := sentenceFor(h); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

type unusedFinder struct{ model.HolderFinder }

func TestWhatTheWalksDoNotReachIsNoted(t *testing.T) {
	s := holderSource{finder: unusedFinder{}}
	for i, walk := range []struct {
		mib  float64
		note string
	}{{13, ""}, {13, "reached 13 MiB of 55 MiB"}, {54, ""}, {20, ""}} {
		o := &Offers{Round: Round{Rises: map[model.Resource]Rise{heap: {}}}}
		s.noteReach(walk.mib*(1<<20), 55<<20)
		s.Offer(o)
		if got := strings.Join(o.Notes, ""); !strings.Contains(got, walk.note) || (got == "") != (walk.note == "") {
			t.Errorf("walk %d: got %q", i+1, got)
		}
	}
}

func TestAnExportersCopyIsChargedToTheSeries(t *testing.T) {
	const otel, prometheus = "go.opentelemetry.io/otel/sdk/metric.", "github.com/prometheus/client_golang/prometheus."
	for _, c := range []struct {
		series string
		larger []string
		want   string
	}{
		{otel + "(*int64Inst).Add", []string{otel + "(*pipeline).produce", "main.export"}, "main.count"},
		{prometheus + "(*MetricVec).GetMetricWith", []string{prometheus + "processMetric", prometheus + "(*Registry).Gather"}, "main.count"},
		{prometheus + "(*MetricVec).GetMetricWith", []string{"main.collect", prometheus + "(*Registry).Gather"}, "main.collect main.count"},
	} {
		v := newFixture()
		v.heap.grown = []grownGroup[heapSite]{site(60, c.larger...), site(40, c.series, "main.count")}
		if got := v.offers().Rank(heap, nil).Candidates; strings.Join(functionsOf(got), " ") != c.want || got[0].Weak {
			t.Errorf("beside %s: got %q, weak %t", c.larger[0], functionsOf(got), got[0].Weak)
		}
	}
}

func TestAHolderIsPutAtTheLineThatAddsToIt(t *testing.T) {
	for want, grown := range map[string][]grownGroup[heapSite]{
		"main.leak":    {site(90, "main.leak")},
		"main.preload": {site(60, "main.leak"), site(40, "main.preload")},
	} {
		v, h := newFixture(), holder("entries", 100, "main.preload", "main.leak")
		h.setSite(stackOf("main.preload"))
		v.heap.grown, v.holders = grown, []Candidate{h}
		if got := v.offers().Rank(heap, nil).Candidates; got[0].Holder == nil || got[0].Function != want {
			t.Errorf("got %q, want the holder at %s", functionsOf(got), want)
		}
	}
}
