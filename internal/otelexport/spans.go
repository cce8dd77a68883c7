package otelexport

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/leakguard/go-leakguard/internal/metric"
	"github.com/leakguard/go-leakguard/leakguard"
)

// A recorder turns a guard's events into spans.
type recorder struct {
	tracer trace.Tracer
	guard  Source
	common []attribute.KeyValue

	mu        sync.Mutex // held until a span has ended, so that close waits for it
	closed    bool
	restarted bool
	warned    bool                                     // of a sampler that keeps nothing
	incidents map[leakguard.Resource]trace.SpanContext // the first span of each that stands
}

func newRecorder(tracer trace.Tracer, guard Source, common []attribute.KeyValue) *recorder {
	return &recorder{tracer: tracer, guard: guard, common: common, incidents: map[leakguard.Resource]trace.SpanContext{}}
}

func (r *recorder) handle(ctx context.Context, e leakguard.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.record(ctx, e)
	}
}

// close ends the recording. Events arrive on another goroutine, and a program
// that shuts down quickly can get here before that of its restart.
func (r *recorder) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	status := r.guard.Status()
	if restart := status.Restart; restart != nil && restart.State == leakguard.RestartLeaving && !r.restarted {
		finding, _ := status.Finding(restart.Resource)
		r.record(context.Background(), leakguard.Event{
			Kind: leakguard.EventRestart, Time: restart.Time, Message: restart.Reason, Finding: finding, Restart: restart,
		})
	}
}

// classify names an event's span, or returns "" if it is no part of an incident.
// A bad one gets the status Error, which is what tail samplers keep.
func classify(e leakguard.Event) (name string, bad bool) {
	switch e.Kind {
	case leakguard.EventVerdict:
		if isIncident(e.Finding.Verdict) {
			return string(e.Finding.Verdict), true
		}
		if isIncident(e.Previous) {
			return "withdrawn", false
		}
	case leakguard.EventRestart, leakguard.EventRestartRefused, leakguard.EventRestartDryRun:
		return string(e.Kind), true
	case leakguard.EventSuspects, leakguard.EventEvidence:
		return string(e.Kind), false
	}
	return "", false
}

func isIncident(v leakguard.Verdict) bool {
	return v == leakguard.Leak || v == leakguard.Tight || v == leakguard.Spike
}

func (r *recorder) record(ctx context.Context, e leakguard.Event) {
	name, bad := classify(e)
	if name == "" {
		return
	}
	var links []trace.Link
	for _, resource := range []leakguard.Resource{e.Finding.Resource, e.SameCause} {
		if first, ok := r.incidents[resource]; ok {
			links = append(links, trace.Link{SpanContext: first})
		}
	}
	// The guard's context ends with a restart.
	span := r.startSampled(context.WithoutCancel(ctx), "leakguard."+name,
		trace.WithTimestamp(e.Time), trace.WithLinks(links...),
		trace.WithAttributes(r.common...), trace.WithAttributes(eventAttributes(e)...))
	defer span.End()

	r.restarted = r.restarted || e.Kind == leakguard.EventRestart
	if e.Kind == leakguard.EventVerdict {
		if _, stands := r.incidents[e.Finding.Resource]; !bad {
			delete(r.incidents, e.Finding.Resource)
		} else if !stands {
			r.incidents[e.Finding.Resource] = span.SpanContext()
		}
	}
	if bad {
		span.SetStatus(codes.Error, metric.Text(e.Message))
	}
	// A span that has too many events drops the oldest, so the suspects go last.
	for _, f := range r.guard.Status().Findings {
		span.AddEvent("leakguard.finding", trace.WithTimestamp(e.Time), trace.WithAttributes(findingAttributes(f, e.Time)...))
	}
	for i, s := range e.Finding.Suspects {
		span.AddEvent("leakguard.suspect", trace.WithTimestamp(e.Time), trace.WithAttributes(suspectAttributes(s, i+1)...))
	}
}
