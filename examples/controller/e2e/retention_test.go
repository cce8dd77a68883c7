//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo/zootest"
	"github.com/leakguard/go-leakguard/leakguard"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Six controllers watch one namespace, in which Jobs come and go and their number stays the same.
func TestRetentionBehindAnInformerNamesTheUsersField(t *testing.T) {
	const speedup = 200
	program := filepath.Join(t.TempDir(), "zoo")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, "../internal/zoo").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	d := deploy(t)
	d.turnJobsOver()

	var running sync.WaitGroup
	defer running.Wait()
	for name, field := range map[string]string{
		"last-seen":    "main.jobReconciler.lastSeen",
		"audit-log":    "main.auditLog.records",
		"nested-index": "main.namespaceIndex.jobs",
		"templates":    "main.driftChecker.templates",
		"callbacks":    "main.notifier.onFailure",
		"forgets":      "",
	} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				length := "-for=8h"
				if field == "" {
					length = "-for=150m"
				}
				var stdout, stderr strings.Builder
				cmd := exec.CommandContext(t.Context(), program, "-holders", fmt.Sprint("-speedup=", speedup), "-until=heap", length, name)
				cmd.Env = append(os.Environ(), "ZOO_KUBECONFIG="+d.kubeconfig, "ZOO_NAMESPACE="+d.namespace)
				cmd.Stdout, cmd.Stderr = &stdout, &stderr
				if err := cmd.Run(); err != nil {
					t.Fatalf("%v\n%s", err, &stderr)
				}
				run, err := zootest.Parse(stdout.String(), stderr.String())
				must(t, err)
				if wantHolder(t, run, field); t.Failed() {
					t.Log(run.Story(speedup))
				}
			})
		})
	}
}

// wantHolder checks the first warning and the last status. With no field, there must be no warning.
func wantHolder(t *testing.T, run zootest.Transcript, field string) {
	warnings := run.Called(leakguard.Leak)
	if field == "" {
		if len(warnings) > 0 {
			t.Error("a false alarm:", warnings[0].Message)
		}
		return
	}
	i := slices.IndexFunc(warnings, func(e leakguard.Event) bool { return e.Finding.Resource == leakguard.Heap })
	if i < 0 {
		t.Error("the heap was not called a leak")
		return
	}
	t.Log(warnings[i].Message)
	last, _ := run.Status.Finding(leakguard.Heap)
	for when, f := range map[string]leakguard.Finding{"the warning": warnings[i].Finding, "the last status": last} {
		if len(f.Suspects) == 0 || f.Suspects[0].Holder == nil || f.Suspects[0].Holder.Name != field || f.Suspects[0].Holder.Informer {
			t.Errorf("the first suspect in %s is not held by %s", when, field)
		} else if advice := f.Suspects[0].Advice; strings.Contains(advice, "informer") {
			t.Errorf("the advice in %s is about the informer: %s", when, advice)
		}
	}
}

// turnJobsOver fills the namespace with Jobs, and then replaces the oldest at a steady pace until the test ends.
func (d *deployment) turnJobsOver() {
	const alive, size, period = 20, 200 << 10, 150 * time.Millisecond
	job := func(i int) *batchv1.Job {
		return &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("batch-", i)},
			Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever,
				Containers:    []corev1.Container{{Name: "batch", Image: "batch", Args: []string{strings.Repeat("x", size)}}},
			}}},
		}
	}
	replace := func(ctx context.Context, i int) error {
		if err := d.client.Create(ctx, job(i)); err != nil {
			return err
		}
		return d.client.Delete(ctx, job(i-alive), client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	ctx := d.t.Context()
	for i := range alive {
		must(d.t, d.client.Create(ctx, job(i)))
	}
	var churning sync.WaitGroup
	d.t.Cleanup(churning.Wait)
	churning.Go(func() {
		for i, began := alive, time.Now(); ctx.Err() == nil; i++ {
			time.Sleep(time.Until(began.Add(time.Duration(i-alive) * period)))
			if err := replace(ctx, i); err != nil && ctx.Err() == nil {
				d.t.Error(err)
				return
			}
		}
	})
}
