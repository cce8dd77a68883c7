package leakguard

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/convert"
	"github.com/leakguard/go-leakguard/internal/model"
)

// sameShape reports whether two types have the same kinds, field names and tags throughout.
func sameShape(a, b reflect.Type) bool {
	switch kind := a.Kind(); {
	case a == b:
		return true
	case kind != b.Kind():
		return false
	case kind == reflect.Pointer, kind == reflect.Slice:
		return sameShape(a.Elem(), b.Elem())
	case kind == reflect.Struct:
		same := a.NumField() == b.NumField()
		for i := 0; same && i < a.NumField(); i++ {
			x, y := a.Field(i), b.Field(i)
			same = x.Name == y.Name && x.Tag == y.Tag && sameShape(x.Type, y.Type)
		}
		return same
	}
	return a.ConvertibleTo(b)
}

func TestPublicTypesHaveTheShapeOfTheModel(t *testing.T) {
	for public, internal := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[Status](): reflect.TypeFor[model.Status](),
		reflect.TypeFor[Event]():  reflect.TypeFor[model.Event](),
		reflect.TypeFor[Point]():  reflect.TypeFor[model.Point](),
		reflect.TypeFor[Tally]():  reflect.TypeFor[model.Tally](),
		reflect.TypeFor[Cause]():  reflect.TypeFor[model.Cause](),
	} {
		if !sameShape(public, internal) {
			t.Errorf("%v differs from %v", public, internal)
		}
	}
	if sameShape(reflect.TypeFor[Life](), reflect.TypeFor[model.Finding]()) {
		t.Error("a life has the shape of a finding")
	}
}

func TestAStatusIsTheCallersToChange(t *testing.T) {
	kept := model.Status{Findings: []model.Finding{{Value: new(0.0), Suspects: []model.Suspect{{Stack: []model.Frame{{Line: 7}}}}}}, Notes: []string{"a"}}
	s := convert.To[Status](kept)
	*s.Findings[0].Value, s.Findings[0].Suspects[0].Stack[0].Line, s.Notes[0] = 1, 8, "b"
	if f := kept.Findings[0]; *f.Value != 0 || f.Suspects[0].Stack[0].Line != 7 || kept.Notes[0] != "a" {
		t.Errorf("the original has changed: %+v", kept)
	}
}

func socketLeak() Finding {
	return Finding{
		Resource: FDs, Unit: Count, Verdict: Leak, Reason: "rose", Value: new(412.0), Limit: new(1024.0), LimitAt: time.Now().Add(time.Hour),
		Suspects: []Suspect{{What: "sockets\n", Function: "main.probe", File: "/src/main.go", Line: 88, Advice: "close it"}},
	}
}

func TestARestartErrorAlwaysPrintsTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := &RestartError{socketLeak()}
		const want = `leakguard: restarting: fds: leak at 412 of 1024, limit at 2000-01-01T01:00:00Z; rose; suspect: sockets\n, at main.probe main.go:88: close it`
		for range 2 {
			if got := err.Error(); got != want {
				t.Errorf("got %s", got)
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestTimeLeftAndLogValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := socketLeak()
		var log strings.Builder
		slog.New(slog.NewTextHandler(&log, nil)).Info("", "f", f, "s", f.Suspects[0])
		wantText(t, log.String(), "f.verdict=leak f.resource=fds f.open=412 f.limit=1024 f.limit_in=1h ", `s.at="main.probe main.go:88" s.advice="close it"`)
		for after, want := range map[time.Duration]time.Duration{0: time.Hour, 2 * time.Hour: 0} {
			if left, ok := f.TimeLeft(time.Now().Add(after)); left != want || !ok {
				t.Errorf("after %v: %v, %t", after, left, ok)
			}
		}
		if _, ok := (Finding{}).TimeLeft(time.Now()); ok {
			t.Error("time is left without a forecast")
		}
	})
}

func TestEachCauseIsListedOnce(t *testing.T) {
	at := func(function string) []Suspect { return []Suspect{{What: "things", Function: function}} }
	s := Status{Findings: []Finding{
		{Resource: Memory, Verdict: Growing},
		{Resource: Heap, Verdict: Growing, Suspects: at("cache")},
		{Resource: FDs, Verdict: Growing, Suspects: at("probe")},
		{Resource: Goroutines, Verdict: Leak, Suspects: at("probe")},
		{Resource: Threads, Verdict: Stable},
		{Resource: "app:nodes", Verdict: Leak},
	}}
	var got []string
	for _, c := range s.Causes() {
		got = append(got, c.Suspect.Function+":")
		for _, f := range c.Findings {
			got = append(got, string(f.Resource))
		}
	}
	if want := "[probe: goroutines fds : app:nodes cache: heap memory]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestDoneIsClosedWhenTheGuardHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{Dir: t.TempDir()}, healthy)
		r.pass(time.Minute)
		select {
		case <-r.Done():
			t.Error("it is closed while the guard runs")
		default:
		}
		r.cancel()
		<-r.Done()
		if _, err := r.Dump(t.Context()); !errors.Is(err, ErrStopped) {
			t.Errorf("Dump gave %v", err)
		}
	})
}
