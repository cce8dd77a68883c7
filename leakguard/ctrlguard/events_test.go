package ctrlguard

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/leakguard/go-leakguard/leakguard"
)

func TestFlushWaitsForTheRestartsEvent(t *testing.T) {
	for name, tc := range map[string]struct {
		outage, wantWait time.Duration
		wantStored       int
	}{
		"healthy":      {0, 0, 1},
		"short outage": {2 * eventRetry, 2 * eventRetry, 1},
		"long outage":  {time.Hour, eventFlush, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				c := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
					Create: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
						if time.Since(start) < tc.outage || ctx.Err() != nil {
							return errors.New("not sent")
						}
						return c.Create(ctx, obj)
					},
				}).Build()
				events := newPodEvents(inPod(c, "a"))
				ctx, cancel := context.WithCancel(t.Context())
				cancel() // as a restart does
				events.handle(ctx, leakguard.Event{Kind: leakguard.EventRestart, Time: start})
				events.flush()

				var stored corev1.EventList
				if err := c.List(t.Context(), &stored); err != nil {
					t.Fatal(err)
				}
				if waited := time.Since(start); waited != tc.wantWait || len(stored.Items) != tc.wantStored {
					t.Errorf("%d Events after %v, want %d after %v", len(stored.Items), waited, tc.wantStored, tc.wantWait)
				}
				time.Sleep(eventPatience) // the sender gives up
			})
		})
	}
}

// tell hands over an event about a leak, waits until it is sent, and returns the Events that are stored.
func tell(t *testing.T, events *podEvents, kind leakguard.EventKind, message string) []corev1.Event {
	t.Helper()
	events.handle(t.Context(), leakguard.Event{Kind: kind, Time: time.Now(), Message: message, Finding: leakguard.Finding{Resource: leakguard.FDs, Verdict: leakguard.Leak}})
	events.sending.Wait()
	var stored corev1.EventList
	must(t, events.client.List(t.Context(), &stored))
	return stored.Items
}

func TestASeriesOutlivesItsEvent(t *testing.T) {
	events := newPodEvents(inPod(fake.NewClientBuilder().Build(), "a"))
	first := tell(t, events, leakguard.EventVerdict, "first")[0]
	must(t, events.client.Delete(t.Context(), &first))
	tell(t, events, leakguard.EventReminder, "second")
	stored := tell(t, events, leakguard.EventReminder, "third")
	if e := stored[0]; len(stored) != 1 || e.Message != "third" || e.Series == nil || e.Series.Count != 3 || !e.EventTime.Equal(&first.EventTime) {
		t.Errorf("the Events are %+v", stored)
	}
}

func TestALeakThatFlapsIsFilteredButItsRestartIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := newPodEvents(inPod(fake.NewClientBuilder().Build(), "a"))
		for range 2 * eventBurst {
			tell(t, events, leakguard.EventVerdict, "again")
		}
		if n := len(tell(t, events, leakguard.EventRestart, "restarting")); n != eventBurst+1 {
			t.Errorf("%d Events, want %d and the restart's", n, eventBurst)
		}
		time.Sleep(6 * time.Minute)
		if n := len(tell(t, events, leakguard.EventVerdict, "later")); n != eventBurst+2 {
			t.Errorf("%d Events, want one more", n)
		}
	})
}

func TestEventReason(t *testing.T) {
	leak := leakguard.Finding{Verdict: leakguard.Leak}
	for _, tc := range []struct {
		event leakguard.Event
		want  string
	}{
		{leakguard.Event{Kind: leakguard.EventVerdict, Finding: leak}, "LeakDetected"},
		{leakguard.Event{Kind: leakguard.EventVerdict, Finding: leak, SameCause: leakguard.FDs}, ""},
		{leakguard.Event{Kind: leakguard.EventVerdict, Finding: leakguard.Finding{Verdict: leakguard.Growing}}, ""},
		{leakguard.Event{Kind: leakguard.EventEvidence, Finding: leak}, ""},
		{leakguard.Event{Kind: leakguard.EventRestart, Finding: leak, SameCause: leakguard.FDs}, "LeakRestart"},
		{leakguard.Event{Kind: leakguard.EventVerdict, Finding: leakguard.Finding{Verdict: leakguard.Spike}, SameCause: leakguard.FDs}, ""},
		{leakguard.Event{Kind: leakguard.EventReminder, Finding: leak, SameCause: leakguard.FDs}, "LeakDetected"},
		{leakguard.Event{Kind: leakguard.EventReminder, Finding: leak, Restart: new(leakguard.RestartDecision)}, "LeakRestartRefused"},
		{leakguard.Event{Kind: "from a later release", Finding: leak}, ""},
	} {
		if got := eventReason(tc.event); got != tc.want {
			t.Errorf("eventReason(%+v) = %q, want %q", tc.event, got, tc.want)
		}
	}
}
