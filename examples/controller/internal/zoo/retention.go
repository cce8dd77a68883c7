package main

import (
	"container/list"
	"context"
	"os"
	"sync"

	"github.com/go-logr/logr"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

// retentionCases are controllers of Jobs, in the cluster of $ZOO_KUBECONFIG and the namespace $ZOO_NAMESPACE.
// What they keep was allocated by the informer's decoder.
func retentionCases() []zoo.Case {
	return []zoo.Case{
		controllerCase("last-seen", "a reconciler remembers each Job, and returns early once it is gone", func(mgr manager.Manager) error {
			return builder.ControllerManagedBy(mgr).For(&batchv1.Job{}).
				Complete(&jobReconciler{client: mgr.GetClient(), lastSeen: map[types.NamespacedName]*batchv1.Job{}})
		}),
		controllerCase("forgets", "the same reconciler, which forgets a Job that is gone", func(mgr manager.Manager) error {
			return builder.ControllerManagedBy(mgr).For(&batchv1.Job{}).
				Complete(&jobReconciler{client: mgr.GetClient(), lastSeen: map[types.NamespacedName]*batchv1.Job{}, forgets: true})
		}),
		handlerCase("audit-log", "a handler appends each event to a list that nobody drains", func() jobHandler { return new(auditLog) }),
		handlerCase("nested-index", "an index of two levels is filled by UID and emptied by name", func() jobHandler {
			return &namespaceIndex{jobs: map[string]map[string]*batchv1.Job{}}
		}),
		handlerCase("templates", "a sync.Map keeps a part of each Job, which is forgotten only if it succeeded", func() jobHandler { return new(driftChecker) }),
		handlerCase("callbacks", "a linked list has a closure for each Job, to be called if it fails", func() jobHandler { return new(notifier) }),
	}
}

func controllerCase(name, about string, setup func(manager.Manager) error) zoo.Case {
	return zoo.Case{Name: name, About: about, Setup: func(e *zoo.Env) error {
		log.SetLogger(logr.Discard())
		config, err := clientcmd.NewDefaultClientConfig(*clientcmd.GetConfigFromFileOrDie(os.Getenv("ZOO_KUBECONFIG")), nil).ClientConfig()
		if err != nil {
			return err
		}
		mgr, err := manager.New(config, manager.Options{
			Metrics: metricsserver.Options{BindAddress: "0"},
			Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{os.Getenv("ZOO_NAMESPACE"): {}}},
		})
		if err != nil {
			return err
		}
		e.Garbage(2 * garbage)
		e.Go(mgr.Start)
		return setup(mgr)
	}}
}

// A jobHandler is called by the informer, on one goroutine.
type jobHandler interface {
	added(*batchv1.Job)
	deleted(*batchv1.Job)
}

func handlerCase(name, about string, newHandler func() jobHandler) zoo.Case {
	return controllerCase(name, about, func(mgr manager.Manager) error {
		informer, err := mgr.GetCache().GetInformer(context.Background(), &batchv1.Job{})
		if err != nil {
			return err
		}
		withJob := func(handle func(*batchv1.Job)) func(any) {
			return func(object any) {
				if job, ok := object.(*batchv1.Job); ok {
					handle(job)
				}
			}
		}
		h := newHandler()
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: withJob(h.added), DeleteFunc: withJob(h.deleted)})
		return err
	})
}

type jobReconciler struct {
	client   client.Client
	lastSeen map[types.NamespacedName]*batchv1.Job
	forgets  bool
}

func (r *jobReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	job := new(batchv1.Job)
	err := r.client.Get(ctx, request.NamespacedName, job)
	switch {
	case err == nil:
		r.lastSeen[request.NamespacedName] = job
	case apierrors.IsNotFound(err) && r.forgets:
		delete(r.lastSeen, request.NamespacedName)
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

type auditLog struct{ records []auditRecord }

type auditRecord struct {
	verb   string
	object client.Object
}

func (a *auditLog) added(job *batchv1.Job) { a.records = append(a.records, auditRecord{"add", job}) }
func (*auditLog) deleted(*batchv1.Job)     {}

type namespaceIndex struct {
	jobs map[string]map[string]*batchv1.Job
}

func (x *namespaceIndex) added(job *batchv1.Job) {
	if x.jobs[job.Namespace] == nil {
		x.jobs[job.Namespace] = map[string]*batchv1.Job{}
	}
	x.jobs[job.Namespace][string(job.UID)] = job
}

func (x *namespaceIndex) deleted(job *batchv1.Job) { delete(x.jobs[job.Namespace], job.Name) }

type driftChecker struct{ templates sync.Map }

func (c *driftChecker) added(job *batchv1.Job) {
	c.templates.Store(job.UID, corev1.PodSpec{Containers: job.Spec.Template.Spec.Containers})
}

func (c *driftChecker) deleted(job *batchv1.Job) {
	if job.Status.Succeeded > 0 {
		c.templates.Delete(job.UID)
	}
}

type notifier struct{ onFailure list.List }

func (n *notifier) added(job *batchv1.Job) {
	n.onFailure.PushBack(func() string { return job.Name + " failed" })
}

func (*notifier) deleted(*batchv1.Job) {}
