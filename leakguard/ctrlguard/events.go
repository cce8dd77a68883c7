package ctrlguard

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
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
)

// podEvents shows the guard's warnings in "kubectl describe pod".
//
// The manager's recorder does not serve here: it drops what it has not yet sent
// when the manager stops, and a restart's Event comes just before that.
type podEvents struct {
	*cluster
	permission *permission

	mu      sync.Mutex // orders sending's Go before its Wait
	flushed bool
	sending sync.WaitGroup
}

func newPodEvents(c *cluster) *podEvents {
	return &podEvents{cluster: c, permission: &permission{without: "Events", resource: "events"}}
}

// handle does not block.
func (p *podEvents) handle(ctx context.Context, e leakguard.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	reason := eventReason(e)
	if reason == "" || p.flushed {
		return
	}
	p.sending.Go(func() {
		// The guard cancels ctx when it stops.
		if err := p.send(context.WithoutCancel(ctx), reason, e); err != nil && !p.permission.denied(p.cluster, err) {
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

func (p *podEvents) send(ctx context.Context, reason string, e leakguard.Event) error {
	ctx, cancel := context.WithTimeout(ctx, eventPatience)
	defer cancel()
	pod, err := p.awaitPod(ctx)
	if pod.Name == "" {
		return err
	}
	event := &corev1.Event{
		// A name chosen here makes a retry harmless.
		ObjectMeta:          metav1.ObjectMeta{Namespace: pod.Namespace, Name: fmt.Sprintf("leakguard.%x.%s", e.Time.UnixNano(), rand.String(8))},
		InvolvedObject:      pod, // kubectl describe matches on its UID
		ReportingController: "leakguard",
		ReportingInstance:   pod.Name[:min(len(pod.Name), maxInstance)],
		Type:                corev1.EventTypeWarning,
		Reason:              reason,
		Action:              string(e.Kind),
		Message:             e.Message,
		EventTime:           metav1.NewMicroTime(e.Time),
		// Older tools sort by this.
		LastTimestamp: metav1.NewTime(e.Time),
	}
	_ = wait.PollUntilContextCancel(ctx, eventRetry, true, func(ctx context.Context) (bool, error) {
		err = client.IgnoreAlreadyExists(p.client.Create(ctx, event))
		return err == nil || isFinal(err), nil
	})
	return err
}

// isFinal reports whether a write would fail again. NotFound is of its namespace,
// as when the manager's cluster is not the pod's.
func isFinal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
}

// eventReason returns the Event's reason, or "" for what the log alone should show.
func eventReason(e leakguard.Event) string {
	switch {
	case e.Kind == leakguard.EventRestart:
		return "LeakRestart"
	case e.Kind == leakguard.EventRestartRefused:
		return "LeakRestartRefused"
	case e.Kind == leakguard.EventRestartDryRun:
		return "LeakRestartDryRun"
	case e.SameCause != "":
		return ""
	case e.Kind == leakguard.EventSuspects:
		return "LeakSuspect"
	case e.Kind != leakguard.EventVerdict:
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
