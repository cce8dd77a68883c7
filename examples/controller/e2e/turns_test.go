//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	"k8s.io/utils/ptr"
)

// halfHourSpeedup leaves a process, which starts no faster for it, six seconds for a turn.
const halfHourSpeedup = 20

// halfHourLeak returns the arguments of a replica that reaches its budget in 30 minutes.
func halfHourLeak(t *testing.T) []string {
	return []string{fmt.Sprint("-speedup=", halfHourSpeedup), "-leak=probe", "-budget=fds=275", "-backend=" + startBackend(t).URL}
}

func TestReplicasWithAFastLeakAreNeverDownTogether(t *testing.T) {
	t.Parallel()
	d, args := deploy(t), halfHourLeak(t)
	first, second := d.restartOneOfTwo(t, args)
	const backOff = 10 * time.Second // the kubelet's
	time.Sleep(backOff / halfHourSpeedup)
	first.start().waitForReady()
	ready := time.Now()

	// The Event comes as readiness goes off.
	left := second.waitForRestart().EventTime.Time
	if t.Logf("the second left %v after the first was ready again", left.Sub(ready)); left.Before(ready) {
		t.Error("both were down")
	}
	for _, r := range []*replica{first, second} {
		if decision := r.lastDecision(); decision.Unpermitted {
			t.Errorf("%s left without its turn: %s", r.pod.Name, decision.Reason)
		}
		wantRestartInTime(t, leakguard.FDs, r.lastLife())
	}
}

func TestALoneReplicaGetsItsTurn(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	r := d.newReplica("only", halfHourLeak(t)...).start()
	t.Log("Event:", r.waitForRestart().Message)
	if holder := ptr.Deref(d.lease(restartLease).HolderIdentity, ""); holder != r.pod.Name {
		t.Errorf("while it is down, the turn is held by %q", holder)
	}
	if decision := r.lastDecision(); decision.Unpermitted {
		t.Error("it left without its turn:", decision.Reason)
	}
	wantRestartInTime(t, leakguard.FDs, r.lastLife())
	r.waitFor("to free the turn", func() bool { return d.lease(restartLease).HolderIdentity == nil })
}

// restartOneOfTwo starts two replicas, and waits until the first has left for a restart.
func (d *deployment) restartOneOfTwo(t *testing.T, args []string) (first, second *replica) {
	t.Helper()
	first, second = d.newReplica("a", args...), d.newReplica("b", args...)
	first.start()
	second.start()

	waitFor(t, "a restart", func() bool { return first.hasExited() || second.hasExited() })
	if !first.hasExited() {
		first, second = second, first
	}
	first.waitForRestart()
	return first, second
}
