//go:build e2e

package report

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

const recordings = "../../cmd/leakguard/testdata/"

// climbFrom is a series that rises by 1 each minute, and is gone after 12 hours.
func climbFrom(base int) func(minute int) int {
	return func(minute int) int {
		if minute >= 720 {
			return 0
		}
		return base + minute
	}
}

func TestRecordings(t *testing.T) {
	b := useBrowser(t)
	open := func(t *testing.T, args ...string) {
		b.open(t, pageOf(t, append([]string{"analyze", "--limit", "1Gi"}, args...)...))
	}

	t.Run("just-killed", func(t *testing.T) {
		open(t, recordings+"just-killed.csv")
		inspect(t, b, "widget-v2 died at its limit 15m ago, still rising", "Time left", "What to do")
		wantDrawn(t, b, "#finding-1 .mean", "#finding-1 .mark", "#finding-1 .limit")
	})

	t.Run("sixty-pods", func(t *testing.T) {
		open(t, recordings+"sixty-pods.csv")
		inspect(t, b, "leaking", "died", "Time left", "cx8vh", "What to do")
		wantText(t, b, ".rows > .verdicts", "cx8vh", "vv6b6", "nq2h5", "rclps", "died at its limit 15m ago", "gktwq", "mzj7d", "last seen 30h ago")
		wantNoText(t, b, ".rows > .verdicts > li:last-child", "away")
		wantNoText(t, b, "#history > .cards > :last-child", "Time left", "Now")
		wantText(t, b, "#history > .cards > :last-child", "mzj7d")
		wantText(t, b, "#lives h3", "rclps", "gktwq", "cx8vh")
	})

	t.Run("two-lives", func(t *testing.T) {
		open(t, "../../cmd/leakguard/internal/series/testdata/two-lives.csv")
		inspect(t, b, "memory is leaking", "About 12h", "What to do")
		wantDrawn(t, b, ".chart .mark")
		wantText(t, b, ".chart", "restart")
		wantText(t, b, "#lives h3", "memory: Died at its limit after 1d8h")
	})

	t.Run("by-version", func(t *testing.T) {
		csv := bytes.NewBufferString("time,pod,version,memory_bytes\n")
		for i := range 600 {
			for pod := range 4 {
				fmt.Fprintf(csv, "%d,widget-%d,v%d,%d\n", 1772366400+60*i, pod, 1+pod/2, (200+pod/2*i+i*i%7)<<20)
			}
		}
		open(t, "--by", "version", write(t, "rollout.csv", csv.Bytes()))
		inspect(t, b, "widget-2 and widget-3 are leaking")
		wantText(t, b, "#groups", "version", "v1 memory 0 of 2", "v2 memory 2 of 2", "60 MiB an hour")
		wantText(t, b, "title", "rollout.csv")
		wantText(t, b, ".brand", "rollout.csv")
	})

	// The widget's memory is in MiB, and it has no sample where that is 0.
	for name, c := range map[string]struct {
		widget func(minute int) int
		want   []string
	}{
		"fell":            {func(i int) int { return 100 + 180*(i%6) }, []string{"widget fell from its limit", "OOMKilled"}},
		"died-and-gone":   {climbFrom(300), []string{"widget died at its limit", "not been seen since", "Roll back"}},
		"leaked-and-gone": {climbFrom(100), []string{"widget was leaking, and was last seen 1h ago", "No countdown"}},
	} {
		t.Run(name, func(t *testing.T) {
			csv := bytes.NewBufferString("time,pod,memory_bytes\n")
			for i := range 780 {
				fmt.Fprintf(csv, "%d,flat,%d\n", 1772366400+60*i, (200+i*i%7)<<20)
				if v := c.widget(i); v > 0 {
					fmt.Fprintf(csv, "%d,widget,%d\n", 1772366400+60*i, v<<20)
				}
			}
			open(t, write(t, "pods.csv", csv.Bytes()))
			inspect(t, b, c.want...)
		})
	}

	// Beside a leak with a day left, another series has much less.
	for name, c := range map[string]struct {
		other func(step int) int
		want  []string
	}{
		"nearer-limit": {func(i int) int { return 300 + 110*max(0, i-570) }, []string{"slow is leaking, and other may soon", "until other reaches its limit", "Raise the limit"}},
		"dying-often":  {func(i int) int { return 200 + 45*(i%19) }, []string{"slow is leaking, and other died", "About 1h5m for other", "Roll back"}},
	} {
		t.Run(name, func(t *testing.T) {
			csv := bytes.NewBufferString("time,slow,other\n")
			for i := range 576 {
				fmt.Fprintf(csv, "%d,%d,%d\n", 1772366400+300*i, (200+i*9/10+i*i%3)<<20, (c.other(i)+i*i%3)<<20)
			}
			open(t, "--resource", "memory", write(t, "pods.csv", csv.Bytes()))
			inspect(t, b, c.want...)
			wantText(t, b, ".rows > .verdicts > li > .name", "other", "slow")
		})
	}

	for metric, named := range map[string]string{"go_goroutines": "(goroutines)", "container_sockets": "(container_sockets)"} {
		t.Run(metric, func(t *testing.T) {
			const pod = "shop-checkout-controller-manager-7d9c5b6f4-x2x8k"
			csv := bytes.NewBufferString("time,pod," + metric + "\n")
			for i := range 600 {
				fmt.Fprintf(csv, "%d,%s,%d\n%[1]d,cart,%[4]d\n", 1772366400+60*i, pod, 100+200*i, 200+i*i%7)
			}
			b.open(t, pageOf(t, "analyze", write(t, "pods.csv", csv.Bytes())))
			inspect(t, b, "leaking")
			wantText(t, b, "h1", named)
			wantText(t, b, ".rows", pod+" "+named, "by 12,000 an hour", "cart "+named)
			wantText(t, b, "#finding-1", named, "119,900", "12,000 an hour")
		})
	}

	t.Run("no-dates", func(t *testing.T) {
		csv := bytes.NewBufferString(`seconds,steady,"` + strings.ReplaceAll(scriptTag, `"`, `""`) + "\"\n")
		for i := range 1400 {
			fmt.Fprintf(csv, "%d,%d,%d\n", 60*i, (100+i*i%7)<<20, (200+i%800+i*i%7)<<20)
		}
		open(t, write(t, "soak.csv", csv.Bytes()))
		inspect(t, b, scriptTag+" is leaking", "23h from the start", "Time left")
		wantText(t, b, "#lives", "13h from the start")
		wantNoText(t, b, "html", "1970-")
	})
}
