package ctrlguard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/leakguard/go-leakguard/internal/model"
)

// process returns the turns of a new process in this pod.
func process(c client.Client, pod string) *turns {
	return newTurns(inPod(c, pod), defaultLease, 0, func(context.Context) progress { return progress{} })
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

func TestTurnIsFreedOnlyOnceThePodHasStayedUp(t *testing.T) {
	const second = time.Second
	listing := progress{waitingFor: "the informers"}
	for name, c := range map[string]struct {
		at func(age time.Duration) progress
		up time.Duration
	}{
		"informers start late": {func(age time.Duration) progress {
			if age > second && age < 90*second {
				return listing
			}
			return progress{}
		}, 90 * second},
		"it is elected meanwhile": {func(age time.Duration) progress { return progress{elected: age >= 12*second} }, 12 * second},
		"it never comes up":       {func(time.Duration) progress { return listing }, turnLength - turnSettle},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				api, began := fake.NewClientBuilder().Build(), time.Now()
				wantTurn(t, process(api, "a"))
				next := process(api, "a")
				next.startup = func(context.Context) progress { return c.at(time.Since(began)) }
				go func() { _ = next.Start(t.Context()) }()
				time.Sleep(c.up + turnSettle - second)
				wantWait(t, process(api, "b"), "a")
				time.Sleep(2 * second)
				wantTurn(t, process(api, "b"))
			})
		})
	}
}

// askEarly asks as a restart does that is foreseen.
func askEarly(t *testing.T, p *turns, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(model.WithEarlyTurn(t.Context()), deadline)
	defer cancel()
	return p.permit(ctx)
}

func TestALoneReplicaDoesNotLeaveEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fake.NewClientBuilder().Build()
		for _, p := range []*turns{process(nil, ""), process(c, "a")} {
			deadline := time.Now().Add(3 * time.Minute)
			for askEarly(t, p, deadline) != nil {
				time.Sleep(5 * time.Second)
			}
			most := turnLastCall
			if p.pod.Name == "" {
				most += turnJitter
			}
			if early := time.Until(deadline); early <= 0 || early > most {
				t.Errorf("pod %q left %v before its deadline", p.pod.Name, early)
			}
		}
		wantWait(t, process(c, "b"), "a")
	})
}

func TestTheEarliestDeadlineMakesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fake.NewClientBuilder().Build()
		a, b, soon, later := process(c, "a"), process(c, "b"), time.Now().Add(3*time.Minute), time.Now().Add(4*time.Minute)
		want := func(err error, text string) {
			t.Helper()
			if got := fmt.Sprint(err); !strings.Contains(got, text) {
				t.Fatalf("got %s, want %s", got, text)
			}
		}
		want(askEarly(t, b, soon), "no other replica")
		want(askEarly(t, a, later), "pod b has to restart first")
		must(t, askEarly(t, b, soon))
		want(askEarly(t, a, later), "pod b is restarting")
		_ = process(c, "b").Start(t.Context())
		want(askEarly(t, a, later), "no other replica")

		// A replica that never asks again holds up none that is due.
		want(askEarly(t, b, later.Add(time.Minute)), "pod a has to restart first")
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
