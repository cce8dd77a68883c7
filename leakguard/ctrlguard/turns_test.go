package ctrlguard

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// process returns the turns of a new process in this pod.
func process(c client.Client, pod string) *turns {
	return newTurns(inPod(c, pod), defaultLease, 0)
}

func wantTurn(t *testing.T, p *turns) {
	t.Helper()
	if err := p.permit(t.Context()); err != nil {
		t.Fatalf("%s was refused: %v", p.pod.Name, err)
	}
}

func wantWait(t *testing.T, p *turns, holder string) {
	t.Helper()
	if err := p.permit(t.Context()); err == nil || !strings.Contains(err.Error(), "pod "+holder) {
		t.Fatalf("%s got %v, want to wait for %s", p.pod.Name, err, holder)
	}
}

func TestTurnIsFreedOnlyByThePodsNextProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fake.NewClientBuilder().Build()
		a, b := process(c, "a"), process(c, "b")
		wantTurn(t, a)
		wantTurn(t, a) // as when the first answer was lost
		for _, other := range []*turns{a, process(c, "c")} {
			_ = other.Start(t.Context())
			wantWait(t, b, "a")
		}

		go func() { _ = process(c, "a").Start(t.Context()) }()
		time.Sleep(turnSettle - time.Second)
		wantWait(t, b, "a")
		time.Sleep(2 * time.Second)
		wantTurn(t, b)
	})
}

func TestTurnExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fake.NewClientBuilder().Build()
		wantTurn(t, process(c, "a"))
		time.Sleep(turnLength - time.Second)
		wantWait(t, process(c, "b"), "a")
		time.Sleep(2 * time.Second)
		wantTurn(t, process(c, "b"))

		_ = process(c, "a").Start(t.Context()) // back too late to free anything
		wantWait(t, process(c, "c"), "b")
	})
}

func TestOneOfTwoRacersGetsTheTurn(t *testing.T) {
	for name, leaseExists := range map[string]bool{"new Lease": false, "expired Lease": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := fake.NewClientBuilder().Build()
				if leaseExists {
					wantTurn(t, process(c, "gone"))
					time.Sleep(2 * turnLength)
				}
				overtaken := interceptor.NewClient(c, interceptor.Funcs{
					Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
						defer wantTurn(t, process(c, "a"))
						return c.Get(ctx, key, obj)
					},
				})
				if process(overtaken, "b").permit(t.Context()) == nil {
					t.Error("both got the turn")
				}
			})
		})
	}
}

func TestTurnsOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fake.NewClientBuilder().Build()
		wantTurn(t, process(c, "a"))
		errDown, up := errors.New("down"), time.Now().Add(time.Minute)
		flaky := interceptor.NewClient(c, interceptor.Funcs{
			Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
				if time.Now().Before(up) {
					return errDown
				}
				return c.Get(ctx, key, obj)
			},
		})
		if err := process(flaky, "b").permit(t.Context()); !errors.Is(err, errDown) {
			t.Errorf("Permit = %v, want %v", err, errDown)
		}
		_ = process(flaky, "a").Start(t.Context())
		wantTurn(t, process(c, "b"))
	})
}

func TestNoTurnsDoNotHoldARestartUp(t *testing.T) {
	forbidden := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
			return apierrors.NewForbidden(coordinationv1.Resource("leases"), "", errors.New("no"))
		},
	}).Build()
	var log logBuffer
	p := process(forbidden, "a")
	p.log = log.logger()
	wantTurn(t, p)
	wantTurn(t, p)
	log.wantOnce(t, "without turns", "resourceNames: ['leakguard-restart']")

	wantTurn(t, process(nil, "")) // outside a pod
}
