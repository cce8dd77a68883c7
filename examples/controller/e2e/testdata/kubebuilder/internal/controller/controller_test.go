package controller

import (
	"context"
	"time"

	"github.com/leakguard/go-leakguard/leakguard/leaktest"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const timeout, interval = time.Minute, 50 * time.Millisecond

func startManager(r *OrderReconciler) {
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	Expect(err).NotTo(HaveOccurred())
	r.Client, r.Recorder, r.CoreRecorder = mgr.GetClient(), mgr.GetEventRecorder("shop"), mgr.GetEventRecorderFor("shop")
	Expect(ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(r)).To(Succeed())

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	DeferCleanup(func() error {
		cancel()
		return <-stopped
	})
}

func createReconcileAndDelete(ctx context.Context) {
	By("creating an order")
	order := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "order-"}}
	Expect(k8sClient.Create(ctx, order)).To(Succeed())
	get := func() error { return k8sClient.Get(ctx, client.ObjectKeyFromObject(order), order) }
	Eventually(func(g Gomega) {
		g.Expect(get()).To(Succeed())
		g.Expect(order.Finalizers).To(ContainElement(finalizer))
	}, timeout, interval).Should(Succeed())

	By("deleting it")
	Expect(k8sClient.Delete(ctx, order)).To(Succeed())
	Eventually(get, timeout, interval).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

func itDoesNotLeak() {
	It("does not leak", func(ctx SpecContext) {
		leaktest.Check(GinkgoTB(), func() { createReconcileAndDelete(ctx) })
	})
}

var _ = Describe("A healthy controller", func() {
	BeforeEach(func() { startManager(&OrderReconciler{}) })
	itDoesNotLeak()
})

// This one is meant to fail.
var _ = Describe("A controller with a planted map", func() {
	BeforeEach(func() { startManager(&OrderReconciler{accepted: map[types.UID]*corev1.ConfigMap{}}) })
	itDoesNotLeak()
})
