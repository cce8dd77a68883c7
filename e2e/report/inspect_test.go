//go:build e2e

package report

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	desktop = screen{name: "desktop", scheme: "light", width: 1100, height: 720}
	phone   = screen{name: "phone", scheme: "light", width: 360, height: 640}
	dark    = screen{name: "dark", scheme: "dark", width: 1100, height: 720}
	grey    = screen{name: "grey", scheme: "light", width: 1100, height: 720, blind: true}
)

// smallTargets lists what can be tapped and is smaller than a finger.
const smallTargets = `[...document.querySelectorAll('a[href], button, summary')].filter(e => {
	const box = e.getBoundingClientRect()
	return e.checkVisibility() && Math.min(box.width, box.height) < 44
}).map(e => e.outerHTML)`

// crampedNames lists the names in rows whose text begins at the row's very top.
const crampedNames = `[...document.querySelectorAll('.verdicts li > .name')].filter(e => {
	const text = new Range
	text.selectNodeContents(e)
	return e.checkVisibility() && text.getBoundingClientRect().top - e.parentNode.getBoundingClientRect().top < 5
}).map(e => e.innerText)`

// inspect checks what must hold of every page, on the one that is open. Its headline and
// the box below, which says how long there is and what to do, must fit the first screen
// and have the given texts in order.
func inspect(t *testing.T, b *browser, firstScreen ...string) {
	t.Helper()
	for _, s := range []screen{phone, desktop} {
		b.use(t, s)
		if width := evaluate[int](t, b, "document.documentElement.scrollWidth"); width > s.width {
			t.Errorf("%s: the page is %d pixels wide, on a screen of %d", s.name, width, s.width)
		}
		if bottom := evaluate[float64](t, b, "document.querySelector('.brief').getBoundingClientRect().bottom"); bottom > float64(s.height) {
			t.Errorf("%s: what to do ends at %.0f pixels, on a screen of %d: %s", s.name, bottom, s.height, textOf(t, b, "h1, .brief"))
		}
		if small := evaluate[[]string](t, b, smallTargets); s == phone && len(small) > 0 {
			t.Errorf("too small to tap: %q", small)
		}
		if cramped := evaluate[[]string](t, b, crampedNames); len(cramped) > 0 {
			t.Errorf("%s: these touch the rule above them: %q", s.name, cramped)
		}
		saveScreenshot(t, b, s)
	}
	wantText(t, b, ".reply, h1, .lead, .brief", firstScreen...)
	if n := evaluate[int](t, b, "document.querySelectorAll('script, img').length"); n != 0 {
		t.Errorf("a name became %d elements", n)
	}
	here, _, _ := strings.Cut(evaluate[string](t, b, "location.href"), "?")
	outside := slices.DeleteFunc(b.requests, func(r string) bool { return strings.HasPrefix(r, here) || strings.HasPrefix(r, "data:") })
	// Chromium logs a page's own status, if that is an error.
	complaints := slices.DeleteFunc(b.complaints, func(c string) bool { return strings.Contains(c, "responded with a status of") })
	if len(outside)+len(complaints) > 0 {
		t.Errorf("requests: %q\nconsole: %q", outside, complaints)
	}
}

func saveScreenshot(t *testing.T, b *browser, s screen) {
	if dir := os.Getenv("LEAKGUARD_SCREENSHOTS"); dir != "" {
		name := filepath.Join(dir, strings.ReplaceAll(t.Name(), "/", "-")+"-"+s.name)
		check(t, os.WriteFile(name+".png", b.screenshot(t, false), 0o600))
		check(t, os.WriteFile(name+"-whole.png", b.screenshot(t, true), 0o600))
	}
}

// textOf returns the visible text of the elements that match a selector, with one space between words.
func textOf(t *testing.T, b tab, selector string) string {
	t.Helper()
	texts := evaluate[[]string](t, b, "[...document.querySelectorAll(`"+selector+"`)].map(e => e.innerText ?? e.textContent)")
	return strings.Join(strings.Fields(strings.Join(texts, " ")), " ")
}

func wantText(t *testing.T, b tab, selector string, inOrder ...string) {
	t.Helper()
	text := textOf(t, b, selector)
	rest, found := text, false
	for _, want := range inOrder {
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Errorf("%s lacks %q, or has it too early: %.2000s", selector, want, text)
			return
		}
	}
}

func wantNoText(t *testing.T, b tab, selector string, unwanted ...string) {
	t.Helper()
	text := textOf(t, b, selector)
	for _, s := range unwanted {
		if strings.Contains(text, s) || text == "" {
			t.Errorf("%s is empty or has %q: %.2000s", selector, s, text)
		}
	}
}

// wantInView checks that all of an element is on the screen.
func wantInView(t *testing.T, b tab, selector string) {
	t.Helper()
	if !evaluate[bool](t, b, "(box => box.top >= 0 && box.bottom <= innerHeight)(document.querySelector('"+selector+"').getBoundingClientRect())") {
		t.Errorf("%s is out of sight, with the page scrolled to %v", selector, evaluate[float64](t, b, "scrollY"))
	}
}

// wantDrawn checks that the first match of each selector is a line long enough to see.
func wantDrawn(t *testing.T, b tab, selectors ...string) {
	t.Helper()
	for _, s := range selectors {
		if evaluate[float64](t, b, "(box => Math.hypot(box.width, box.height))(document.querySelector('"+s+"')?.getBoundingClientRect() ?? new DOMRect)") < 10 {
			t.Errorf("%s cannot be seen", s)
		}
	}
}

func TestAPageThatMisbehavesIsNoticed(t *testing.T) {
	b, other := useBrowser(t), serve(t, "")
	b.open(t, serve(t, `<!doctype html><img src="`+other+`/"><svg><path d="MNaN"/></svg><a href="#">small</a>`))
	if small := evaluate[[]string](t, b, smallTargets); len(small) != 1 || !slices.Contains(b.requests, other+"/") || b.complaints == nil {
		t.Errorf("small targets %q, requests %q, console %q", small, b.requests, b.complaints)
	}
}
