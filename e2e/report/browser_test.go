//go:build e2e

package report

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// patience bounds each wait on a machine that may be very busy. No passing run waits for it.
const patience = 2 * time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A browser is a Chromium with one tab in use, driven over the DevTools pipe, on which
// each message is JSON that ends in a zero byte.
type browser struct {
	cmd               *exec.Cmd
	commands, replies *os.File
	reader            *bufio.Reader
	session           string
	lastID, loads     int

	// What the page has done since it was opened.
	requests, complaints []string
}

type object = map[string]any

// chromium is the browser that all tests share, as it takes seconds to start. TestMain stops it.
var chromium *browser

// useBrowser gives a test a tab of its own, so that it sees nothing of an earlier test's page.
func useBrowser(t *testing.T) *browser {
	if chromium == nil {
		chromium = startBrowser(t)
	}
	b := chromium
	target := call[struct{ TargetID string }](t, b, "Target.createTarget", object{"url": "about:blank"})
	b.session = call[struct{ SessionID string }](t, b, "Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}).SessionID
	t.Cleanup(func() {
		b.session = ""
		b.send(t, "Target.closeTarget", object{"targetId": target.TargetID})
	})
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.send(t, domain+".enable", nil)
	}
	return b
}

func startBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; run make e2e", err)
	}
	cmd := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+filepath.Join(workDir, "chromium"), "--hide-scrollbars",
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	theirIn, commands, err := os.Pipe()
	check(t, err)
	replies, theirOut, err := os.Pipe()
	check(t, err)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	// Its helpers inherit this output, so Wait returns only when they too have left the profile alone.
	cmd.Stderr, cmd.WaitDelay = io.Discard, 10*time.Second
	check(t, cmd.Start())
	_, _ = theirIn.Close(), theirOut.Close()
	return &browser{cmd: cmd, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
}

func (b *browser) stop() {
	_ = b.commands.Close() // which tells it to exit
	defer time.AfterFunc(10*time.Second, func() { _ = b.cmd.Process.Kill() }).Stop()
	_, _ = b.cmd.Wait(), b.replies.Close()
}

type message struct {
	ID                int
	Method, SessionID string
	Params, Result    json.RawMessage
	Error             *struct{ Message string }
}

// next reads one message, and notes it if it is an event. One from another tab is returned empty.
func (b *browser) next(t *testing.T) message {
	t.Helper()
	check(t, b.replies.SetReadDeadline(time.Now().Add(patience)))
	data, err := b.reader.ReadBytes(0)
	check(t, err)
	var m message
	check(t, json.Unmarshal(data[:len(data)-1], &m))
	if m.SessionID != b.session {
		return message{}
	}
	switch m.Method {
	case "Page.loadEventFired":
		b.loads++
	case "Network.requestWillBeSent":
		var event struct{ Request struct{ URL string } }
		check(t, json.Unmarshal(m.Params, &event))
		b.requests = append(b.requests, event.Request.URL)
	case "Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Page.javascriptDialogOpening":
		b.complaints = append(b.complaints, string(m.Params))
	}
	return m
}

func (b *browser) send(t *testing.T, method string, params object) json.RawMessage {
	t.Helper()
	b.lastID++
	data, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
	}{b.lastID, b.session, method, params})
	check(t, err)
	_, err = b.commands.Write(append(data, 0))
	check(t, err)
	for {
		if m := b.next(t); m.Error != nil {
			t.Fatalf("%s: %s", method, m.Error.Message)
		} else if m.ID == b.lastID {
			return m.Result
		}
	}
}

func call[T any](t *testing.T, b *browser, method string, params object) (result T) {
	t.Helper()
	check(t, json.Unmarshal(b.send(t, method, params), &result))
	return result
}

// A tab is a page in either browser.
type tab interface {
	// run evaluates an expression from outside the page, where its policy does not apply, and returns the value as JSON.
	run(t *testing.T, expression string) json.RawMessage
}

func (b *browser) run(t *testing.T, expression string) json.RawMessage {
	t.Helper()
	reply := call[struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}](t, b, "Runtime.evaluate", object{"expression": expression, "returnByValue": true})
	if reply.ExceptionDetails != nil {
		t.Fatalf("%s threw %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

func evaluate[T any](t *testing.T, b tab, expression string) (value T) {
	t.Helper()
	if data := b.run(t, expression); json.Unmarshal(data, &value) != nil {
		t.Fatalf("%s gave %s", expression, data)
	}
	return value
}

// load does something that leads to a new page, and waits for that.
func (b *browser) load(t *testing.T, method string, params object) {
	t.Helper()
	b.requests, b.complaints = nil, nil
	before := b.loads
	for b.send(t, method, params); b.loads == before; {
		b.next(t)
	}
}

func (b *browser) open(t *testing.T, url string) {
	t.Helper()
	b.load(t, "Page.navigate", object{"url": url})
}

func (b *browser) click(t *testing.T, selector string) {
	t.Helper()
	b.load(t, "Runtime.evaluate", object{"expression": "document.querySelector('" + selector + "').click()"})
}

// A screen is how the page is looked at.
type screen struct {
	name, scheme string
	// The height is what a browser's own bars leave.
	width, height int
	// blind takes away all colour vision.
	blind bool
}

func (b *browser) use(t *testing.T, s screen) {
	t.Helper()
	b.send(t, "Emulation.setDeviceMetricsOverride", object{"width": s.width, "height": s.height, "deviceScaleFactor": 1, "mobile": false})
	b.send(t, "Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": s.scheme}}})
	b.send(t, "Emulation.setEmulatedVisionDeficiency", object{"type": map[bool]string{false: "none", true: "achromatopsia"}[s.blind]})
}

func (b *browser) screenshot(t *testing.T, whole bool) []byte {
	t.Helper()
	return call[struct{ Data []byte }](t, b, "Page.captureScreenshot", object{"captureBeyondViewport": whole}).Data
}
