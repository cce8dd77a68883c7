//go:build e2e

package blame

import (
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo/zootest"
	"github.com/leakguard/go-leakguard/leakguard"
)

type leaks = []zootest.Leak

func TestZoo(t *testing.T) {
	t.Parallel()
	zootest.Suite{
		Command: "../../internal/testrig/zoo/cmd/zoo",
		Source:  "../../internal/testrig/zoo/cases",
		Answers: append(leakAnswers(), healthyAnswers()...),
	}.Run(t)
}

func leakAnswers() []zootest.Answer {
	const closeBody = `close.*body`
	roomy := vm.Limits{Memory: 256 << 20}
	return []zootest.Answer{
		{Case: "probe", Also: []string{"stripped", "untraced"}, Leaks: leaks{
			{Resource: leakguard.FDs, What: "PEER", Advice: closeBody, Line: zootest.IfTraced, Within: time.Hour},
			{Resource: leakguard.Goroutines, Advice: closeBody, Line: zootest.IfTraced, Within: time.Hour},
		}},
		{Case: "metric-label", Innocent: "api_requests_total", Leaks: leaks{
			{Resource: leakguard.Heap, What: `drain_duration_seconds.*\bnode\b`, Advice: "label", Line: zootest.Optional, Forecast: true},
		}},
		{Case: "transport", Leaks: leaks{
			{Resource: leakguard.FDs, What: "PEER", Advice: "transport", Line: zootest.IfTraced},
		}},
		{Case: "blocked-send", Also: []string{"untraced"}, Leaks: leaks{
			{Resource: leakguard.Goroutines},
		}},
		{Case: "context", Also: []string{"stripped"}, Leaks: leaks{
			{Resource: leakguard.Heap, Advice: "cancel"},
		}},
		{Case: "map", Also: []string{"holders"}, Leaks: leaks{
			{Resource: leakguard.Heap},
		}},
		{Case: "files", Innocent: "checkpoint", Also: []string{"untraced"}, Leaks: leaks{
			{Resource: leakguard.FDs, What: `segment-.*\.log`, Line: zootest.IfTraced},
		}},
		{Case: "threads", Leaks: leaks{
			{Resource: leakguard.Threads},
		}},
		{Case: "gomemlimit", Flat: []leakguard.Resource{leakguard.Memory}, Leaks: leaks{
			{Resource: leakguard.Heap, Reason: `\bGC|collect`},
		}},
		{
			Case:  "inotify",
			Guest: &vm.Config{Container: roomy},
			Leaks: leaks{{Resource: leakguard.FDs, What: "inotify", Line: zootest.IfTraced}},
		},
		{
			Case: "zombies", Innocent: "render-chart",
			Guest: &vm.Config{Cgroup: vm.V1, Namespace: vm.Bare, Container: roomy, Pod: vm.Limits{PIDs: 500}},
			Leaks: leaks{{
				Resource: leakguard.PIDs, What: "zombie.*notify-hook|notify-hook.*zombie", Advice: "wait",
				Line: zootest.Optional, Forecast: true,
			}},
		},
		{
			Case: "mmap", Guest: &vm.Config{Container: roomy},
			Leaks: leaks{{Resource: leakguard.Offheap, What: "mmap|mapp|outside", Advice: "profile", Line: zootest.Optional}},
		},
		{
			Case: "tmpfs", Guest: &vm.Config{Cgroup: vm.V1, Container: roomy},
			Leaks: leaks{{Resource: leakguard.Offheap, What: "tmpfs", Advice: "restart", Line: zootest.Optional}},
		},
	}
}

func healthyAnswers() []zootest.Answer {
	const length = 80 * time.Minute
	return []zootest.Answer{
		{Case: "page-cache", Length: 45 * time.Minute, Guest: &vm.Config{Container: vm.Limits{Memory: 128 << 20}}},
		{Case: "relist", Length: length},
		{Case: "startup-peak", Length: length},
		{Case: "standby", Length: length},
		{Case: "pool", Length: length},
		{Case: "churn", Length: length},
		{Case: "finalizers", Length: length},
	}
}
