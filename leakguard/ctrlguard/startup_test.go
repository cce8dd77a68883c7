package ctrlguard

import (
	"context"
	"errors"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// withCache is a manager that has another cache.
type withCache struct {
	manager.Manager
	cache cache.Cache
}

func (m withCache) GetCache() cache.Cache { return m.cache }

func TestStartupWaitsForInformersChecksAndThePod(t *testing.T) {
	ctx, h, informers := t.Context(), newHost(t), startCache(t, cache.Options{})
	check := func() error { return errors.New("not yet") }
	must(t, h.AddReadyzCheck("own", func(*http.Request) error { return check() }))
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}},
	}
	api := fake.NewClientBuilder().WithObjects(pod).Build()
	s := newStartup(withCache{h, informers}, inPod(api, "a"))
	want := func(waitingFor string) {
		t.Helper()
		eventually(t, "it to wait for: "+waitingFor, func() bool { return s.progress(ctx).waitingFor == waitingFor })
	}

	want("the readiness checks to pass")
	check = func() error { panic("no") }
	want("the readiness checks to pass")
	check = func() error { return nil }
	want("the pod to be ready")
	pod.Status.Conditions[0].Status = corev1.ConditionTrue
	must(t, api.Status().Update(ctx, pod))
	want("")

	requests := 0
	s.api = inPod(interceptor.NewClient(api, interceptor.Funcs{
		Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
			requests++
			return apierrors.NewForbidden(corev1.Resource("pods"), "a", errors.New("no"))
		},
	}), "a")
	want("")
	if want(""); requests != 1 {
		t.Errorf("it asked %d times for a pod that it may not get", requests)
	}

	_, err := informers.GetInformer(ctx, &corev1.Secret{}, cache.BlockUntilSynced(false)) // it never lists
	must(t, err)
	want("the informers to list")
}
