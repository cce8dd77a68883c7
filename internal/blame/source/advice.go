package source

import (
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	adviseBody           = "close the response body, on every path: defer resp.Body.Close()"
	adviseTransport      = "idle connections pile up: reuse one http.Transport instead of making one for each call, or call CloseIdleConnections"
	adviseHungRequest    = "requests wait for an answer that does not come: set the client's Timeout, or give each request's context a deadline"
	adviseHungRPC        = "gRPC calls wait for an answer that does not come: give each call's context a deadline"
	adviseHungChild      = "the children are waited for but do not finish: use exec.CommandContext with a timeout, and set WaitDelay"
	adviseInformers      = "informers are started and not stopped: close each one's stop channel or cancel its context"
	adviseContext        = "cancel the context when its work is done: defer cancel()"
	adviseTimer          = "a timer keeps its function until it fires: stop it when it is no longer needed"
	adviseWatcher        = "close the inotify watcher on every path, the error paths too"
	adviseZombies        = "call Wait for every child that is started, or use Run"
	adviseLiveChildren   = "stop each child when its work is done, and Wait for it"
	adviseLockedThreads  = "a goroutine that calls runtime.LockOSThread keeps its thread while it is blocked: let these goroutines end"
	adviseBlockedThreads = "each goroutine that is blocked in a system call or in C holds a thread: bound these calls or give them a timeout"
	adviseOtherThreads   = "no goroutines grow with them: look for C code that starts threads, or bursts of blocking system calls"
	adviseKernel         = "no Go profile shows the kernel's memory: look for sockets, files or processes that pile up"
	adviseTmpfs          = "remove the files or keep them on disk; tmpfs outlives the process, so a restart will not help"
	adviseOtherProcesses = "another process in this container holds the memory, so look there"
	adviseMappings       = "unmap or free it; no Go profile will show this memory"
	adviseSeries         = "a label has unbounded values (label cardinality): drop the label"
	adviseRecursion      = "if it calls itself to repeat, make that a loop"
	advisePool           = "connections are taken from a pool and not given back: close the rows, end the transaction or release the connection, on every path"
	adviseAllocation     = "this is where the memory was made, not what holds it: look for what still refers to it"
	adviseWatch          = "stop the watch when it is no longer read: defer w.Stop()"
	adviseStuckCall      = "the call does not return, and no context can interrupt it: look at what it waits for, such as a mount or a device, and start no other while one is under way"
	adviseForeign        = "free what the C library returns, on every path; no Go profile will show this memory"
)

// A pattern is a known leak, told by a part of a function's name.
type pattern struct{ function, advice string }

// libraryPatterns are tried in order, so one that contains another comes first:
// an informer has a watch, and a watch has a response body.
func libraryPatterns() []pattern {
	return []pattern{
		{"k8s.io/client-go/tools/cache.(*Reflector).", adviseInformers},
		{"k8s.io/client-go/tools/cache.(*processorListener).", "event handlers are added to an informer and not removed: add each once, or call RemoveEventHandler"},
		{"k8s.io/client-go/tools/record.", "call Shutdown on the event broadcaster, or share one"},
		{"k8s.io/apimachinery/pkg/watch.(*Broadcaster).loop", "call Shutdown on the broadcaster, or share one"},
		{"k8s.io/apimachinery/pkg/watch.(*StreamWatcher).", adviseWatch},
		{"k8s.io/apimachinery/pkg/watch.(*filteredWatch).", adviseWatch},
		{"k8s.io/client-go/tools/watch.", adviseWatch},
		{"k8s.io/client-go/util/workqueue.", "call ShutDown on the work queue when it is no longer used"},
		{"/priorityqueue.", "call ShutDown on the work queue when it is no longer used"},
		{"google.golang.org/grpc.newClientStream", "cancel the gRPC stream's context, or read the stream to its end"},
		{"google.golang.org/grpc", "reuse one gRPC connection, or Close each one"},
		{"fsnotify.", adviseWatcher},
		{"database/sql.(*DB).connectionOpener", "open one sql.DB and share it, or Close each one"},
		{"database/sql.(*Rows)", "close the rows: defer rows.Close()"},
		{"database/sql.(*Tx)", "commit or roll back every transaction"},
		{"context.(*cancelCtx).propagateCancel", adviseContext},
		{"os/signal.NotifyContext", adviseContext},
		{"os/exec.", adviseZombies},
	}
}

// A hang is a call that does not return. The goroutines that a library runs for
// it look like those of something that was never closed.
type hang struct {
	calls, helpers []string
	advice         string
}

func hungChild() hang {
	return hang{[]string{"os/exec.(*Cmd).Wait"}, []string{"os/exec."}, adviseHungChild}
}

func hangs() []hang {
	return []hang{
		{[]string{"grpc.(*ClientConn).Invoke"}, []string{"google.golang.org/grpc"}, adviseHungRPC},
		hungChild(),
		{
			[]string{"net/http.(*Transport).roundTrip", "ClientConn).RoundTrip", "ClientConn).roundTrip"},
			[]string{"(*persistConn).", "(*Transport).dial", "ClientConn).readLoop", "clientStream)."},
			adviseHungRequest,
		},
	}
}

// holds reports whether the user's goroutines in callers are stuck in the call,
// in numbers that explain s. One that was caught at work is not stuck.
func (h hang) holds(callers, s *Candidate) bool {
	const fairPart = 0.2
	return slices.ContainsFunc(callers.goroutines, func(p goroutineGroup) bool {
		return p.group.Owner == code.User && (p.Steady || !s.Steady) && p.Amount >= max(countGrain, fairPart*s.goroutines[0].Amount) &&
			slices.ContainsFunc(h.calls, func(call string) bool { return callsInside(p.group, call) })
	})
}

// explains reports whether s is of goroutines that are stuck in the call, or of
// their helpers, which have no line to join them by until a trace gives one.
func (h hang) explains(s *Candidate, all []Candidate) bool {
	helps := func(g *code.Stack) bool {
		return g.Owner != code.User && !serves(g) && slices.ContainsFunc(h.helpers, g.Calls)
	}
	helpers := !s.traced() && s.runs(helps) && !s.runs(holdsHTTP1Body)
	return h.holds(s, s) || (helpers && slices.ContainsFunc(all, func(callers Candidate) bool { return h.holds(&callers, s) }))
}

// awaited reports whether s, a candidate of children or their descriptors, goes with
// goroutines that are stuck waiting for them.
func awaited(s *Candidate, leaked []Candidate) bool {
	return slices.ContainsFunc(leaked, func(l Candidate) bool {
		return hungChild().explains(&l, leaked) && (s.Site() == l.Site() || s.Function == "") && l.similarityTo(s.Rate) >= sameRate/2
	})
}

func goroutineAdvice(s *Candidate, all []Candidate) string {
	for _, h := range hangs() {
		if h.explains(s, all) {
			return h.advice
		}
	}
	calls := func(part string) bool { return s.runs(func(g *code.Stack) bool { return g.Calls(part) }) }
	if advice := libraryAdvice(s); advice != "" {
		return advice
	}
	switch {
	case s.runs(holdsBody):
		return responseAdvice(s, all)
	case calls("(*persistConn).readLoop"), calls("ClientConn).readLoop"):
		return adviseTransport
	case !s.runs(func(g *code.Stack) bool { return g.Owner == code.User }) && s.runs(awaitsRequest):
		return "clients keep their connections open and send nothing: set the server's IdleTimeout and ReadTimeout"
	}
	if wait := waitOf(s.goroutines[0].group); wait != nil {
		return wait.advice
	}
	return ""
}

func libraryAdvice(s *Candidate) string {
	for _, p := range libraryPatterns() {
		// A library that merely called the user's function is not what leaks.
		if s.runs(func(g *code.Stack) bool { return callsInside(g, p.function) && !serves(g) }) {
			return p.advice
		}
	}
	return ""
}

// responseAdvice is for responses that stay open. Only a caller that was given the body can close it.
func responseAdvice(s *Candidate, all []Candidate) string {
	through := func(part string) bool {
		return slices.ContainsFunc(s.Stack, func(f model.Frame) bool { return strings.Contains(f.Function, part) })
	}
	switch {
	case through("client-go/tools/cache.(*Reflector)."):
		return adviseInformers
	case through("client-go/rest.(*Request).Watch"), through("client-go/rest.(*Request).watch"):
		return adviseWatch
	case through("client-go/rest.(*Request).Stream"):
		return "close the stream when it is no longer read: defer stream.Close()"
	case through("client-go/rest."):
		return adviseHungRequest // it reads and closes any other body itself
	case s.traced():
		return adviseBody
	}
	// With no line to tell, watches that pile up at the same pace are what these responses are for.
	for i := range all {
		if other := &all[i]; other.similarityTo(s.goroutines[0].Rate) >= sameRate && other.runs(func(g *code.Stack) bool { return g.Calls("watch.(*StreamWatcher).") }) {
			return libraryAdvice(other)
		}
	}
	if s.runs(holdsHTTP1Body) {
		return adviseBody
	}
	return "HTTP/2 streams stay open: close each response body, and stop each watch or stream that a client returns"
}

func callsInside(g *code.Stack, part string) bool {
	frames := g.Frames
	if g.Owner == code.User {
		frames = g.Inner()
	}
	return slices.ContainsFunc(frames, func(f model.Frame) bool { return strings.Contains(f.Function, part) })
}

// holdsBody reports whether a goroutine waits for a response body to be closed.
// An idle connection's goroutine waits on the network instead.
func holdsBody(g *code.Stack) bool {
	return holdsHTTP1Body(g) || strings.HasSuffix(g.Rest.Function, "clientStream).writeRequest")
}

// holdsHTTP1Body is the certain case: HTTP/2 waits for an answer at the same place.
func holdsHTTP1Body(g *code.Stack) bool { return g.Rest.Function == "net/http.(*persistConn).readLoop" }

// A wait is a way of being blocked.
type wait struct{ function, state, advice string }

func waitOf(g *code.Stack) *wait {
	const stop = "these goroutines do not return: look at what should end them, such as a context's cancel or a channel's close"
	for _, w := range []wait{
		{"runtime.chansend", "blocked on a channel send", "nobody receives what they send: look at the receiver; if it may leave first, give the channel a buffer, or select on ctx.Done()"},
		{"runtime.chanrecv", "blocked on a channel receive", stop},
		{"runtime.selectgo", "blocked in a select", stop},
		{"runtime.block", "blocked for ever", "an empty select never returns: wait for a context instead"},
		{"sync.(*WaitGroup).Wait", "waiting for a WaitGroup", "what they wait for has not finished: look at the goroutines that they started"},
		{"sync.(*Cond).Wait", "waiting on a sync.Cond", "nothing wakes them: look at what should call Signal or Broadcast"},
		{"Mutex).", "waiting for a lock", "the lock is not released: look for a holder that is blocked, and for a path that returns without Unlock"},
		{"time.Sleep", "sleeping", stop},
		{"internal/poll.(*pollDesc).wait", "waiting for input or output", "the other end does not answer or close: look at what should close this end, or set a deadline"},
	} {
		if g.Calls(w.function) {
			return &w
		}
	}
	switch {
	case !inSystemCall(g):
		return nil
	case g.Calls("runtime.cgocall"):
		return &wait{state: "blocked in C", advice: adviseStuckCall}
	}
	return &wait{state: "blocked in a system call", advice: adviseStuckCall}
}

// stateOf says how a goroutine is blocked.
func stateOf(g *code.Stack) string {
	if wait := waitOf(g); wait != nil {
		return wait.state
	}
	return "blocked"
}

// awaitsRequest reports whether a server's goroutine waits for its client, with no handler running.
func awaitsRequest(g *code.Stack) bool {
	return serves(g) && usesNetwork(g) && !g.Calls("ServeHTTP") && !g.Calls("backgroundRead")
}

// serves reports whether a goroutine is one that a known server starts for an
// inbound connection. A trace finds those of other servers.
func serves(g *code.Stack) bool {
	return slices.ContainsFunc([]string{
		"net/http.(*conn).serve", "net/http.(*connReader)", "serverConn).", "grpc.(*Server).", "transport.(*http2Server)", "transport.NewServerTransport",
	}, func(part string) bool { return strings.Contains(g.Entry, part) })
}

func usesNetwork(g *code.Stack) bool {
	return g.Calls("net.(*netFD).") || g.Calls("net.(*rawConn).") || g.Calls("net/http.(*persistConn)")
}

// keepsPooledConnection reports whether a goroutine watches open rows or an open transaction.
func keepsPooledConnection(g *code.Stack) bool {
	return g.Calls("database/sql.(*Rows).awaitDone") || g.Calls("database/sql.(*Tx).awaitDone")
}

func inSystemCall(g *code.Stack) bool {
	return len(g.Frames) > 0 && (g.Frames[0].Function == "runtime.cgocall" || strings.Contains(g.Frames[0].Function, "Syscall"))
}

func makesSeries(s *code.Stack) bool {
	return slices.ContainsFunc([]string{
		"prometheus.(*MetricVec)", "prometheus.(*metricMap)", "otel/sdk/metric.(*int64Inst)", "otel/sdk/metric.(*float64Inst)",
		"VictoriaMetrics/metrics.", "expvar.(*Map)",
	}, s.Calls)
}

// gathersSeries reports whether a library allocates to export series, and not the user's collector that it calls.
func gathersSeries(s *code.Stack) bool {
	return callsInside(s, "otel/sdk/metric.(*pipeline).produce") || callsInside(s, "prometheus.(*Registry).Gather")
}

func seriesAdvice(s *code.Stack) string { return adviseSeries + deleteSeriesAdvice(s.Frames) }

// deleteSeriesAdvice ends advice with a way to delete series, if they are made by the library that has one.
func deleteSeriesAdvice(stack []model.Frame) string {
	if slices.ContainsFunc(stack, func(f model.Frame) bool { return strings.Contains(f.Function, "prometheus.(*MetricVec)") }) {
		return ", or delete an object's series when it goes away (DeletePartialMatch)"
	}
	return ""
}

func derivesContext(s *code.Stack) bool {
	return slices.ContainsFunc([]string{"context.WithCancel", "context.WithDeadline", "context.(*cancelCtx)", "context.AfterFunc"},
		func(function string) bool { return callsInside(s, function) })
}

func heapAdvice(s *code.Stack) string {
	switch {
	case makesSeries(s):
		return seriesAdvice(s)
	case derivesContext(s):
		return adviseContext
	case callsInside(s, "time.AfterFunc"): // other timers are collected once nothing refers to them
		return adviseTimer
	}
	return adviseAllocation
}

func descriptorAdvice(d procstat.Descriptor) string {
	switch d.Kind {
	case procstat.KindFile:
		return "close each file when done with it: defer f.Close()"
	case procstat.KindInotify:
		return adviseWatcher
	case procstat.KindPidfd:
		return adviseZombies
	case procstat.KindPipe:
		return "close both ends of each pipe, and Wait for every child"
	case procstat.KindSocket:
		if d.Socket.Direction == procstat.Listening {
			return "close each listener when done with it"
		}
		return "close each connection when done with it, on the error paths too"
	default:
		return "close each one when done with it"
	}
}
