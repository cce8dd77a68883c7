//go:build e2e

package e2e

import (
	"regexp"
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

func TestAResourceThatFlapsHasOneEvent(t *testing.T) {
	t.Parallel()
	r := deployProject(t, func(config string) { addComponent(t, config) }).newManager()
	r.env = append(r.env, "LEAKGUARD_LIMITS=goroutines=1M", "FLAPPING=1")
	r.start().waitFor("to flap, and then to find forty resources tight", func() bool {
		return len(regexp.MustCompile(`app:shard\d+ is tight`).FindAllString(r.read("log"), -1)) == 40
	})
	r.terminate() // which sends the Events that are on their way
	log := r.read("log")
	for _, flap := range []struct{ resource, verdict, reason string }{{"app:pool", "tight", "LimitTooTight"}, {"app:queue", "spike", "UsageSpike"}} {
		events := slices.DeleteFunc(r.events(flap.reason), func(e corev1.Event) bool { return !strings.HasPrefix(e.Message, flap.resource) })
		if times := strings.Count(log, flap.resource+" is "+flap.verdict); times < 2 || len(events) != 1 {
			t.Errorf("%s was %s %d times, and has %d Events; want one for several times", flap.resource, flap.verdict, times, len(events))
		}
	}
	// client-go's spam filter allows 25, and one more each five minutes.
	if n := len(r.events("LimitTooTight")) + len(r.events("UsageSpike")) + len(r.events("LeakDetected")); n < 20 || n > 26 {
		t.Errorf("the pod has %d Events, want about 25", n)
	}
}
