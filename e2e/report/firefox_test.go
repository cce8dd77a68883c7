//go:build e2e

package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

// A firefox is driven over Marionette, on which each message is its length, a colon and a JSON array.
type firefox struct {
	conn   net.Conn
	reader *bufio.Reader
	lastID int
}

func startFirefox(t *testing.T) *firefox {
	// What Firefox asks of the internet by itself goes to this server.
	proxy, err := url.Parse(serve(t, ""))
	check(t, err)
	profile := filepath.Dir(write(t, "user.js", fmt.Appendf(nil, `
		user_pref("marionette.port", 0);
		user_pref("network.dns.disabled", true);
		user_pref("network.trr.mode", 5);
		user_pref("network.proxy.type", 1);
		user_pref("network.proxy.failover_direct", false);
		user_pref("network.proxy.allow_bypass", false);
		user_pref("network.proxy.http", %[1]q);
		user_pref("network.proxy.http_port", %[2]s);
		user_pref("network.proxy.ssl", %[1]q);
		user_pref("network.proxy.ssl_port", %[2]s);
	`, proxy.Hostname(), proxy.Port())))
	cmd := exec.Command("firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile)
	// Its helpers inherit this output, so Wait returns only when they too have left the profile alone.
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "HOME="+profile), io.Discard, 10*time.Second
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run make e2e-full", err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })

	var port []byte
	for deadline := time.Now().Add(patience); len(port) == 0; time.Sleep(100 * time.Millisecond) {
		if port, err = os.ReadFile(filepath.Join(profile, "MarionetteActivePort")); time.Now().After(deadline) {
			t.Fatalf("Firefox does not listen: %v", err)
		}
	}
	conn, err := net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	f := &firefox{conn: conn, reader: bufio.NewReader(conn)}
	f.next(t) // its greeting
	f.send(t, "WebDriver:NewSession", object{})
	return f
}

func (f *firefox) next(t *testing.T) []byte {
	t.Helper()
	check(t, f.conn.SetReadDeadline(time.Now().Add(patience)))
	var size int
	_, err := fmt.Fscanf(f.reader, "%d:", &size)
	check(t, err)
	data := make([]byte, size)
	_, err = io.ReadFull(f.reader, data)
	check(t, err)
	return data
}

// send returns the value of a command's result.
func (f *firefox) send(t *testing.T, command string, params object) json.RawMessage {
	t.Helper()
	f.lastID++
	data, err := json.Marshal([]any{0, f.lastID, command, params})
	check(t, err)
	_, err = fmt.Fprintf(f.conn, "%d:%s", len(data), data)
	check(t, err)
	var reply [4]json.RawMessage // kind, ID, error, result
	if check(t, json.Unmarshal(f.next(t), &reply)); string(reply[2]) != "null" {
		t.Fatalf("%s: %s", command, reply[2])
	}
	var result struct{ Value json.RawMessage }
	check(t, json.Unmarshal(reply[3], &result))
	return result.Value
}

func (f *firefox) run(t *testing.T, expression string) json.RawMessage {
	t.Helper()
	return f.send(t, "WebDriver:ExecuteScript", object{"script": "return " + expression})
}

// click waits for the page that it leads to.
func (f *firefox) click(t *testing.T, selector string) {
	t.Helper()
	for _, id := range evaluate[map[string]string](t, f, "document.querySelector('"+selector+"')") {
		f.send(t, "WebDriver:ElementClick", object{"id": id})
	}
}

func TestRunningLeakInFirefox(t *testing.T) {
	if os.Getenv("LEAKGUARD_E2E_FULL") == "" {
		t.Skip("set LEAKGUARD_E2E_FULL for Firefox")
	}
	f, dir := startFirefox(t), t.TempDir()
	o := startOperator(t, "-pods", "4", "-memory", "2048", "-speedup", "100", "-dir", dir)
	o.await(t, "the leak's line", func(s leakguard.Status) bool {
		heap, _ := s.Finding(leakguard.Heap)
		return heap.Verdict == leakguard.Leak && len(heap.Suspects) > 0 && heap.Suspects[0].Function == "main.decodePod"
	})
	f.send(t, "WebDriver:Navigate", object{"url": o.page})
	wantText(t, f, "h1, .brief", "leaking", "Time left About", "main.decodePod", "What to do")
	wantDrawn(t, f, ".chart .mean", ".chart .fitted", ".chart .forecast")
	if style := evaluate[string](t, f, "getComputedStyle(document.querySelector('.brief')).borderLeftWidth"); style != "6px" {
		t.Errorf("the stylesheet does not apply: the brief's border is %s", style)
	}
	for _, s := range []screen{phone, desktop} {
		const bars = 90 // its own, above the page
		f.send(t, "WebDriver:SetWindowRect", object{"width": s.width, "height": s.height + bars})
		if evaluate[bool](t, f, "document.documentElement.scrollWidth > innerWidth") {
			t.Errorf("%s: the page is wider than the window", s.name)
		}
		wantInView(t, f, ".brief")
		if shots := os.Getenv("LEAKGUARD_SCREENSHOTS"); shots != "" {
			var png []byte
			check(t, json.Unmarshal(f.send(t, "WebDriver:TakeScreenshot", object{"full": true}), &png))
			check(t, os.WriteFile(filepath.Join(shots, t.Name()+"-"+s.name+"-whole.png"), png, 0o600))
		}
	}

	f.click(t, ".brief a.more")
	wantInView(t, f, "#suspect-1 h3")
	f.click(t, "button")
	for deadline := time.Now().Add(patience); textOf(t, f, ".reply") == "" && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	wantInView(t, f, ".reply")
	wantDownload(t, f, ".reply a", onlyDump(t, dir))
}
