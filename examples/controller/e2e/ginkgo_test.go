//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2/types"
)

// The project's suite has a healthy spec and one with a planted map. It starts an API server of its own, as kubebuilder's scaffold does.
func TestLeaktestUnderGinkgoAndEnvtest(t *testing.T) {
	t.Parallel()
	apiServer, err := findTool("kube-apiserver")
	must(t, err)
	etcd, err := findTool("etcd")
	must(t, err)
	suite := filepath.Join(t.TempDir(), "suite")
	// Plain "go test" strips its binary too.
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-ldflags=-s -w", "-o", suite, "./"+project+"/internal/controller").CombinedOutput(); err != nil {
		t.Fatalf("build the suite: %v\n%s", err, out)
	}
	runs := 1
	if full() {
		runs = 10
	}
	for i := range runs {
		t.Run(fmt.Sprint(i+1), func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "report.json")
			cmd := exec.CommandContext(t.Context(), suite, "-ginkgo.json-report="+file, "-ginkgo.no-color")
			cmd.Env = []string{
				"TEST_ASSET_KUBE_APISERVER=" + apiServer, "TEST_ASSET_ETCD=" + etcd, "TMPDIR=" + t.TempDir(),
				"KUBEBUILDER_CONTROLPLANE_START_TIMEOUT=" + patience.String(), "KUBEBUILDER_CONTROLPLANE_STOP_TIMEOUT=" + patience.String(),
			}
			out, _ := cmd.CombinedOutput() // one spec is meant to fail
			specs := readSpecs(t, file)
			healthy, planted := specs["A healthy controller does not leak"], specs["A controller with a planted map does not leak"]
			t.Logf("healthy: %s in %v\nplanted: %s in %v\n%s", healthy.State, healthy.RunTime, planted.State, planted.RunTime, planted.Failure.Message)
			if healthy.State != types.SpecStatePassed {
				t.Errorf("the healthy spec: %s\n%s", healthy.Failure.Message, out[max(0, len(out)-2<<10):])
			}
			// A blank line comes before each suspect.
			if _, suspects, _ := strings.Cut(planted.Failure.Message, "\n\n"); strings.Count(suspects, " holds ") != 1 ||
				!containsAll(suspects, "controller.OrderReconciler.accepted holds", "controller.go:") {
				t.Error("the planted map is not the one suspect, with its line")
			}
		})
	}
}

// readSpecs returns the specs in Ginkgo's report, by their texts.
func readSpecs(t *testing.T, file string) map[string]types.SpecReport {
	text, err := os.ReadFile(file)
	must(t, err)
	var reports []types.Report
	must(t, json.Unmarshal(text, &reports))
	specs := map[string]types.SpecReport{}
	for _, spec := range reports[0].SpecReports {
		specs[spec.FullText()] = spec
	}
	return specs
}
