package series

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
)

func ask(t *testing.T, handler http.HandlerFunc) ([]Series, []string, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	r, _ := NewReader(Options{Step: time.Second})
	start := time.Unix(newYear, 0)
	q := Query{URL: server.URL + "/prom/?key=secret", Expr: `sum by (pod) (go_goroutines{job="heap"})`, Start: start, End: start.Add(2 * pagePoints * time.Second), Header: http.Header{"Authorization": {"Bearer t0ken"}}}
	if err := r.Query(t.Context(), q); err != nil {
		return nil, nil, err
	}
	return r.Series()
}

func TestQueryPages(t *testing.T) {
	all, notes, err := ask(t, func(w http.ResponseWriter, r *http.Request) {
		start, _ := strconv.Atoi(r.FormValue("start"))
		end, _ := strconv.Atoi(r.FormValue("end"))
		if r.URL.Path != "/prom/api/v1/query_range" || r.Header.Get("Authorization") != "Bearer t0ken" || r.FormValue("key") != "secret" || end-start > 11_000 {
			t.Errorf("asked for %s", r.URL)
		}
		var values []string
		for at := start; at <= end; at++ {
			values = append(values, fmt.Sprintf(`[%d,"%d"]`, at, at-newYear))
		}
		fmt.Fprintf(w, `{"warnings":["a store is down"],"data":{"result":[{"metric":{"pod":"a"},"values":[%s]}]}}`, strings.Join(values, ","))
	})
	if err != nil || len(all) != 1 || all[0].Name != "a" || all[0].Resource != "goroutines" || len(all[0].Points) != 2*pagePoints+1 {
		t.Fatalf("got %.80s, %v", describe(all), err)
	}
	if len(notes) != 1 || !strings.Contains(notes[0], "a store is down") || strings.Contains(notes[0], "secret") {
		t.Errorf("notes: %q", notes)
	}
}

func TestAnEmptyPageMayBeNull(t *testing.T) {
	all, _, err := ask(t, func(w http.ResponseWriter, r *http.Request) {
		result := "null"
		if start := r.FormValue("start"); start != strconv.Itoa(newYear+pagePoints) {
			result = `[{"metric":{"pod":"a"},"values":[[` + start + `,"7"]]}]`
		}
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"matrix","result":%s}}`, result)
	})
	if got := describe(all); got != "a goroutines 0=7 20000=7" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestQueryFailures(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("followed a redirect to another server") }))
	defer elsewhere.Close()
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{http.StatusUnprocessableEntity, `{"status":"error","errorType":"execution","error":"too many samples"}`, "execution: too many samples"},
		{http.StatusUnauthorized, `{"kind":"Status"}`, "--token-file"},
		{http.StatusBadGateway, "upstream down", `502 Bad Gateway, "upstream down"`},
		{http.StatusOK, "<html>", "is this a Prometheus server?"},
		{http.StatusOK, `{"data":{"result":[]}}`, "matches no series"},
		{http.StatusFound, "", "redirects to " + elsewhere.URL},
	} {
		_, _, err := ask(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", elsewhere.URL)
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%d: got %v, want %q", c.status, err, c.want)
		}
	}
}
