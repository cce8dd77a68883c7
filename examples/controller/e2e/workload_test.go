//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	widgetv1 "github.com/leakguard/go-leakguard/examples/controller/api/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// churnPeriod is a pace that the API server keeps on a busy machine. Each Widget takes six writes.
	churnPeriod = 300 * time.Millisecond
	// maxBacklog caps the Widgets that wait for the controller. Without a cap, a
	// slow machine would pile them up, and that would be a real leak.
	maxBacklog = 10
)

// A workload makes Widgets at a steady rate, completes their Jobs, and deletes
// each Widget once it has been reconciled.
type workload struct {
	*deployment
	message string
	// period is the time between two Widgets: churnPeriod by default.
	period time.Duration
	// cancels has each Widget deleted as soon as it has a Job, which costs the API server far less.
	cancels bool

	created, reconciled atomic.Int64
	stopCreating        context.CancelFunc
	creating            sync.WaitGroup
}

func (w *workload) start() *workload {
	w.t.Helper()
	ctx := w.t.Context()
	informers, err := cache.New(adminConfig, cache.Options{DefaultNamespaces: map[string]cache.Config{w.namespace: {}}})
	must(w.t, err)
	seen := map[string]bool{}
	handlers := map[client.Object]toolscache.ResourceEventHandlerFuncs{
		&batchv1.Job{}: {AddFunc: func(object any) { w.check(w.complete(ctx, object.(*batchv1.Job))) }},
		&widgetv1.Widget{}: {UpdateFunc: func(_, object any) {
			widget := object.(*widgetv1.Widget)
			if widget.Status != (widgetv1.WidgetStatus{FinishedGeneration: 1, Result: "Complete"}) || seen[widget.Name] {
				return
			}
			seen[widget.Name] = true
			w.reconciled.Add(1)
			w.check(w.client.Delete(ctx, widget.DeepCopy()))
		}},
	}
	if w.cancels {
		jobs := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}}
		handlers = map[client.Object]toolscache.ResourceEventHandlerFuncs{jobs: {AddFunc: func(object any) {
			job := object.(*metav1.PartialObjectMetadata)
			if widget := job.OwnerReferences[0].Name; !seen[widget] {
				seen[widget] = true
				w.reconciled.Add(1)
				w.check(w.client.Delete(ctx, newWidget(widget, "")))
			}
			w.check(w.client.Delete(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: job.Name}}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}}}
	}
	for kind, handler := range handlers {
		informer, err := informers.GetInformer(ctx, kind)
		must(w.t, err)
		_, err = informer.AddEventHandler(handler)
		must(w.t, err)
	}
	var informing sync.WaitGroup
	informing.Go(func() { w.check(informers.Start(ctx)) })
	informers.WaitForCacheSync(ctx)

	var creating context.Context
	creating, w.stopCreating = context.WithCancel(ctx)
	w.creating.Go(func() { w.create(ctx, creating.Done()) })
	w.t.Cleanup(func() {
		w.creating.Wait()
		informing.Wait()
	})
	return w
}

// check reports an error, unless the test's end or a race with the controller explains it.
func (w *workload) check(err error) {
	if client.IgnoreNotFound(err) != nil && w.t.Context().Err() == nil {
		w.t.Errorf("workload: %v", err)
	}
}

// create makes up for lost time, so that a stall of the machine does not pass for a leak that slows.
func (w *workload) create(ctx context.Context, stop <-chan struct{}) {
	began, period := time.Now(), cmp.Or(w.period, churnPeriod)
	for tick := time.Tick(period / 4); ; {
		select {
		case <-stop:
			return
		case <-tick:
		}
		if n := w.created.Load(); n < int64(time.Since(began)/period) && n-w.reconciled.Load() < maxBacklog {
			w.check(w.client.Create(ctx, newWidget(fmt.Sprint("widget-", w.created.Add(1)), w.message)))
		}
	}
}

func newWidget(name, message string) *widgetv1.Widget {
	return &widgetv1.Widget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: widgetv1.WidgetSpec{Message: message}}
}

// complete writes the status that the Job controller would.
func (w *workload) complete(ctx context.Context, job *batchv1.Job) error {
	if len(job.OwnerReferences) == 0 {
		return nil // no Widget waits for it
	}
	now, done := metav1.Now(), job.DeepCopy()
	done.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue},
		{Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	return w.client.Status().Patch(ctx, done, client.MergeFrom(job))
}

// finish stops making Widgets, and waits until every one has been reconciled.
func (w *workload) finish() {
	w.t.Helper()
	w.stopCreating()
	w.creating.Wait()
	waitFor(w.t, "every Widget to be reconciled", func() bool { return w.reconciled.Load() == w.created.Load() })
	w.t.Logf("%d Widgets were made and reconciled", w.created.Load())
}
