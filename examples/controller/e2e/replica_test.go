//go:build e2e

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A replica is a pod of the deployment, whose container is a local process.
type replica struct {
	*deployment
	pod       corev1.Pod
	dir       string // outlives the process, as the pod's volumes do
	args, env []string

	health, metrics, report string // addresses

	// mayBeForbidden is set if the pod lacks rights on purpose.
	mayBeForbidden bool

	cmd    *exec.Cmd
	exited chan struct{}
}

// newReplica makes a pod of the example. Its arguments are the template's, and then those given.
func (d *deployment) newReplica(name string, args ...string) *replica {
	d.t.Helper()
	r := d.newPod(name)
	r.args = slices.Concat(r.args, []string{
		"-dir=" + r.path("evidence"), "-termination-log=" + r.path("termination-log"),
		"-health-address=" + r.health, "-metrics-address=" + r.metrics, "-report-address=" + r.report,
	}, args)
	return r
}

// newPod makes a pod with the template's arguments and environment.
func (d *deployment) newPod(name string) *replica {
	d.t.Helper()
	r := &replica{deployment: d, dir: d.t.TempDir(), health: newAddress(d.t), metrics: newAddress(d.t), report: newAddress(d.t)}
	r.pod.Name, r.pod.Labels, r.pod.Spec = name, d.template.Labels, *d.template.Spec.DeepCopy()
	must(d.t, d.client.Create(d.t.Context(), &r.pod))

	container := r.pod.Spec.Containers[0]
	r.args = container.Args
	fields := map[string]string{"metadata.name": name, "metadata.namespace": d.namespace, "metadata.uid": string(r.pod.UID)}
	r.env = []string{"KUBECONFIG=" + d.kubeconfig}
	var references []string
	for _, v := range container.Env {
		if v.Value = strings.NewReplacer(references...).Replace(v.Value); v.ValueFrom != nil {
			v.Value = fields[v.ValueFrom.FieldRef.FieldPath]
		}
		r.env, references = append(r.env, v.Name+"="+v.Value), append(references, "$("+v.Name+")", v.Value)
	}
	d.t.Cleanup(r.cleanUp)
	return r
}

var showLogs = flag.Bool("logs", false, "with -v, show the replicas' logs even if a test passes")

var addresses atomic.Uint32

// newAddress returns a free port on a loopback address that nothing else uses,
// so that it stays free while a replica is down.
func newAddress(t *testing.T) string {
	n := addresses.Add(1)
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+os.Getpid()%250, n/250, 1+n%250))
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (r *replica) path(name string) string { return filepath.Join(r.dir, name) }

func (r *replica) read(name string) string {
	r.t.Helper()
	text, err := os.ReadFile(r.path(name))
	must(r.t, err)
	return string(text)
}

// start starts the container, for the first time or again.
func (r *replica) start() *replica {
	r.t.Helper()
	must(r.t, os.WriteFile(r.path("termination-log"), nil, 0o600))
	log, err := os.OpenFile(r.path("log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(r.t, err)
	defer log.Close()

	cmd, exited := exec.Command(r.binary, r.args...), make(chan struct{})
	cmd.Env, cmd.Stdout, cmd.Stderr = r.env, log, log
	must(r.t, cmd.Start())
	r.cmd, r.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the status is read from ProcessState
		close(exited)
	}()
	return r
}

func (r *replica) hasExited() bool {
	select {
	case <-r.exited:
		return true
	default:
		return false
	}
}

// waitForExit returns the exit status.
func (r *replica) waitForExit() int {
	r.t.Helper()
	select {
	case <-r.exited:
	case <-time.After(patience):
		r.t.Fatalf("waited %v for %s to exit", patience, r.pod.Name)
	}
	return r.cmd.ProcessState.ExitCode()
}

// terminate does what the kubelet does when the pod is deleted.
func (r *replica) terminate() {
	r.t.Helper()
	must(r.t, r.cmd.Process.Signal(syscall.SIGTERM))
	if status := r.waitForExit(); status != 0 {
		r.t.Errorf("%s exited with status %d on SIGTERM, want 0", r.pod.Name, status)
	}
}

// summary returns the guard's summary, from the latest bundle if the process has ended.
func (r *replica) summary() (text []byte) {
	if !r.hasExited() {
		text, _ = get(r.report, "/?format=markdown")
	} else if paths, _ := filepath.Glob(r.path("evidence/bundle-*/summary.md")); len(paths) > 0 {
		text, _ = os.ReadFile(paths[len(paths)-1])
	}
	return text
}

func (r *replica) cleanUp() {
	if r.cmd == nil {
		return
	}
	if r.t.Failed() || *showLogs {
		r.t.Logf("summary of %s:\n%s", r.pod.Name, r.summary())
	}
	_ = r.cmd.Process.Kill() // it may have exited
	<-r.exited
	log := r.read("log")
	for _, complaint := range []string{"forbidden", "would violate PodSecurity", "running without"} {
		if strings.Contains(log, complaint) && !r.mayBeForbidden {
			r.t.Errorf("the log of %s has %q", r.pod.Name, complaint)
		}
	}
	if r.t.Failed() || *showLogs {
		r.t.Logf("log of %s:\n%s", r.pod.Name, log)
	}
}

// waitFor fails at once if the replica exits meanwhile.
func (r *replica) waitFor(what string, done func() bool) {
	r.t.Helper()
	waitFor(r.t, r.pod.Name+" "+what, func() bool {
		if r.hasExited() {
			r.t.Fatalf("waiting for %s %s: it ended with %v", r.pod.Name, what, r.cmd.ProcessState)
		}
		return done()
	})
}

func get(address, path string) ([]byte, error) {
	resp, err := (&http.Client{Timeout: patience}).Get("http://" + address + path)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", path, resp.Status, body)
	}
	return body, err
}

// waitForReady waits until both of the manifest's probes pass.
func (r *replica) waitForReady() *replica {
	r.t.Helper()
	container := r.pod.Spec.Containers[0]
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		r.waitFor("to pass "+probe.HTTPGet.Path, func() bool {
			_, err := get(r.health, probe.HTTPGet.Path)
			return err == nil
		})
	}
	return r
}

func (r *replica) waitForLead() *replica {
	r.t.Helper()
	r.waitFor("to lead", func() bool {
		text, _ := get(r.metrics, "/metrics")
		return strings.Contains(string(text), `leader_election_master_status{name="`+leaderLease+`"} 1`)
	})
	return r
}

// status returns the guard's status, which is empty while the replica does not serve it.
func (r *replica) status() (status leakguard.Status) {
	r.t.Helper()
	if text, err := get(r.report, "/?format=json"); err == nil {
		must(r.t, json.Unmarshal(text, &status))
	}
	return status
}

// waitForLeak returns the first finding seen that calls the resource a leak.
func (r *replica) waitForLeak(resource leakguard.Resource) (finding leakguard.Finding) {
	r.t.Helper()
	r.waitFor(fmt.Sprintf("to call %s a leak", resource), func() bool {
		finding, _ = r.status().Finding(resource)
		return finding.Verdict == leakguard.Leak
	})
	return finding
}

// waitForSuspect returns the resource's first suspect whose name has all these words.
func (r *replica) waitForSuspect(resource leakguard.Resource, words ...string) (suspect leakguard.Suspect) {
	r.t.Helper()
	r.waitFor(fmt.Sprintf("to suspect %q of the growth in %s", words, resource), func() bool {
		finding, _ := r.status().Finding(resource)
		for _, suspect = range finding.Suspects {
			if containsAll(suspect.What, words...) {
				return true
			}
		}
		return false
	})
	return suspect
}

// events returns the pod's Events with this reason, found as kubectl describe finds them.
func (r *replica) events(reason string) []corev1.Event {
	r.t.Helper()
	var events corev1.EventList
	must(r.t, r.client.List(r.t.Context(), &events, client.MatchingFields{
		"involvedObject.name": r.pod.Name, "involvedObject.uid": string(r.pod.UID), "reason": reason,
	}))
	return events.Items
}

// watchEvents returns a function that gives Events as they were created, before a reminder replaced their messages.
func (r *replica) watchEvents() (asCreated func([]corev1.Event) []corev1.Event) {
	r.t.Helper()
	watcher, err := admin.Watch(r.t.Context(), &corev1.EventList{}, client.InNamespace(r.namespace))
	must(r.t, err)
	var created sync.Map
	go func() {
		for change := range watcher.ResultChan() {
			if e, ok := change.Object.(*corev1.Event); ok {
				created.LoadOrStore(e.UID, *e)
			}
		}
	}()
	return func(events []corev1.Event) (first []corev1.Event) {
		defer watcher.Stop()
		for _, e := range events {
			waitFor(r.t, "the watch to deliver "+e.Name, func() bool {
				stored, ok := created.Load(e.UID)
				if ok {
					first = append(first, stored.(corev1.Event))
				}
				return ok
			})
		}
		return first
	}
}

// waitForEvent returns the earliest Event with this reason whose message has all these words.
func (r *replica) waitForEvent(reason string, words ...string) (event corev1.Event) {
	r.t.Helper()
	r.waitFor(fmt.Sprintf("to have a %s Event with %q", reason, words), func() bool {
		for _, event = range r.events(reason) {
			if containsAll(event.Message, words...) {
				return true
			}
		}
		return false
	})
	return event
}

// waitForGracefulExit waits for the guard to end the process, and checks that it left as it should.
func (r *replica) waitForGracefulExit() {
	r.t.Helper()
	if status := r.waitForExit(); status != 1 {
		r.t.Errorf("%s exited with status %d, want 1", r.pod.Name, status)
	}
	if !containsAll(r.read("log"), "Wait completed, proceeding to shutdown the manager", "leakguard: restart") {
		r.t.Errorf("%s did not stop its manager and return from run", r.pod.Name)
	}
	if message := r.read("termination-log"); !strings.Contains(message, "leak") {
		r.t.Errorf("the termination message of %s is %q, want the leak", r.pod.Name, message)
	}
}

// waitForRestart waits for a graceful exit, and returns the restart's Event.
func (r *replica) waitForRestart() corev1.Event {
	r.t.Helper()
	r.waitForGracefulExit()
	// No waiting here: the process is gone, so the Event is stored or lost.
	events := r.events("LeakRestart")
	if len(events) != 1 {
		r.t.Fatalf("%s has %d LeakRestart Events, want 1", r.pod.Name, len(events))
	}
	return events[0]
}

// lastLife starts the container again, and returns what it finds of the life before.
func (r *replica) lastLife() leakguard.Life {
	r.t.Helper()
	if r.hasExited() {
		r.start()
	}
	var lives []leakguard.Life
	r.waitFor("to read its earlier life", func() bool {
		lives = r.status().Lives
		return len(lives) > 0
	})
	return lives[len(lives)-1]
}

func containsAll(s string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(s, word) })
}
