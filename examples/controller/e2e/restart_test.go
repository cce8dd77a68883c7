//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// guiltyLine returns the place of the call whose response the probe leak drops.
func guiltyLine(t *testing.T) string {
	t.Helper()
	source, err := os.ReadFile("../backend.go")
	must(t, err)
	before, _, found := strings.Cut(string(source), "b.client.Do(req)")
	if !found {
		t.Fatal("backend.go no longer has the leaking call")
	}
	return fmt.Sprint("backend.go:", 1+strings.Count(before, "\n"))
}

// wantRestartInTime checks that a life ended by the guard's choice, with the resource under its budget.
func wantRestartInTime(t *testing.T, resource leakguard.Resource, life leakguard.Life) {
	t.Helper()
	f, _ := leakguard.Status{Findings: life.Findings}.Finding(resource)
	if life.Ending != leakguard.EndingRestart || f.Value == nil || f.Limit == nil {
		t.Fatalf("the life is %+v, want a restart with a reading of %s", life, resource)
	}
	t.Logf("left with %s at %.0f of %.0f", resource, *f.Value, *f.Limit)
	if *f.Value >= *f.Limit {
		t.Error("the restart came too late")
	}
}

// lastDecision returns the decision in the bundle of the replica's restart.
func (r *replica) lastDecision() leakguard.RestartDecision {
	r.t.Helper()
	var status leakguard.Status
	text, err := os.ReadFile(filepath.Join(r.lastLife().Bundle, "findings.json"))
	must(r.t, err)
	must(r.t, json.Unmarshal(text, &status))
	if status.Restart == nil {
		r.t.Fatalf("no decision in %s", text)
	}
	return *status.Restart
}

// wantNoTimeLeft checks that a restart without the turn waited for its deadline.
func wantNoTimeLeft(t *testing.T, decision leakguard.RestartDecision, left time.Time) {
	t.Helper()
	// Each sample moves the deadline a little.
	const slack = 500 * time.Millisecond
	if early := decision.Deadline.Sub(left); !decision.Unpermitted || early > slack {
		t.Errorf("it left %v before its deadline, with the decision %+v", early, decision)
	}
}

// startBackend starts a service for the health check to call.
func startBackend(t *testing.T) *httptest.Server {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	t.Cleanup(backend.Close)
	return backend
}

func TestLeaderHandsOver(t *testing.T) {
	t.Parallel()
	backend := startBackend(t)
	d := deploy(t)
	leader := d.newReplica("leader", "-speedup=100", "-leak=probe", "-budget=fds=400", "-backend="+backend.URL).start().waitForLead()
	standby := d.newReplica("standby", "-speedup=100").start().waitForReady()
	widgets := (&workload{deployment: d}).start()
	term := d.lease(leaderLease)

	leader.waitForLeak(leakguard.FDs)
	leader.waitForLeak(leakguard.Goroutines)
	leader.waitForSuspect(leakguard.FDs, backend.Listener.Addr().String())
	line := guiltyLine(t)
	leader.waitFor("to name "+line, func() bool {
		fds, _ := leader.status().Finding(leakguard.FDs)
		return len(fds.Suspects) > 0 && strings.HasSuffix(fmt.Sprint(fds.Suspects[0].File, ":", fds.Suspects[0].Line), line) &&
			containsAll(strings.ToLower(fds.Suspects[0].Advice), "close", "body")
	})
	t.Log("Event:", leader.waitForEvent("LeakDetected").Message)

	restart := leader.waitForRestart()
	t.Log("Event:", restart.Message)
	if message := leader.read("termination-log"); !strings.Contains(restart.Message, line) || !strings.Contains(message, line) {
		t.Errorf("want %s in the restart's Event and in the termination message, %q", line, message)
	}
	// The leader has just exited, so only a release can have taken its name off the Lease.
	if now := d.lease(leaderLease); ptr.Equal(now.HolderIdentity, term.HolderIdentity) {
		t.Error("the leader exited without releasing its Lease")
	}
	standby.waitForLead()
	gap := d.lease(leaderLease).AcquireTime.Sub(restart.EventTime.Time)
	t.Logf("the standby led %v after the restart began", gap)
	if expiry := time.Duration(*term.LeaseDurationSeconds) * time.Second; gap >= expiry {
		t.Errorf("that is no sooner than the Lease would have expired, in %v", expiry)
	}

	made := widgets.created.Load()
	standby.waitFor("to get new Widgets", func() bool { return widgets.created.Load() > made })
	widgets.finish()
	wantRestartInTime(t, leakguard.FDs, leader.lastLife())
	if events := standby.events("LeakDetected"); len(events) > 0 {
		t.Errorf("the healthy standby has the Event %q", events[0].Message)
	}
}

// The two leak alike, so that only the Lease keeps their restarts apart. A process starts
// no faster at a higher speed-up, so the time that a restart can wait must be long in real time.
func TestReplicasTakeTurns(t *testing.T) {
	t.Parallel()
	// A budget that has been passed all along leaves 10 minutes.
	t.Run("over a budget", func(t *testing.T) {
		t.Parallel()
		takeTurns(t, 25, 5)
	})
	// One that is ahead leaves 3% of the life.
	if full() {
		t.Run("near a budget", func(t *testing.T) {
			t.Parallel()
			for _, r := range takeTurns(t, 100, 5000) {
				wantRestartInTime(t, leakguard.FDs, r.lastLife())
			}
		})
	}
}

func takeTurns(t *testing.T, speedup, budget int) []*replica {
	jitter := time.Minute / time.Duration(speedup)
	args := []string{fmt.Sprint("-speedup=", speedup), "-leak=probe", fmt.Sprint("-budget=fds=", budget), "-backend=" + startBackend(t).URL}
	d := deploy(t)
	first, second := d.restartOneOfTwo(t, args)
	if holder := ptr.Deref(d.lease(restartLease).HolderIdentity, ""); holder != first.pod.Name {
		t.Fatalf("while %s is down, the turn is held by %q", first.pod.Name, holder)
	}
	// The first stays down until the second has waited longer than jitter can explain.
	waitFor(t, "the second to wait for its turn", func() bool {
		status := second.status()
		return second.hasExited() || status.Restart != nil && status.Time.Sub(status.Restart.Time) > jitter
	})
	first.start().waitForReady()
	back := first.status().Started

	left := second.waitForRestart().EventTime.Time
	t.Logf("the second left %v after the first was started again", left.Sub(back))
	if holder := ptr.Deref(d.lease(restartLease).HolderIdentity, ""); left.Before(back) || holder != second.pod.Name || second.lastDecision().Unpermitted {
		t.Errorf("the second did not wait for the turn, which is held by %q", holder)
	}
	second.waitFor("to free the turn", func() bool { return d.lease(restartLease).HolderIdentity == nil })
	return []*replica{first, second}
}

// A standby that leaks as its leader did is elected when it has little time left itself.
func TestElectionDoesNotHideALeak(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	leader := d.newReplica("leader", "-speedup=50").start().waitForLead()
	// The turn is never free, so the standby also has to leave without it.
	must(t, d.client.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: restartLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("gone"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600))},
	}))
	standby := d.newReplica("standby", "-speedup=50", "-leak=probe", "-budget=fds=900").start()

	// By default a verdict takes 10 minutes after an election, and less than that is left.
	standby.waitFor("to be near its limit", func() bool {
		status := standby.status()
		fds, _ := status.Finding(leakguard.FDs)
		return fds.Verdict == leakguard.Leak && !fds.LimitAt.IsZero() && fds.LimitAt.Sub(status.Time) < 10*time.Minute/50
	})
	leader.terminate()
	standby.waitForLead()

	restart := standby.waitForRestart()
	t.Log("Event:", restart.Message)
	if !containsAll(restart.Message, "without a permit", guiltyLine(t)) {
		t.Error("want the Event to say that it left without its turn, and still to name the line")
	}
	wantNoTimeLeft(t, standby.lastDecision(), restart.EventTime.Time)
	wantRestartInTime(t, leakguard.FDs, standby.lastLife())
	if holder := ptr.Deref(d.lease(restartLease).HolderIdentity, ""); holder != "gone" {
		t.Errorf("another pod's turn is now held by %q", holder)
	}
}
