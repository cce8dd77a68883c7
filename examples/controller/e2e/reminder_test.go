//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The project logs through zap as kubebuilder sets it up.
func TestALeakThatStandsStaysVisible(t *testing.T) {
	t.Parallel()
	for name, mayPatch := range map[string]bool{"as one Event": true, "without the right to patch": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := deployProject(t, func(config string) {
				if addComponent(t, config); !mayPatch {
					replaceIn(t, config+"/leakguard/rbac.yaml", "[create, patch]", "[create]")
				}
			}).newManager()
			r.env = append(r.env, "LEAKGUARD_LIMITS=goroutines=1M") // so that no restart ends the test
			first := r.start().waitForEvent("LeakDetected", "goroutines")

			var events []corev1.Event
			var renewed corev1.Event
			r.waitFor("to renew its Event", func() bool {
				events = slices.DeleteFunc(r.events("LeakDetected"), func(e corev1.Event) bool { return !strings.HasPrefix(e.Message, "goroutines") })
				i := slices.IndexFunc(events, func(e corev1.Event) bool { return e.Series != nil })
				if i >= 0 {
					renewed = events[i]
				}
				return i >= 0
			})
			t.Log("Event:", renewed.Message)
			if (len(events) == 1) != mayPatch || !renewed.EventTime.Equal(&first.EventTime) || !renewed.Series.LastObservedTime.After(first.EventTime.Time) ||
				!strings.Contains(renewed.Message, "main.leak") {
				t.Errorf("the Events are %+v", events)
			}
			r.waitFor("to log a reminder", func() bool {
				return slices.ContainsFunc(strings.Split(r.read("log"), "\n"), func(line string) bool { return containsAll(line, "WARN", "reminder: leak", "main.leak") })
			})
			if strings.Contains(r.read("log"), "internal/notify") {
				t.Error("the log has a stack trace of the guard")
			}
		})
	}
}
