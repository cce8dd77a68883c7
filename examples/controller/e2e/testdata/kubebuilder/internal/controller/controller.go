// Package controller has the project's reconciler.
package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = "shop.example.com/order"

// An OrderReconciler takes each ConfigMap for an order.
type OrderReconciler struct {
	client.Client
	// Projects use either of client-go's recorders, and each has a cache.
	Recorder     events.EventRecorder
	CoreRecorder record.EventRecorder

	// accepted is never pruned, so it is a leak unless it is nil.
	accepted map[types.UID]*corev1.ConfigMap
}

// Reconcile accepts an order, or lets it go.
func (r *OrderReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var order corev1.ConfigMap
	if err := r.Get(ctx, req.NamespacedName, &order); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	ctrl.LoggerFrom(ctx).Info("reconciling", "version", order.ResourceVersion)
	switch {
	case !order.DeletionTimestamp.IsZero() && controllerutil.RemoveFinalizer(&order, finalizer):
		r.CoreRecorder.Eventf(&order, corev1.EventTypeNormal, "Closed", "Closed the order %s", order.Name)
	case order.DeletionTimestamp.IsZero() && controllerutil.AddFinalizer(&order, finalizer):
		r.Recorder.Eventf(&order, nil, corev1.EventTypeNormal, "Accepted", "Accept", "Accepted the order %s", order.Name)
		if r.accepted != nil {
			r.accepted[order.UID] = order.DeepCopy()
		}
	default:
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(r.Update(ctx, &order))
}
