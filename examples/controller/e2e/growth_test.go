//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The cluster starts with this many Jobs, of this size. No Widget owns them, so only the informer keeps them.
const firstJobs, jobBytes = 60, 60 << 10

// addJobs makes the Jobs numbered from..to, one in each period.
func (d *deployment) addJobs(ctx context.Context, from, to int, period time.Duration) {
	for i, began := from, time.Now(); i < to && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i-from) * period)))
		if err := d.client.Create(ctx, &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("other-", i)},
			Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever,
				Containers:    []corev1.Container{{Name: "other", Image: "other", Args: []string{strings.Repeat("x", jobBytes)}}},
			}}},
		}); err != nil && ctx.Err() == nil {
			d.t.Error(err)
		}
	}
}

// startInGrowingCluster starts a replica, and makes the cluster ten times as large. done is closed when it is.
func startInGrowingCluster(t *testing.T, period time.Duration, args ...string) (r *replica, done chan struct{}) {
	d := deploy(t)
	d.addJobs(t.Context(), 0, firstJobs, 0)
	r = d.newReplica("leader", append(args, "-speedup=200", "-budget=heap=40Mi", "-budget=app:jobs=1M")...).start().waitForLead()
	done = make(chan struct{})
	var growing sync.WaitGroup
	growing.Go(func() {
		defer close(done)
		d.addJobs(t.Context(), firstJobs, 10*firstJobs, period)
	})
	t.Cleanup(growing.Wait)
	return r, done
}

func TestAGrowingClusterCausesNoRestart(t *testing.T) {
	t.Parallel()
	r, done := startInGrowingCluster(t, churnPeriod/2)
	t.Log("Event:", r.waitForEvent("LeakRestartRefused", "heap", "v1.Job", "selector", "limit").Message)

	// The refusal has to outlast the growth, after which the walks find nothing new.
	<-done
	r.waitFor("to withdraw the leak", func() bool {
		heap, _ := r.status().Finding(leakguard.Heap)
		if heap.Value == nil || *heap.Value < *heap.Limit {
			return false
		}
		return heap.Verdict != leakguard.Leak
	})
	r.terminate()
	if events := r.events("LeakRestart"); len(events) > 0 {
		t.Errorf("it restarted: %s", events[0].Message)
	}
}

// The map and the informer's store grow at about the same rate.
func TestASideMapBesideAGrowingClusterCausesARestart(t *testing.T) {
	t.Parallel()
	r, _ := startInGrowingCluster(t, churnPeriod, "-leak=map")
	(&workload{deployment: r.deployment, message: strings.Repeat("x", jobBytes)}).start()

	t.Log("suspect:", r.waitForSuspect(leakguard.Heap, "main.reconciler.announced").What)
	t.Log("suspect:", r.waitForSuspect(leakguard.Heap, "informer", "v1.Job").What)
	t.Log("Event:", r.waitForRestart().Message)
}
