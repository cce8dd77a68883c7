package ctrlguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/leakguard/go-leakguard/internal/model"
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
	// shortestPause is between two looks at the pod, under any Speedup.
	shortestPause = 100 * time.Millisecond
	// turnLastCall outlasts the pause between two calls of Permit, and a slow request.
	// The API server is no faster under Speedup.
	turnLastCall, shortestLastCall = 20 * time.Second, time.Second
	turnJitter                     = time.Minute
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
	// The turn is freed once startup has said the same for settle, and that the pod is up.
	startup func(context.Context) progress
	settle  time.Duration

	// A restart that no other replica hurries goes lastCall before its deadline. Where
	// turns cannot be taken, it goes jitter before that, which keeps replicas apart.
	lastCall, jitter time.Duration

	taken atomic.Bool // this process may have taken the turn, and so must not free it
}

func newTurns(c *cluster, lease string, speedup float64, startup func(context.Context) progress) *turns {
	scale := model.Speedup(max(speedup, 1)).Scale
	return &turns{
		cluster: c, lease: lease, startup: startup, settle: scale(turnSettle),
		lastCall: max(scale(turnLastCall), shortestLastCall), jitter: scale(rand.N(turnJitter)),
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

// errNoNeed answers a restart that asks early, while no other replica needs it to go.
var errNoNeed = errors.New("it was put off, as no other replica was waiting")

// permit takes the turn, or says why not. Where turns cannot be taken at all, it does not hold up a restart that is due.
func (t *turns) permit(ctx context.Context) error {
	var canWaitUntil time.Time
	if deadline, _ := ctx.Deadline(); model.IsEarlyTurn(ctx) && time.Until(deadline) > t.lastCall {
		canWaitUntil = deadline
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod, err := t.awaitPod(ctx)
	if err != nil {
		return err
	}
	if pod.Name != "" {
		if err = t.take(ctx, canWaitUntil); !t.permission.denied(t.cluster, err) && !isFinal(err) {
			return err
		}
	}
	if time.Until(canWaitUntil) > t.lastCall+t.jitter {
		return errNoNeed
	}
	if err != nil && !apierrors.IsForbidden(err) {
		t.log.Error("restarting without a turn", "lease", t.lease, "error", err)
	}
	return nil
}

// take takes the turn if it is free. A restart that can wait joins the queue instead,
// and takes the turn only to make way for a replica behind it.
func (t *turns) take(ctx context.Context, canWaitUntil time.Time) error {
	lease, err := t.read(ctx)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	// Of several replicas that saw the same Lease, the API server lets one write.
	save := func(q queue) error {
		if q.write(lease); apierrors.IsNotFound(err) {
			return t.client.Create(ctx, lease)
		}
		return t.client.Update(ctx, lease)
	}
	q, canWait := readQueue(lease), !canWaitUntil.IsZero()
	joined := canWait && q.join(t.pod.Name, canWaitUntil)

	var notYet error
	switch holder := turnHolder(lease); {
	case holder != "" && holder != t.pod.Name:
		notYet = fmt.Errorf("pod %s is restarting", holder)
	case canWait && len(q) == 1:
		notYet = errNoNeed
	case canWait && q.first() != t.pod.Name:
		notYet = fmt.Errorf("pod %s has to restart first", q.first())
	}
	if notYet != nil && joined {
		return cmp.Or(save(q), notYet)
	} else if notYet != nil {
		return notYet
	}

	t.taken.Store(true)
	delete(q, t.pod.Name)
	now := metav1.NowMicro()
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       new(t.pod.Name),
		AcquireTime:          &now,
		RenewTime:            &now,
		LeaseDurationSeconds: new(int32(turnLength.Seconds())),
	}
	return save(q)
}

// read returns an empty Lease along with an error.
func (t *turns) read(ctx context.Context) (*coordinationv1.Lease, error) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: t.pod.Namespace, Name: t.lease}}
	return lease, t.client.Get(ctx, client.ObjectKeyFromObject(lease), lease)
}

// Start frees the turn that this pod's last process took, once the pod is up. The
// manager calls it as it starts. It never fails, as that would stop the manager.
func (t *turns) Start(ctx context.Context) error {
	if pod, _ := t.awaitPod(ctx); pod.Name == "" {
		return nil
	}
	// After turnLength there is nothing left to free.
	expiry, cancel := context.WithTimeout(ctx, turnLength)
	defer cancel()
	for {
		err := t.freeWhenUp(expiry)
		switch {
		case err == nil || ctx.Err() != nil || t.permission.denied(t.cluster, err):
			return nil
		case expiry.Err() != nil:
			t.log.Warn("left the turn to restart to expire, if this pod held it", "lease", t.lease, "error", err)
			return nil
		}
		sleep(expiry, requestTimeout)
	}
}

func (t *turns) freeWhenUp(ctx context.Context) error {
	if lease, err := t.readOwn(ctx); lease == nil {
		return err
	}
	if err := t.awaitUp(ctx); err != nil {
		return err
	}
	lease, err := t.readOwn(ctx)
	if lease == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lease.Spec = coordinationv1.LeaseSpec{}
	return t.client.Update(ctx, lease)
}

// awaitUp waits until the pod has been up for t.settle. One look would not do: the controllers
// start their informers after the manager starts or is elected, and nothing says when they have.
func (t *turns) awaitUp(ctx context.Context) error {
	const looks = 5 // in t.settle
	last, since := t.startup(ctx), time.Now()
	for last.waitingFor != "" || time.Since(since) < t.settle {
		if !sleep(ctx, max(t.settle/looks, shortestPause)) {
			return fmt.Errorf("waiting for %s", cmp.Or(last.waitingFor, "the pod to stay ready"))
		}
		if now := t.startup(ctx); now != last {
			last, since = now, time.Now()
		}
	}
	return nil
}

// sleep reports whether it lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// NeedLeaderElection is false: a replica comes back as a standby.
func (t *turns) NeedLeaderElection() bool { return false }

// readOwn returns the Lease if this pod's last process left the turn held, and else nil.
func (t *turns) readOwn(ctx context.Context) (*coordinationv1.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lease, err := t.read(ctx)
	if err != nil || turnHolder(lease) != t.pod.Name || t.taken.Load() {
		return nil, client.IgnoreNotFound(err)
	}
	return lease, nil
}

// turnHolder returns the pod that has the turn, or "" if it is free or has expired.
func turnHolder(lease *coordinationv1.Lease) string {
	length := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > length {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}
