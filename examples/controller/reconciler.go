package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	widgetv1 "github.com/leakguard/go-leakguard/examples/controller/api/v1"
	"github.com/prometheus/client_golang/prometheus"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const (
	// recheckPeriod is how often a Widget is looked at while its Job runs.
	recheckPeriod = 20 * time.Second

	// slowReconcile is how long a reconcile may take before that is logged.
	slowReconcile = time.Minute

	// The cache's indexes of Jobs.
	byOwner  = "owner"
	byResult = "result"

	// running is the result of a Job that has not ended.
	running = "Running"

	// nobody is the user that a Job runs as.
	nobody = 65534
)

// A reconciler runs one Job for each generation of a Widget, records how it
// ended, and deletes it.
type reconciler struct {
	client   client.Client
	cache    cache.Cache
	recheck  time.Duration
	leak     leak
	duration *prometheus.SummaryVec
	// announced is the message that was last logged for each Widget. The one worker needs no lock.
	announced map[string]string
}

func addReconciler(ctx context.Context, mgr ctrl.Manager, recheck time.Duration, leak leak) (*reconciler, error) {
	r := &reconciler{
		client:  mgr.GetClient(),
		cache:   mgr.GetCache(),
		recheck: recheck,
		leak:    leak,
		duration: prometheus.NewSummaryVec(prometheus.SummaryOpts{
			Name:       "widget_reconcile_seconds",
			Help:       "Time taken to reconcile a Widget.",
			Objectives: map[float64]float64{0.5: 0.05, 0.99: 0.001},
		}, []string{"widget"}),
		announced: map[string]string{},
	}
	if err := metrics.Registry.Register(r.duration); err != nil {
		return nil, err
	}
	for name, index := range map[string]client.IndexerFunc{
		byOwner:  ownerOf,
		byResult: func(job client.Object) []string { return []string{resultOf(job.(*batchv1.Job))} },
	} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, &batchv1.Job{}, name, index); err != nil {
			return nil, fmt.Errorf("index Jobs by %s: %w", name, err)
		}
	}
	return r, ctrl.NewControllerManagedBy(mgr).
		For(&widgetv1.Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&batchv1.Job{}, builder.WithPredicates(resultChanged())).
		Complete(r)
}

// resultChanged passes a Job's end and its deletion. Its creation and its
// progress leave nothing to do.
func resultChanged() predicate.Predicate {
	return predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(e event.UpdateEvent) bool {
			return resultOf(e.ObjectOld.(*batchv1.Job)) != resultOf(e.ObjectNew.(*batchv1.Job))
		},
	}
}

// Reconcile implements [reconcile.Reconciler].
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var widget widgetv1.Widget
	if err := r.client.Get(ctx, req.NamespacedName, &widget); err != nil {
		if apierrors.IsNotFound(err) && r.leak != metricLeak && r.leak != mixtureLeak { // The bug: a series outlives its Widget.
			r.duration.DeleteLabelValues(req.Name)
		}
		if apierrors.IsNotFound(err) && r.leak != mapLeak { // The bug: an entry outlives its Widget.
			delete(r.announced, req.Name)
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if message := widget.Spec.Message; message != r.announced[req.Name] {
		r.announced[req.Name] = message
		ctrl.LoggerFrom(ctx).V(1).Info("new message", "bytes", len(message))
	}
	defer prometheus.NewTimer(r.duration.WithLabelValues(req.Name)).ObserveDuration()

	done := make(chan struct{})
	go warnIfSlow(ctx, widget.DeepCopy(), done)
	if r.leak != mixtureLeak { // The bug: each reconcile leaves a goroutine behind, which keeps its Widget.
		defer close(done)
	}

	finished, err := r.runJob(ctx, &widget)
	if err != nil {
		return ctrl.Result{}, err
	}
	if !finished {
		return ctrl.Result{RequeueAfter: r.recheck}, nil
	}
	if r.leak == cacheLeak { // The bug: finished Jobs stay, in the cluster and so in the cache.
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.deleteJobs(ctx, &widget)
}

// warnIfSlow logs a reconcile that lasts, and again when it has ended.
func warnIfSlow(ctx context.Context, widget *widgetv1.Widget, done <-chan struct{}) {
	log := ctrl.LoggerFrom(ctx).V(1)
	slow := time.AfterFunc(slowReconcile, func() { log.Info("still reconciling") })
	<-done
	if !slow.Stop() {
		log.Info("reconciled at last", "generation", widget.Generation)
	}
}

// runJob moves the Job of the Widget's generation along, and reports whether it has ended.
func (r *reconciler) runJob(ctx context.Context, widget *widgetv1.Widget) (finished bool, err error) {
	if widget.Status.FinishedGeneration == widget.Generation {
		return true, nil
	}
	name := fmt.Sprintf("widget-%s-%d", widget.UID, widget.Generation)
	var job batchv1.Job
	switch err := r.client.Get(ctx, client.ObjectKey{Namespace: widget.Namespace, Name: name}, &job); {
	case apierrors.IsNotFound(err):
		return false, r.createJob(ctx, widget, name)
	case err != nil || resultOf(&job) == running:
		return false, err
	}
	patch := client.MergeFrom(widget.DeepCopy())
	widget.Status = widgetv1.WidgetStatus{FinishedGeneration: widget.Generation, Result: resultOf(&job)}
	return true, client.IgnoreNotFound(r.client.Status().Patch(ctx, widget, patch))
}

func (r *reconciler) createJob(ctx context.Context, widget *widgetv1.Widget, name string) error {
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: widget.Namespace, Name: name},
		Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy:                corev1.RestartPolicyNever,
			AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{
				Name:    "print",
				Image:   "busybox:1.37",
				Command: []string{"echo", widget.Spec.Message},
				SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot:             new(true),
					RunAsUser:                new(int64(nobody)),
					AllowPrivilegeEscalation: new(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		}}},
	}
	if r.leak == runawayLeak { // The bug: the next check cannot find a Job with a random name.
		job.Name, job.GenerateName = "", name+"-"
		// Suspended, it stands for work that lasts, and starts no pod.
		job.Spec.Suspend = new(true)
	}
	// Some clusters ask for more rights to block an owner's deletion.
	if err := ctrl.SetControllerReference(widget, job, r.client.Scheme(), controllerutil.WithBlockOwnerDeletion(false)); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(r.client.Create(ctx, job))
}

// deleteJobs deletes the Jobs of this generation and of earlier ones.
func (r *reconciler) deleteJobs(ctx context.Context, widget *widgetv1.Widget) error {
	var jobs batchv1.JobList
	if err := r.client.List(ctx, &jobs, client.MatchingFields{byOwner: string(widget.UID)}); err != nil {
		return err
	}
	for i := range jobs.Items {
		err := r.client.Delete(ctx, &jobs.Items[i], client.PropagationPolicy(metav1.DeletePropagationBackground))
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// runningJobs is a gauge for the guard. It reads only the cache, and makes no
// deep copies, since it is called at every sample.
func (r *reconciler) runningJobs(ctx context.Context) (float64, error) {
	if !r.cache.WaitForCacheSync(ctx) { // the guard starts first
		return 0, errors.New("the cache has not synced")
	}
	var jobs batchv1.JobList
	err := r.cache.List(ctx, &jobs, client.MatchingFields{byResult: running}, client.UnsafeDisableDeepCopy)
	return float64(len(jobs.Items)), err
}

func ownerOf(job client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(job); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

// resultOf returns Running, Complete or Failed.
func resultOf(job *batchv1.Job) string {
	for _, c := range job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) {
			return string(c.Type)
		}
	}
	return running
}
