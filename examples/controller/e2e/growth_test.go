//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The cluster starts with this many Jobs, of this size. No Widget owns them, so only the informer keeps them.
const firstJobs, jobBytes = 60, 60 << 10

// addJobs makes the Jobs numbered from..to. due says how many of them there should be by now.
func (d *deployment) addJobs(ctx context.Context, from, to int, due func() int64) {
	for i := from; i < to && ctx.Err() == nil; i++ {
		for int64(i-from) >= due() && ctx.Err() == nil {
			time.Sleep(pollPeriod / 2)
		}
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

func startInSmallCluster(t *testing.T, args ...string) *replica {
	d := deploy(t)
	d.addJobs(t.Context(), 0, firstJobs, func() int64 { return firstJobs })
	return d.newReplica("leader", append(args, "-speedup=200", "-budget=app:jobs=1M")...).start().waitForLead()
}

// growTenfold adds Jobs in the background, and closes done after the last.
func (d *deployment) growTenfold(due func() int64) (done chan struct{}) {
	done = make(chan struct{})
	go func() {
		defer close(done)
		d.addJobs(d.t.Context(), firstJobs, 10*firstJobs, due)
	}()
	d.t.Cleanup(func() { <-done })
	return done
}

func TestAGrowingClusterCausesNoRestart(t *testing.T) {
	t.Parallel()
	const period = 200 * time.Millisecond
	r, began := startInSmallCluster(t, "-budget=heap=40Mi"), time.Now()
	done := r.growTenfold(func() int64 { return int64(time.Since(began) / period) })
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

// The cluster gains a Job for each Widget, so the map and the informer's store grow alike on a slow machine too.
func TestASideMapBesideAGrowingClusterCausesARestart(t *testing.T) {
	t.Parallel()
	r := startInSmallCluster(t, "-leak=map", "-budget=heap=64Mi")
	widgets := (&workload{deployment: r.deployment, message: strings.Repeat("x", jobBytes)}).start()
	r.growTenfold(widgets.reconciled.Load)

	t.Log("suspect:", r.waitForSuspect(leakguard.Heap, "main.reconciler.announced").What)
	t.Log("suspect:", r.waitForSuspect(leakguard.Heap, "informer", "v1.Job").What)
	t.Log("Event:", r.waitForRestart().Message)
	wantRestartInTime(t, leakguard.Heap, r.lastLife())
}
