//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/utils/ptr"
)

const project = "testdata/kubebuilder"

// guardedProject builds the project with one more import and one changed line.
var guardedProject = sync.OnceValues(func() (string, error) {
	main, err := filepath.Abs(project + "/cmd/main.go")
	if err != nil {
		return "", err
	}
	source, err := os.ReadFile(main)
	if err != nil {
		return "", err
	}
	guarded := strings.NewReplacer(
		"import (\n", "import (\n\t\"github.com/leakguard/go-leakguard/leakguard/ctrlguard\"\n\t\"github.com/leakguard/go-leakguard/examples/controller/e2e/testdata/flapping\"\n",
		"mgr.Start(ctrl.SetupSignalHandler())", "ctrlguard.Run(ctrl.SetupSignalHandler(), mgr, forTest(ctrlguard.Options{Restart: true}))",
	).Replace(string(source)) + `
func forTest(o ctrlguard.Options) ctrlguard.Options {
	o.Guard.Speedup, o.Guard.Restart.TerminationLog = 100, os.Getenv("TERMINATION_LOG")
	if os.Getenv("FLAPPING") != "" {
		flapping.AddGauges(&o.Guard)
	}
	return o
}
`
	dir := filepath.Dir(binary)
	edited, overlay, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "manager")
	replace, _ := json.Marshal(map[string]any{"Replace": map[string]string{main: edited}})
	for path, text := range map[string][]byte{edited: []byte(guarded), overlay: replace} {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return "", err
		}
	}
	if out, err := exec.Command("go", "build", "-overlay", overlay, "-o", program, "./"+project+"/cmd").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the project: %w\n%s", err, out)
	}
	return program, nil
})

// deployProject applies the project's config/default, after edit has changed a copy of config.
func deployProject(t *testing.T, edit func(config string)) *deployment {
	t.Helper()
	kustomize, err := findTool("kustomize")
	must(t, err)
	d, config := newDeployment(t), t.TempDir()
	d.binary, err = guardedProject()
	must(t, err)
	must(t, os.CopyFS(config, os.DirFS(project+"/config")))
	// The tests share a cluster, so each has names of its own.
	replaceIn(t, config+"/default/kustomization.yaml", "namespace: shop-system\nnamePrefix: shop-", "namespace: "+d.namespace+"\nnamePrefix: "+d.namespace+"-")
	edit(config)

	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), kustomize, "build", config+"/default")
	cmd.Stderr = &stderr
	manifests, err := cmd.Output()
	if err != nil || stderr.Len() > 0 {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	d.apply(manifests)
	d.adopt(d.namespace + "-controller-manager")
	return d
}

func addComponent(t *testing.T, config string) {
	must(t, os.CopyFS(config+"/leakguard", os.DirFS("../../../leakguard/ctrlguard/kustomize")))
	replaceIn(t, config+"/default/kustomization.yaml", "resources:", "components:\n  - ../leakguard\nresources:")
}

func replaceIn(t *testing.T, path, from, to string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	if !strings.Contains(string(text), from) {
		t.Fatalf("%s lacks %q", path, from)
	}
	must(t, os.WriteFile(path, []byte(strings.Replace(string(text), from, to, 1)), 0o600))
}

func (d *deployment) newManager() *replica {
	r := d.newPod("manager")
	r.args = append(r.args, "--health-probe-bind-address="+r.health, "--metrics-bind-address="+r.metrics)
	r.env = append(r.env, "LEAKGUARD_LIMITS=goroutines=1200", "TERMINATION_LOG="+r.path("termination-log"), "TMPDIR="+r.dir)
	return r
}

// waitForGuard waits until the manager is ready, and its metrics show the leak.
func (r *replica) waitForGuard() {
	r.t.Helper()
	r.waitForReady()
	if checks, _ := get(r.health, "/readyz?verbose"); !strings.Contains(string(checks), "[+]leakguard ok") {
		r.t.Errorf("the readiness checks are:\n%s", checks)
	}
	r.waitFor("to export the leak", func() bool {
		text, _ := get(r.metrics, "/metrics")
		return strings.Contains(string(text), `leakguard_verdict{resource="goroutines",verdict="leak"} 1`)
	})
}

func TestAKubebuilderProjectGainsItAll(t *testing.T) {
	t.Parallel()
	d := deployProject(t, func(config string) { addComponent(t, config) })
	pod := d.template.Spec
	if mounts := pod.Containers[0].VolumeMounts; len(mounts) != 1 || mounts[0].MountPath != "/var/run/leakguard" || pod.Volumes[0].EmptyDir == nil {
		t.Fatalf("the pod has the volumes %v, mounted as %v", pod.Volumes, mounts)
	}
	r := d.newManager()
	r.env = append(r.env, "LEAKGUARD_DIR="+r.path("evidence")) // in the place of that mount
	r.start().waitForGuard()
	r.waitForEvent("LeakDetected", "goroutines")
	t.Log("Event:", r.waitForRestart().Message)

	holder := func() string { return ptr.Deref(d.lease("leakguard-restart").HolderIdentity, "") }
	if holder() != r.pod.Name {
		t.Errorf("the turn is held by %q", holder())
	}
	if bundles, _ := filepath.Glob(r.path("evidence/bundle-*")); len(bundles) == 0 {
		t.Error("there is no bundle")
	}
	r.start().waitFor("to free the turn", func() bool { return holder() == "" })
	if log := r.read("log"); strings.Contains(log, `"add":`) || !strings.Contains(log, "reconciled") {
		t.Error("want it to reconcile, and to ask for nothing")
	} else if strings.Contains(log, "internal/notify") {
		t.Error("the log has a stack trace of the guard")
	}
}

// The pod has no variables and no volume either.
func TestWithoutRBAC(t *testing.T) {
	t.Parallel()
	for name, hasOwnRights := range map[string]bool{"for the guard": true, "at all": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := deployProject(t, func(config string) {
				if !hasOwnRights {
					replaceIn(t, config+"/rbac/kustomization.yaml", "  - role.yaml\n", "")
				}
			}).newManager()
			r.mayBeForbidden = true
			r.start().waitForGuard()
			r.waitForGracefulExit()

			log := r.read("log")
			if strings.Contains(log, "reconciled") != hasOwnRights {
				t.Errorf("it reconciled: %t", !hasOwnRights)
			}
			for _, yaml := range []string{"resources: [events]", "resources: [leases], verbs: [create]", "emptyDir", safeToEvict} {
				if n := strings.Count(log, yaml); n != 1 {
					t.Errorf("%d lines give %q, want 1", n, yaml)
				}
			}
			if bundles, _ := filepath.Glob(r.path("leakguard-*/bundle-*")); len(bundles) == 0 {
				t.Error("there is no bundle in the temporary directory")
			}
		})
	}
}
