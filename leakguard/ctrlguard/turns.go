package ctrlguard

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	defaultLease = "leakguard-restart"

	// turnLength is how long a pod that never comes back keeps the turn. It
	// covers the drain, the shutdown, the kubelet's back-off and a slow first
	// LIST, and dwarfs the skew between the nodes' clocks.
	turnLength = 5 * time.Minute
	// turnSettle outlasts a readiness probe's period, so that the pod is back
	// in its Service before the next one leaves.
	turnSettle = 15 * time.Second
)

// turns makes replicas restart one at a time.
//
// The turn must be held while the replica is down, when nothing runs to renew
// it. So it is a Lease in the name of the pod, which outlives the container.
// The process that takes it exits without freeing it, and the pod's next
// process frees it once it is up. If there is none, the Lease expires.
type turns struct {
	*cluster
	permission *permission
	lease      string
	settle     time.Duration // the wait between the caches' sync and freeing the turn

	asked atomic.Bool // this process has asked for the turn, and so must not free it
}

func newTurns(c *cluster, lease string, speedup float64) *turns {
	return &turns{
		cluster: c, lease: lease, settle: time.Duration(float64(turnSettle) / max(speedup, 1)),
		permission: &permission{without: "turns to restart", group: coordinationv1.GroupName, resource: "leases", name: lease},
	}
}

// checkLease finds a bad name at the start. The API server would only at a restart.
func checkLease(name string) error {
	if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
		return fmt.Errorf("Options.Lease is %q: %s", name, strings.Join(problems, "; "))
	}
	return nil
}

// permit takes the turn, or says why not. Where turns cannot be taken at all, it does not hold the restart up.
func (t *turns) permit(ctx context.Context) error {
	t.asked.Store(true)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod, err := t.awaitPod(ctx)
	if pod.Name == "" {
		return err
	}
	switch err := t.take(ctx); {
	case t.permission.denied(t.cluster, err):
	case isFinal(err):
		t.log.Error("restarting without a turn", "lease", t.lease, "error", err)
	default:
		return err
	}
	return nil
}

func (t *turns) take(ctx context.Context) error {
	lease, err := t.read(ctx)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if holder := turnHolder(lease); holder != "" && holder != t.pod.Name {
		return fmt.Errorf("pod %s is restarting", holder)
	}
	now := metav1.NowMicro()
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       new(t.pod.Name),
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

// read returns an empty Lease along with an error.
func (t *turns) read(ctx context.Context) (*coordinationv1.Lease, error) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: t.pod.Namespace, Name: t.lease}}
	return lease, t.client.Get(ctx, client.ObjectKeyFromObject(lease), lease)
}

// Start frees the turn that this pod's last process took. The manager calls it
// once the caches have synced. It never fails, as that would stop the manager.
func (t *turns) Start(ctx context.Context) error {
	if pod, _ := t.awaitPod(ctx); pod.Name == "" {
		return nil
	}
	// After turnLength there is nothing left to free.
	for pause, began := t.settle, time.Now(); ; pause = requestTimeout {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		err := t.free(ctx)
		if err == nil || ctx.Err() != nil || t.permission.denied(t.cluster, err) {
			return nil
		}
		if time.Since(began) > turnLength {
			t.log.Error("could not see whether this pod held the turn to restart", "lease", t.lease, "error", err)
			return nil
		}
	}
}

// NeedLeaderElection is false: a replica comes back as a standby.
func (t *turns) NeedLeaderElection() bool { return false }

func (t *turns) free(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lease, err := t.read(ctx)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if turnHolder(lease) != t.pod.Name || t.asked.Load() {
		return nil
	}
	lease.Spec = coordinationv1.LeaseSpec{}
	return t.client.Update(ctx, lease)
}

// turnHolder returns the pod that has the turn, or "" if it is free or has expired.
func turnHolder(lease *coordinationv1.Lease) string {
	length := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > length {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}
