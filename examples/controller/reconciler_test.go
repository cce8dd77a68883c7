package main

import (
	"testing"

	widgetv1 "github.com/leakguard/go-leakguard/examples/controller/api/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/event"
)

func TestOnlyTheEndOfAJobIsReconciled(t *testing.T) {
	with := func(condition batchv1.JobConditionType) batchv1.JobStatus {
		return batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: condition, Status: corev1.ConditionTrue}}}
	}
	for name, tc := range map[string]struct {
		status batchv1.JobStatus
		want   bool
	}{
		"active":    {batchv1.JobStatus{Active: 1}, false},
		"suspended": {with(batchv1.JobSuspended), false},
		"complete":  {with(batchv1.JobComplete), true},
		"failed":    {with(batchv1.JobFailed), true},
	} {
		update := event.UpdateEvent{ObjectOld: &batchv1.Job{}, ObjectNew: &batchv1.Job{Status: tc.status}}
		if got := resultChanged().Update(update); got != tc.want {
			t.Errorf("a Job that becomes %s is reconciled: %t, want %t", name, got, tc.want)
		}
	}
}

func TestOnlyRunawayJobsAreSuspended(t *testing.T) {
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{batchv1.AddToScheme, widgetv1.AddToScheme} {
		if err := add(scheme); err != nil {
			t.Fatal(err)
		}
	}
	widget := &widgetv1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "only"}}
	for bug, want := range map[leak]bool{noLeak: false, runawayLeak: true} {
		r := &reconciler{client: fake.NewClientBuilder().WithScheme(scheme).Build(), leak: bug}
		if err := r.createJob(t.Context(), widget, "job"); err != nil {
			t.Fatal(err)
		}
		var jobs batchv1.JobList
		if err := r.client.List(t.Context(), &jobs); err != nil || len(jobs.Items) != 1 {
			t.Fatalf("%d Jobs, %v; want one", len(jobs.Items), err)
		}
		if suspend := jobs.Items[0].Spec.Suspend; (suspend != nil && *suspend) != want {
			t.Errorf("with -leak=%s, want a Job with suspend: %t", bug, want)
		}
	}
}
