//go:build e2e && linux

package outside

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/leakguard/go-leakguard/leakguard"
)

// speedup plays the ten minutes in which nothing is a leak in two seconds.
const speedup = "300"

// A watcher is leakguard watch, with its page.
type watcher struct {
	*process
	address string
}

func watch(t *testing.T, args ...string) watcher {
	t.Helper()
	p := start(t, leakguardCommand(t, append([]string{"watch", "--speedup", speedup, "--listen", "127.0.0.1:0"}, args...)...))
	address, _, _ := strings.Cut(p.awaitLog("msg=listening address=", 1), " ")
	p.awaitLog("msg=watching", 1)
	w := watcher{p, address}
	w.await("the page", func() bool { return strings.HasPrefix(w.get("/?format=json"), "{") })
	return w
}

func (w watcher) get(path string) string {
	w.t.Helper()
	response, err := http.Get("http://" + w.address + path)
	check(w.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(w.t, err)
	return string(body)
}

func (w watcher) status() leakguard.Status {
	return decode[leakguard.Status](w.t, w.get("/?format=json"))
}

// awaitCause returns the finding of a resource once it is a leak with a firm suspect, which for the heap is a holder.
func awaitCause(p *process, status func() leakguard.Status, r leakguard.Resource) (f leakguard.Finding) {
	p.t.Helper()
	p.await("the cause of "+string(r), func() bool {
		f, _ = status().Finding(r)
		return f.Verdict == leakguard.Leak && len(f.Suspects) > 0 && !f.Suspects[0].Weak && (r != leakguard.Heap || f.Suspects[0].Holder != nil)
	})
	return f
}

// peer accepts connections, and answers those that ask.
func peer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "answer") }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).String()
}

var leaks = []struct {
	kind           string
	resource       leakguard.Resource
	what, function string
}{
	{"heap", leakguard.Heap, "main.controller.seen holds", "main.(*controller).decode"},
	{"goroutines", leakguard.Goroutines, "blocked on a channel send", "main.sendReply"},
	{"sockets", leakguard.FDs, "TCP sockets to 127.0.0.1:", ""},
	{"files", leakguard.FDs, "open files /etc/passwd", ""},
	{"bodies", leakguard.Goroutines, "http.(*persistConn).readLoop", ""},
	{"threads", leakguard.Threads, "OS threads held by", "main.readForever"},
}

// TestInsideAndOutsideAgree guards one process in both ways at once.
func TestInsideAndOutsideAgree(t *testing.T) {
	program := build{}.compile(t, "guarded", ".", "-tags=inside", "./testdata/app")
	for _, leak := range leaks[:3] {
		t.Run(leak.kind, func(t *testing.T) {
			app, dir := startApp(t, []string{program, leak.kind, secret}, "SPEEDUP="+speedup, "PEER="+peer(t)), t.TempDir()
			w := watch(t, "--dir", dir, app.pid())
			inside := awaitCause(app, func() leakguard.Status { return decode[leakguard.Status](t, app.ask("status")) }, leak.resource).Suspects[0]
			finding := awaitCause(w.process, w.status, leak.resource)
			outside := finding.Suspects[0]
			switch same := inside.Advice == outside.Advice && strings.Contains(outside.What, leak.what) && strings.Contains(inside.What, leak.what); {
			case !same, leak.resource == leakguard.Goroutines && (inside.Function != outside.Function || inside.Line != outside.Line || inside.What != outside.What):
				t.Errorf("inside: %+v\noutside: %+v", inside, outside)
			case leak.resource == leakguard.FDs && !strings.Contains(finding.SearchNote, "cannot be traced from outside"):
				t.Errorf("no reason is given for the missing line: %+v", finding)
			}
			if metrics := w.get("/metrics"); !strings.Contains(metrics, `resource="`+string(leak.resource)+`",verdict="leak"} 1`) {
				t.Errorf("the metrics have no leak:\n%s", metrics)
			}
			w.awaitLog(`msg="evidence written"`, 1)
			if summary := run(t, leakguardCommand(t, "report", dir)); !strings.Contains(summary, ": leak") || strings.Contains(summary+w.log.String(), secret) {
				t.Errorf("the bundle's summary is\n%s", summary)
			}
			if profiles, _ := filepath.Glob(dir + "/bundle-*/*.pprof"); len(profiles) < 2 {
				t.Errorf("the bundle's profiles are %q", profiles)
			}
		})
	}
}

func TestWatchNamesEachLeak(t *testing.T) {
	onlyInFull(t)
	for _, b := range builds() {
		for _, leak := range leaks {
			t.Run(b.String()+"/"+leak.kind, func(t *testing.T) {
				app := startApp(t, b.app(t, leak.kind), "PEER="+peer(t))
				w := watch(t, app.pid())
				s := awaitCause(w.process, w.status, leak.resource).Suspects[0]
				if !strings.Contains(s.What, leak.what) || cmp.Or(s.Function, leak.function) != leak.function || (s.Function == "" && leak.function != "" && s.Holder == nil) {
					t.Errorf("got %+v", s)
				}
			})
		}
		t.Run(b.String()+"/healthy", func(t *testing.T) {
			w := start(t, leakguardCommand(t, "watch", "--speedup", speedup, "--for", "10s", "--json", startApp(t, b.app(t, "healthy")).pid()))
			out, _ := w.finish()
			if f, _ := decode[leakguard.Status](t, out).Finding(leakguard.Heap); f.Value == nil || strings.Contains(w.log.String(), "msg=leak") {
				t.Errorf("%s\n%s", out, &w.log)
			}
		})
	}
}

func TestWatchFollowsTheProgramIntoItsNextLife(t *testing.T) {
	command := build{}.app(t, "healthy")
	first := startApp(t, command)
	startApp(t, append(slices.Clone(command), "another replica"))
	w := watch(t, "--dir", t.TempDir(), "--json", first.pid())
	first.ask("exec")
	w.awaitLog("msg=watching pid="+first.pid(), 2)
	check(t, first.Process.Kill())
	if how := w.awaitLog(`msg="process ended"`, 2); !strings.Contains(how, "signal 9") {
		t.Errorf("it ended so: %s", how)
	}
	second := startApp(t, command)
	w.awaitLog(`msg="last life" pid=`+second.pid(), 1)
	check(t, w.Process.Signal(os.Interrupt))
	out, status := w.finish()
	lives := decode[leakguard.Status](t, out).Lives
	if status != 0 || len(lives) != 2 || lives[0].Ending != leakguard.EndingStopped || lives[1].Ending != leakguard.EndingAbrupt {
		t.Errorf("exit %d, with the lives %+v\n%s", status, lives, &w.log)
	}
	if strings.Contains(w.log.String(), "msg=failure") || second.ask("collect") == "" {
		t.Errorf("the log is\n%s", &w.log)
	}
}

func TestAParentPassesEverythingOn(t *testing.T) {
	const script = `trap 'echo got HUP' HUP; trap 'exit 7' TERM; read line; echo "$line $1 $TOKEN"; echo complaint >&2; while sleep 0.05; do :; done`
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	// Neither a port that is taken nor a directory that cannot be made is a reason to end the program.
	p := start(t, leakguardCommand(t, "watch", "--listen", taken.Addr().String(), "--dir", "/dev/null/evidence", "--", "sh", "-c", script, "sh", "--json"))
	if got := p.ask("hello"); got != "hello --json "+secret {
		t.Errorf("it answered %q", got)
	}
	p.awaitLog("complaint", 1)
	p.awaitLog("msg=failure", 1)
	check(t, p.Process.Signal(syscall.SIGHUP))
	if got := p.line(); got != "got HUP" {
		t.Errorf("after SIGHUP it said %q", got)
	}
	check(t, p.Process.Signal(syscall.SIGTERM))
	if out, status := p.finish(); status != 7 || out != "" {
		t.Errorf("exit %d, and the output %q", status, out)
	}

	for script, want := range map[string]int{"exit 0": 0, "exit 3": 3, "kill -USR1 $$": 128 + int(syscall.SIGUSR1)} {
		if out, status := start(t, leakguardCommand(t, "watch", "--", "sh", "-c", script)).finish(); status != want || out != "" {
			t.Errorf("%s: exit %d, and the output %q", script, status, out)
		}
	}
	timed := start(t, leakguardCommand(t, append([]string{"watch", "--for", "2s", "--"}, build{}.app(t, "healthy")...)...))
	if out, status := timed.finish(); status != 0 || strings.Contains(out, "ready") != strings.Contains(out, "left gracefully") {
		t.Errorf("with --for: exit %d, and the output %q", status, out)
	}
}

func TestAsPID1ItReapsOrphans(t *testing.T) {
	// The orphan's PID can be signalled for as long as it is a zombie.
	const script = `orphan=$(sh -c 'true & echo $!'); while kill -0 $orphan 2>/dev/null; do sleep 0.01; done; echo reaped`
	if out := run(t, asPID1(t, script)); !strings.HasPrefix(out, "reaped\n") {
		t.Errorf("got %q", out)
	}
}

func asPID1(t *testing.T, script string) []string {
	return append([]string{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"}, leakguardCommand(t, "watch", "--for", "3m", "--", "sh", "-c", script)...)
}

func TestAsPID1TheProgramOutlivesItsGuard(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		status int
	}{
		"with a guard":   {`trap 'exit 7' TERM; kill 1; while sleep 0.05; do :; done`, 7},
		"after its loss": {`trap 'exit 8' TERM; read go; echo; kill -KILL $PPID; while kill -0 $PPID 2>/dev/null; do sleep 0.01; done; kill 1; while sleep 0.05; do :; done`, 8},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, asPID1(t, test.script))
			if test.status == 8 {
				p.awaitLog("msg=watching", 1)
				p.ask("")
			}
			if _, status := p.finish(); status != test.status || strings.Contains(p.log.String(), "without a guard") != (status == 8) {
				t.Errorf("exit %d\n%s", status, &p.log)
			}
		})
	}
}
