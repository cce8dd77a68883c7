package main

import (
	"maps"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	toolscache "k8s.io/client-go/tools/cache"
)

func TestCensusSumsInformersByKind(t *testing.T) {
	census := &cacheCensus{scheme: scheme.Scheme}
	for example, names := range map[runtime.Object][]string{
		&batchv1.Job{}: {"a", "b"},
		&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}}:       {"c"},
		&unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v2", "kind": "Thing"}}: {"d"},
		&corev1.Pod{}: nil,
	} {
		store := census.NewInformer(&toolscache.ListWatch{}, example, 0, nil).GetStore()
		for _, name := range names {
			if err := store.Add(&metav1.ObjectMeta{Name: name}); err != nil {
				t.Fatal(err)
			}
		}
	}
	tallies, err := census.Census().Take(t.Context())
	got := map[string]float64{}
	for _, tally := range tallies {
		got[tally.Group] = tally.Amount
	}
	if want := map[string]float64{"batch/v1 Job": 3, "example.com/v2 Thing": 1, "v1 Pod": 0}; err != nil || !maps.Equal(got, want) {
		t.Errorf("Take = %v, %v; want %v", got, err, want)
	}
}
