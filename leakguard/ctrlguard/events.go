package ctrlguard

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	// eventPatience outlasts a restart of the API server.
	eventPatience = time.Minute
	eventRetry    = time.Second
	// eventFlush is the longest that an exit waits for an API server that does not answer.
	eventFlush = 5 * time.Second
	// maxInstance is the longest reportingInstance that the API server takes.
	maxInstance = 128
	// These are the limits of client-go's spam filter on the Events about one object.
	eventBurst, eventsPerSecond = 25, 1.0 / 300
)

// podEvents shows the guard's warnings in "kubectl describe pod".
//
// The manager's recorder does not serve here: it drops what it has not yet sent
// when the manager stops, and a restart's Event comes just before that.
type podEvents struct {
	*cluster
	permission *permission
	spamFilter flowcontrol.PassiveRateLimiter

	mu      sync.Mutex // also orders sending's Go before its Wait
	latest  map[topic]series
	flushed bool
	sending sync.WaitGroup
}

// A topic is what the Events of one series have in common.
type topic struct {
	reason   string
	resource leakguard.Resource
}

// A series is a warning and its reminders, which are stored as one Event.
type series struct {
	name  string
	first time.Time
	count int32
}

func newPodEvents(c *cluster) *podEvents {
	return &podEvents{
		cluster: c, permission: &permission{without: "Events", resource: "events", patches: true},
		spamFilter: flowcontrol.NewTokenBucketPassiveRateLimiter(eventsPerSecond, eventBurst), latest: map[topic]series{},
	}
}

// handle does not block.
func (p *podEvents) handle(ctx context.Context, e leakguard.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	reason := eventReason(e)
	if reason == "" || p.flushed {
		return
	}
	about := topic{reason, e.Finding.Resource}
	s, continues := p.latest[about]
	// A restart comes once, and a reminder brings back a warning that the filter dropped.
	if e.Kind != leakguard.EventRestart && e.Kind != leakguard.EventReminder && !p.spamFilter.TryAccept() {
		return
	}
	if !continues || e.Kind != leakguard.EventReminder {
		s = series{name: eventName(e), first: e.Time}
	}
	s.count++
	p.latest[about] = s
	p.sending.Go(func() {
		// The guard cancels ctx when it stops.
		if err := p.send(context.WithoutCancel(ctx), about, s, e); err != nil && !p.permission.denied(p.cluster, err) {
			p.log.Error("cannot create an Event", "reason", reason, "error", err)
		}
	})
}

// flush waits a short while for the Events that are on their way.
func (p *podEvents) flush() {
	p.mu.Lock()
	p.flushed = true
	p.mu.Unlock()
	sent := make(chan struct{})
	go func() {
		p.sending.Wait()
		close(sent)
	}()
	select {
	case <-sent:
	case <-time.After(eventFlush):
		p.log.Error("exiting with an Event unsent: the API server does not answer")
	}
}

func (p *podEvents) send(ctx context.Context, about topic, s series, e leakguard.Event) error {
	ctx, cancel := context.WithTimeout(ctx, eventPatience)
	defer cancel()
	pod, err := p.awaitPod(ctx)
	if pod.Name == "" {
		return err
	}
	event := &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: pod.Namespace, Name: s.name},
		InvolvedObject:      pod, // kubectl describe matches on its UID
		ReportingController: "leakguard",
		ReportingInstance:   pod.Name[:min(len(pod.Name), maxInstance)],
		Type:                corev1.EventTypeWarning,
		Reason:              about.reason,
		Action:              string(e.Kind),
		Message:             e.Message,
		EventTime:           metav1.NewMicroTime(s.first),
		// Older tools sort by this.
		LastTimestamp: metav1.NewTime(e.Time),
	}
	if s.count > 1 {
		event.Series = &corev1.EventSeries{Count: s.count, LastObservedTime: metav1.NewMicroTime(e.Time)}
		if err := retry(ctx, func() error { return p.renew(ctx, event) }); !isFinal(err) {
			return err
		}
		// The Event has expired, or may not be patched.
		event.Name = eventName(e)
		p.rename(about, s.name, event.Name)
	}
	return retry(ctx, func() error { return client.IgnoreAlreadyExists(p.client.Create(ctx, event)) })
}

// eventName is chosen here, and not by the API server, so that a retry is harmless.
func eventName(e leakguard.Event) string {
	return fmt.Sprintf("leakguard.%x.%s", e.Time.UnixNano(), rand.String(8))
}

// renew updates a stored Event, which the API server then keeps for another hour.
func (p *podEvents) renew(ctx context.Context, event *corev1.Event) error {
	patch, err := json.Marshal(struct {
		Message       string              `json:"message"`
		Series        *corev1.EventSeries `json:"series"`
		LastTimestamp metav1.Time         `json:"lastTimestamp"`
	}{event.Message, event.Series, event.LastTimestamp})
	if err != nil {
		return err
	}
	return p.client.Patch(ctx, event, client.RawPatch(types.MergePatchType, patch))
}

// rename has a series go on in another Event, unless a new warning has replaced it.
func (p *podEvents) rename(about topic, from, to string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.latest[about]; s.name == from {
		s.name = to
		p.latest[about] = s
	}
}

// retry repeats a write until it succeeds, fails for good, or ctx ends.
func retry(ctx context.Context, write func() error) (err error) {
	_ = wait.PollUntilContextCancel(ctx, eventRetry, true, func(context.Context) (bool, error) {
		err = write()
		return err == nil || isFinal(err), nil
	})
	return err
}

// isFinal reports whether a write would fail again. NotFound is of an Event that has
// expired, or of its namespace, as when the manager's cluster is not the pod's.
func isFinal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
}

// eventReason returns the Event's reason, or "" for what the log alone should show.
func eventReason(e leakguard.Event) string {
	reminder := e.Kind == leakguard.EventReminder
	switch {
	case e.Kind == leakguard.EventRestart:
		return "LeakRestart"
	case e.Kind == leakguard.EventRestartRefused, reminder && e.Restart != nil:
		return "LeakRestartRefused"
	case e.Kind == leakguard.EventRestartDryRun:
		return "LeakRestartDryRun"
	case e.SameCause != "" && !reminder:
		return ""
	case e.Kind == leakguard.EventSuspects:
		return "LeakSuspect"
	case e.Kind != leakguard.EventVerdict && !reminder:
		return ""
	case e.Finding.Verdict == leakguard.Leak:
		return "LeakDetected"
	case e.Finding.Verdict == leakguard.Tight:
		return "LimitTooTight"
	case e.Finding.Verdict == leakguard.Spike:
		return "UsageSpike"
	}
	return ""
}
