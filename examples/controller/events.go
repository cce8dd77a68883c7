package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// eventPatience outlasts a restart of the API server.
	eventPatience = time.Minute
	eventRetry    = time.Second
	// eventFlush is the longest that an exit waits for an API server that does not answer.
	eventFlush = 5 * time.Second
)

// podEvents shows the guard's warnings in "kubectl describe pod". It needs the
// right to create events.
//
// The manager's recorder does not serve here: it drops what it has not yet sent
// when the manager stops, and a restart's Event comes just before that.
type podEvents struct {
	client client.Writer
	pod    corev1.ObjectReference // kubectl describe matches on its UID

	sending sync.WaitGroup
}

// OnEvent is for [leakguard.Options.OnEvent]. It does not block.
func (p *podEvents) OnEvent(ctx context.Context, e leakguard.Event) {
	reason := eventReason(e)
	if reason == "" {
		return
	}
	event := &corev1.Event{
		// A name chosen here makes a retry harmless.
		ObjectMeta:          metav1.ObjectMeta{Namespace: p.pod.Namespace, Name: fmt.Sprintf("leakguard.%x.%s", e.Time.UnixNano(), rand.String(8))},
		InvolvedObject:      p.pod,
		ReportingController: "leakguard",
		ReportingInstance:   p.pod.Name,
		Type:                corev1.EventTypeWarning,
		Reason:              reason,
		Action:              string(e.Kind),
		Message:             e.Message,
		EventTime:           metav1.NewMicroTime(e.Time),
		// Older tools sort by this.
		LastTimestamp: metav1.NewTime(e.Time),
	}
	p.sending.Go(func() {
		// The guard cancels ctx when it stops.
		if err := p.send(context.WithoutCancel(ctx), event); err != nil {
			slog.Error("cannot create an Event", "reason", reason, "error", err)
		}
	})
}

// Flush waits a short while for the Events that are on their way. Call it
// before exit, after the guard has stopped.
func (p *podEvents) Flush() {
	sent := make(chan struct{})
	go func() {
		p.sending.Wait()
		close(sent)
	}()
	select {
	case <-sent:
	case <-time.After(eventFlush):
		slog.Error("exiting with an Event unsent: the API server does not answer")
	}
}

func (p *podEvents) send(ctx context.Context, event *corev1.Event) error {
	var err error
	_ = wait.PollUntilContextTimeout(ctx, eventRetry, eventPatience, true, func(ctx context.Context) (bool, error) {
		err = client.IgnoreAlreadyExists(p.client.Create(ctx, event))
		return err == nil || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err), nil
	})
	return err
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
