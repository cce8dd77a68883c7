package leakguard

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/sample"
)

const (
	// minAge is how long the kubelet wants a container to run before it forgets its back-off.
	minAge = 10 * time.Minute
	// foreignShare is how much of the growth a restart may leave behind and still be worth it.
	foreignShare = 0.5
	// leastForeign of the limit is no more than the kernel's figures wobble.
	leastForeign = 0.01
	// nextStartShare of the limit, reached at start-up, leaves the next start little room.
	nextStartShare = 0.8
)

// A RestartError is the cause of a restart. It is what Shutdown receives, and what [Guard.Err] returns.
type RestartError struct {
	// Finding is the leak that called for the restart.
	Finding Finding
}

func (e *RestartError) Error() string { return "leakguard: restarting: " + e.Finding.sentence() }

// The restarter decides whether to restart. Its methods in departure.go carry that out.
type restarter struct {
	opts      *Options
	board     *board
	outlet    *outlet
	source    source
	announcer *announcer
	keeper    *keeper

	news   bell
	permit *contain.Func[struct{}]
	// termination is the termination log, opened early in case the descriptor table is full by then.
	termination *os.File
	// refused holds the refusals that have been reported, each of which is reported once.
	refused map[refusalKey]bool
}

type refusalKey struct {
	resource Resource
	rule     string
}

// A need is a resource that is about to reach its limit.
type need struct {
	snap  *snapshot
	index int
	// rule names the refusal and why explains it. Both are empty if a restart is allowed.
	rule, why string
}

func (n need) state() *state { return &n.snap.states[n.index] }

func newRestarter(opts *Options, b *board, out *outlet, src source, a *announcer, k *keeper) *restarter {
	return &restarter{
		opts: opts, board: b, outlet: out, source: src, announcer: a, keeper: k, news: newBell(), refused: map[refusalKey]bool{},
		permit: contain.NewFunc(func(ctx context.Context) (struct{}, error) { return struct{}{}, opts.Restart.Permit(ctx) }),
	}
}

func (r *restarter) follow(before, now *snapshot) {
	if !r.opts.Restart.enabled() {
		return
	}
	for i := range now.states {
		if r.pressed(now, i) || r.pressed(before, i) {
			r.news.ring()
			return
		}
	}
}

// pressed reports whether a resource calls for a restart, or would if the process were older.
func (r *restarter) pressed(snap *snapshot, i int) bool {
	st := &snap.states[i]
	return st.forecasts() && (st.result.Restart || (st.result.Near && r.young(snap)))
}

func (r *restarter) young(snap *snapshot) bool { return seconds(snap.t) < r.opts.scaled(minAge) }

func (r *restarter) run(ctx context.Context) {
	if !r.opts.Restart.enabled() {
		return
	}
	if r.termination = r.openTermination(ctx); r.termination != nil {
		defer r.termination.Close()
	}
	for await(ctx, r.news, forever) {
		n, ok := r.decide()
		switch {
		case !ok:
		case r.opts.Restart.DryRun:
			if standing := r.board.restart.Load(); standing == nil || standing.State != RestartDryRun {
				r.report(n, slog.LevelWarn, EventRestartDryRun, r.post(n, RestartDryRun, "would restart now: "+r.reason(n)), "")
			}
		case r.depart(ctx, n):
			return
		}
	}
}

// decide returns the most urgent need that a restart may meet. It reports the
// refusals of the others, and withdraws a decision that no longer stands.
func (r *restarter) decide() (urgent need, ok bool) {
	snap := r.board.snapshot.Load()
	var refusals []need
	for i := range snap.states {
		if !r.pressed(snap, i) {
			continue
		}
		n := need{snap: snap, index: i}
		if n.rule, n.why = r.refusal(n); n.rule != "" {
			refusals = append(refusals, n)
		} else if !ok || n.state().result.Deadline < urgent.state().result.Deadline {
			urgent, ok = n, true
		}
	}
	if ok {
		return urgent, true
	}
	standing := r.board.restart.Load()
	if len(refusals) == 0 {
		r.board.restart.Store(nil)
	}
	for _, n := range refusals {
		key := refusalKey{n.state().resource, n.rule}
		if r.refused[key] && standing != nil && standing.State == RestartRefused {
			continue
		}
		standing = r.post(n, RestartRefused, n.why)
		if !r.refused[key] {
			r.refused[key] = true
			level := slog.LevelWarn
			if n.state().verdict != Leak {
				level = slog.LevelInfo // it may be only a start-up peak, of which the spike has warned
			}
			r.report(n, level, EventRestartRefused, standing, "")
		}
	}
	return need{}, false
}

// refusal returns the rule that forbids a restart for n, if any, and a sentence.
func (r *restarter) refusal(n need) (rule, why string) {
	st, snap := n.state(), n.snap
	if strings.HasPrefix(string(st.resource), gaugePrefix) {
		return "gauge", "it is the application's own gauge, which a restart would not reset"
	}
	if r.young(snap) {
		return "young", fmt.Sprintf("the process is younger than %s, so a restart would only begin a crash loop", human.Duration(r.opts.scaled(minAge)))
	}
	switch n.index {
	case sample.Memory, sample.Offheap, sample.Heap:
		growth := snap.states[sample.Memory].reading.Judged - snap.calm.used
		tmpfs, others := snap.parts.Tmpfs-snap.calm.parts.Tmpfs, snap.parts.OtherProcesses-snap.calm.parts.OtherProcesses
		switch {
		case growth <= 0 || tmpfs+others <= max(foreignShare*growth, leastForeign*st.reading.Limit) || n.index == sample.Heap && st.budgeted():
		case tmpfs > others:
			return "tmpfs", fmt.Sprintf("%s of the growth is files in tmpfs, which would outlive a restart", human.Bytes(tmpfs))
		default:
			return "others", fmt.Sprintf("%s of the growth belongs to other processes, which a restart would not free", human.Bytes(others))
		}
	case sample.PIDs:
		if own, ok := r.ownTasks(); ok && own < foreignShare*st.reading.Value {
			return "others", fmt.Sprintf("only %.0f of the %.0f tasks are in this container, so a restart would not free them", own, st.reading.Value)
		}
	}
	if recent := len(r.board.recentRestarts()); recent >= r.opts.Restart.MaxRestarts {
		return "budget", fmt.Sprintf("the budget of %d restarts in %s is spent", r.opts.Restart.MaxRestarts, human.Duration(r.opts.Restart.Window))
	}
	return "", ""
}

// ownTasks counts the threads and children, where the limit covers more than this container.
func (r *restarter) ownTasks() (n float64, ok bool) {
	process, group := r.source.Process(), r.source.Group()
	if process == nil || group == nil {
		return 0, false
	}
	if pids, err := group.PIDs(); err != nil || pids.Leaf || !pids.Limited {
		return 0, false
	}
	children, err := process.Children()
	return float64(r.board.snapshot.Load().runtime.Threads + len(children)), err == nil
}

// reason says why n calls for a restart.
func (r *restarter) reason(n need) string {
	reason := r.board.finding(n.snap, n.index).sentence()
	memory := &n.snap.states[sample.Memory]
	if peak, limit := memory.result.StartPeak, memory.reading.Limit; limit > 0 && peak > nextStartShare*limit {
		reason = fmt.Sprintf("the next start may not fit, as this one peaked at %s of %s; %s", human.Bytes(peak), human.Bytes(limit), reason)
	}
	return reason
}

func (r *restarter) post(n need, state RestartState, reason string) *RestartDecision {
	d := r.decision(n, state, reason)
	r.board.restart.Store(d)
	return d
}

func (r *restarter) decision(n need, state RestartState, reason string) *RestartDecision {
	d := &RestartDecision{State: state, Resource: n.state().resource, Reason: reason, Time: time.Now().Round(0)}
	if state != RestartRefused {
		d.Deadline = n.snap.at(n.state().result.Deadline)
	}
	return d
}

// report emits a decision, after any leak that is still being held back.
func (r *restarter) report(n need, level slog.Level, kind EventKind, d *RestartDecision, dir string) {
	r.announcer.flush()
	message := d.Reason
	switch kind {
	case EventRestartRefused:
		message = fmt.Sprintf("not restarting, although %s is near its limit: %s", d.Resource, d.Reason)
	case EventRestart:
		message = "restarting: " + d.Reason
	}
	r.outlet.emit(level, Event{Kind: kind, Message: message, Finding: r.board.finding(n.snap, n.index), Restart: new(*d), Bundle: dir})
}
