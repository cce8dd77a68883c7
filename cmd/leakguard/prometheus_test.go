package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	tenant = "tenant-4711"
	key    = "k3y/with+signs=="
	answer = `"data":{"result":[{"metric":{"pod":"api"},"values":[[1767225600,"3e8"]]}]}`
)

// askServer runs analyze with two headers against a server on loopback, and returns all that it printed.
func askServer(t *testing.T, handler http.HandlerFunc, args ...string) (code int, said string) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	code, out, errs := command("", append([]string{"analyze", "--prometheus", server.URL, "--query", "container_memory_rss",
		"--header", "X-Scope-OrgID: " + tenant, "--header", "Authorization: Basic " + key}, args...)...)
	if said = out + errs; strings.Contains(said, tenant) || strings.Contains(said, key) {
		t.Errorf("%q: a header's value is in %.500s", args, said)
	}
	return code, said
}

func TestLongRangeIsAskedInPartsWithEveryHeader(t *testing.T) {
	const day, step = 24 * 3600, 3600
	var times []int
	code, said := askServer(t, func(w http.ResponseWriter, r *http.Request) {
		start, _ := strconv.Atoi(r.FormValue("start"))
		end, _ := strconv.Atoi(r.FormValue("end"))
		if end-start > 30*day || r.Header.Get("X-Scope-OrgID") != tenant || r.Header.Get("Authorization") != "Basic "+key {
			t.Errorf("asked for %s with %v", r.URL, r.Header)
		}
		for at := start; at <= end; at += step {
			times = append(times, at)
		}
		fmt.Fprint(w, "{", answer, "}")
	}, "--since", "100d", "--step", "1h")
	if times = slices.Compact(times); code != exitOK || len(times) != 100*day/step+1 || times[len(times)-1]-times[0] != 100*day {
		t.Errorf("exit %d after asking for %d times: %s", code, len(times), said)
	}
}

func TestPartialAnswerIsPointedOut(t *testing.T) {
	for _, partial := range []bool{true, false} {
		code, said := askServer(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"isPartial":%t,%s}`, partial, answer) })
		if code != exitOK || strings.Contains(said, "partial") != partial {
			t.Errorf("isPartial %t: exit %d, %s", partial, code, said)
		}
	}
}

func TestHeadersStayOutOfOutput(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
	}{
		{http.StatusOK, `{"warnings":["echo: %s"],` + answer + `}`},
		{http.StatusBadRequest, `{"errorType":"bad_data","error":"echo: %s"}`},
		{http.StatusForbidden, "echo: %s"},
	} {
		for _, output := range []string{"", "--json", "--events", "--html -"} {
			_, said := askServer(t, func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(c.status)
				fmt.Fprintf(w, c.body, r.Header.Get("X-Scope-OrgID")+" "+r.Header.Get("Authorization"))
			}, strings.Fields(output)...)
			if !strings.Contains(said, "echo: ***") {
				t.Errorf("%d %s: the server's words are not in %.300s", c.status, output, said)
			}
		}
	}
	// As they are mistyped.
	for _, args := range [][]string{{"--header", tenant}, {"--header", "X-Key:", key}, {"--header", "X-Key: Basic", key}, {"--header", "X-Key: a\n" + key}} {
		if code, said := askServer(t, func(http.ResponseWriter, *http.Request) { t.Error("asked") }, args...); code != exitError || !strings.Contains(said, "--header") {
			t.Errorf("%q: exit %d, %s", args, code, said)
		}
	}
}

func TestHeadersFollowRedirectsOnlyOnTheSameServer(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("asked another server") }))
	defer elsewhere.Close()
	for to, want := range map[string]int{"/moved": exitOK, elsewhere.URL + "/?org=" + tenant: exitError} {
		code, said := askServer(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			} else if r.Header.Get("X-Scope-OrgID") == tenant {
				fmt.Fprint(w, "{", answer, "}")
			}
		})
		if code != want {
			t.Errorf("to %s: exit %d, %s", to, code, said)
		}
	}
}
