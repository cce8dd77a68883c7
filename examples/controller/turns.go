package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// turnLength is how long a pod that never comes back keeps the turn. It
	// covers the drain, the shutdown, the kubelet's back-off and a slow first
	// LIST, and dwarfs the skew between the nodes' clocks.
	turnLength = 5 * time.Minute
	// turnSettle outlasts a readiness probe's period, so that the pod is back
	// in its Service before the next one leaves.
	turnSettle = 15 * time.Second
	// turnTimeout bounds one attempt to take or free the turn.
	turnTimeout = 10 * time.Second
)

// turns makes replicas restart one at a time. It needs the rights to create
// leases, and to get and update its own.
//
// The turn must be held while the replica is down, when nothing runs to renew
// it. So it is a Lease in the name of the pod, which outlives the container.
// The process that takes it exits without freeing it, and the pod's next
// process frees it once it is up. If there is none, the Lease expires.
type turns struct {
	client client.Client // must not read from a cache
	lease  client.ObjectKey
	pod    string
	settle time.Duration // the wait between the caches' sync and freeing the turn

	asked atomic.Bool // this process has asked for the turn, and so must not free it
}

// Permit is for [leakguard.RestartOptions.Permit]. It takes the turn, or says why not.
func (t *turns) Permit(ctx context.Context) error {
	t.asked.Store(true)
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()

	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: t.lease.Namespace, Name: t.lease.Name}}
	err := t.client.Get(ctx, t.lease, lease)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if holder := turnHolder(lease); holder != "" && holder != t.pod {
		return fmt.Errorf("pod %s is restarting", holder)
	}
	now := metav1.NowMicro()
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       &t.pod,
		AcquireTime:          &now,
		RenewTime:            &now,
		LeaseDurationSeconds: new(int32(turnLength.Seconds())),
	}
	// Of several replicas that saw the turn free, the API server lets one write.
	if apierrors.IsNotFound(err) {
		return t.client.Create(ctx, lease)
	}
	return t.client.Update(ctx, lease)
}

// Start frees the turn that this pod's last process took. The manager calls it
// once the caches have synced.
func (t *turns) Start(ctx context.Context) error {
	for pause := t.settle; ; pause = turnTimeout {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		err := t.free(ctx)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		slog.Error("cannot free the turn to restart", "lease", t.lease, "error", err)
	}
}

// NeedLeaderElection is false: a replica comes back as a standby.
func (t *turns) NeedLeaderElection() bool { return false }

func (t *turns) free(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()

	var lease coordinationv1.Lease
	if err := t.client.Get(ctx, t.lease, &lease); err != nil {
		return client.IgnoreNotFound(err)
	}
	if turnHolder(&lease) != t.pod || t.asked.Load() {
		return nil
	}
	lease.Spec = coordinationv1.LeaseSpec{}
	return t.client.Update(ctx, &lease)
}

// turnHolder returns the pod that has the turn, or "" if it is free or has expired.
func turnHolder(lease *coordinationv1.Lease) string {
	length := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > length {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}
