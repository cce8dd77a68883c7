//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	widgetv1 "github.com/leakguard/go-leakguard/examples/controller/api/v1"
	"github.com/leakguard/go-leakguard/leakguard"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// wantEarlyForecast checks that a leak was called with most of the way to its limit left.
func wantEarlyForecast(t *testing.T, f leakguard.Finding) {
	t.Helper()
	if f.Value == nil || f.Limit == nil || f.LimitAt.IsZero() {
		t.Fatalf("the finding is %+v, want a value, a limit and a forecast", f)
	}
	t.Logf("%s was called a leak at %.0f of %.0f", f.Resource, *f.Value, *f.Limit)
	if *f.Value >= *f.Limit/2 {
		t.Error("that is not before half of the limit")
	}
}

func TestMetricLeak(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	r := d.newReplica("leader", "-speedup=200", "-leak=metric", "-budget=heap=48Mi").start().waitForLead()
	(&workload{deployment: d}).start()

	wantEarlyForecast(t, r.waitForLeak(leakguard.Heap))
	suspect := r.waitForSuspect(leakguard.Heap, "widget_reconcile_seconds")
	t.Log("suspect:", suspect.What)
	if rest := strings.ReplaceAll(suspect.What, "widget_reconcile_seconds", ""); !containsAll(rest, "label", "widget") {
		t.Error("the suspect does not name the label")
	}
	t.Log("Event:", r.waitForEvent("LeakDetected", "heap").Message)

	r.waitFor("to write a bundle", func() bool { return r.status().Health.Bundles > 0 })
	bundles, err := filepath.Glob(r.path("evidence/*/findings.json"))
	must(t, err)
	for _, path := range bundles {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), "widget_reconcile_seconds") {
			return
		}
	}
	t.Errorf("none of %q names the metric", bundles)
}

func TestCacheLeak(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	r := d.newReplica("leader", "-speedup=200", "-leak=cache", "-budget=heap=32Mi").start().waitForLead()
	// Nothing here collects a deleted Widget's Jobs, so they alone pile up.
	(&workload{deployment: d, message: strings.Repeat("x", 60<<10)}).start()

	if heap := r.waitForLeak(leakguard.Heap); heap.LimitAt.IsZero() {
		t.Errorf("the finding is %+v, want a forecast", heap)
	}
	// A heap profile shows only a decoder, so the kind has to lead, from the census or from the holder.
	message := r.waitForEvent("LeakDetected", "heap").Message
	t.Log("Event:", message)
	if !strings.Contains(message, "batch/v1 Job") && !containsAll(message, "informer", "*v1.Job") {
		t.Error("the Event does not name the kind")
	}
}

func TestRunawayCreation(t *testing.T) {
	t.Parallel()
	const jobs = leakguard.Resource("app:jobs")
	d := deploy(t)
	for i := range 10 {
		must(t, d.client.Create(t.Context(), &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("busy-", i)},
			Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever,
				Containers:    []corev1.Container{{Name: "busy", Image: "busy"}},
			}}},
		}))
	}
	must(t, d.client.Create(t.Context(), newWidget("only", "hello")))
	r := d.newReplica("leader", "-speedup=60", "-leak=runaway").start()

	wantEarlyForecast(t, r.waitForLeak(jobs))
	t.Log("Event:", r.waitForEvent("LeakDetected", "jobs").Message)
	r.waitFor("to run past its budget", func() bool {
		f, _ := r.status().Finding(jobs)
		return f.Value != nil && *f.Value > *f.Limit
	})
	if events := r.events("LeakRestart"); len(events) > 0 {
		t.Errorf("a gauge caused a restart: %s", events[0].Message)
	}
	r.terminate()
}

func TestNoLeakUnderChurn(t *testing.T) {
	t.Parallel()
	const samples = 3000
	d := deploy(t)
	// A new leader loads these all at once, which doubles its heap.
	for i := range 100 {
		widget := newWidget(fmt.Sprint("old-", i), strings.Repeat("x", 60<<10))
		must(t, d.client.Create(t.Context(), widget))
		widget.Status = widgetv1.WidgetStatus{FinishedGeneration: 1, Result: "Complete"}
		must(t, d.client.Status().Update(t.Context(), widget))
	}
	// Budgets make the guard readier to say leak than it is with no limit.
	args := []string{"-speedup=500", "-budget=heap=64Mi", "-budget=fds=400"}
	first := d.newReplica("first", args...).start().waitForLead()
	second := d.newReplica("second", args...).start().waitForReady()
	widgets := (&workload{deployment: d, message: "hello"}).start()

	watch := func(r *replica, until uint64) {
		r.waitFor(fmt.Sprint("to take ", until, " samples"), func() bool {
			status := r.status()
			for _, f := range status.Findings {
				if f.Verdict == leakguard.Leak {
					t.Fatalf("%s calls %s a leak: %s", r.pod.Name, f.Resource, f.Reason)
				}
			}
			return status.Health.Samples >= until
		})
	}
	watch(first, samples/2)
	first.terminate()
	second.waitForLead()
	watch(second, max(samples, second.status().Health.Samples+samples/2))
	widgets.finish()

	for _, resource := range []leakguard.Resource{leakguard.Heap, leakguard.FDs, leakguard.Goroutines, "app:jobs"} {
		if f, _ := second.status().Finding(resource); f.Verdict != leakguard.Stable && f.Verdict != leakguard.Growing {
			t.Errorf("%s ends as %q, want it judged and healthy", resource, f.Verdict)
		}
	}
	second.terminate()
	// The Events also catch a verdict that came and went between two looks.
	for _, r := range []*replica{first, second} {
		for _, reason := range []string{"LeakDetected", "LeakRestart", "LeakRestartRefused"} {
			for _, event := range r.events(reason) {
				t.Errorf("%s has the Event %s: %s", r.pod.Name, reason, event.Message)
			}
		}
	}
}
