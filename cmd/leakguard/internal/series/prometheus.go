package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// pagePoints is under the 11,000 points a series that Prometheus allows one query.
	pagePoints = 10_000
	// pageSpan is under the 32 days that Azure's managed Prometheus allows one query.
	pageSpan = 30 * day * time.Second
	// maxPages bounds the requests that a slip in --since or --step can cause.
	maxPages = 500
	// pageTimeout is a little over Prometheus's own two minutes, so that its error is the one seen.
	pageTimeout = 130 * time.Second
)

// A Query asks a Prometheus server for a range.
type Query struct {
	URL        string // the server's, with any path prefix
	Expr       string
	Start, End time.Time
	Header     http.Header // its values are secrets
}

// stepFor is a usual scrape interval for a short range, and coarser for a long
// one, where only slow growth matters.
func stepFor(span time.Duration) time.Duration {
	switch {
	case span <= 2*day*time.Second:
		return 15 * time.Second
	case span <= 35*day*time.Second:
		return time.Minute
	}
	return 5 * time.Minute
}

// Query adds the series that a Prometheus server returns, a page at a time.
func (r *Reader) Query(ctx context.Context, q Query) error {
	u, err := url.Parse(q.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("--prometheus needs a URL such as http://localhost:9090")
	}
	// Errors leave out the password and the parameters, which may be secret.
	in, server := r.newInput("Prometheus"), u.Scheme+"://"+u.Host+u.Path
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/api/v1/query_range") + "/api/v1/query_range"
	u.RawPath, in.secrets = "", secretsIn(q.Header)
	if err := in.query(ctx, *u, q); err != nil {
		return fmt.Errorf("%s: %w", server, err)
	}
	return nil
}

func (in *input) query(ctx context.Context, u url.URL, q Query) error {
	span := q.End.Sub(q.Start)
	step := max(cmp.Or(in.opts.Step, stepFor(span)).Round(time.Millisecond), time.Millisecond)
	steps, perPage := int64(span/step), min(pagePoints, max(int64(pageSpan/step), 1))
	if steps/perPage >= maxPages {
		return fmt.Errorf("%w: %d points for each series; take a shorter --since or a longer --step", ErrTooLarge, steps)
	}
	seconds := func(ms int64) string { return strconv.FormatFloat(float64(ms)/1000, 'f', -1, 64) }
	params := u.Query()
	params.Set("query", q.Expr)
	params.Set("step", seconds(step.Milliseconds()))
	for first := int64(0); first <= steps; first += perPage {
		params.Set("start", seconds(q.Start.UnixMilli()+first*step.Milliseconds()))
		params.Set("end", seconds(q.Start.UnixMilli()+min(first+perPage-1, steps)*step.Milliseconds()))
		u.RawQuery = params.Encode()
		if err := in.page(ctx, u.String(), q); err != nil {
			return err
		}
	}
	if len(in.byKey) == 0 {
		return errors.New(strings.Join(append([]string{"the query matches no series in that range"}, in.notes...), "; "))
	}
	return in.finish()
}

func (in *input) page(ctx context.Context, address string, q Query) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	maps.Copy(req.Header, q.Header)
	req.Host = q.Header.Get("Host")
	client := http.Client{Timeout: pageTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// Elsewhere is usually a login page, and no place for the headers.
		if next.URL.Host != req.URL.Host || next.URL.Scheme != req.URL.Scheme || len(via) > 5 {
			return fmt.Errorf("the server redirects to %s://%s; give that address to --prometheus, or log in with --token-file", next.URL.Scheme, next.URL.Host)
		}
		return nil
	}}
	resp, err := client.Do(req)
	if err != nil {
		return errors.New(in.redact(errors.Unwrap(err).Error())) // a url.Error, less the whole URL
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := openText(resp.Body, in.maxBytes)
	if err != nil {
		return err
	}
	if jsonStart.MatchString(body.head) {
		if err := in.readJSON(body, q.Expr); resp.StatusCode == http.StatusOK || (err != nil && strings.Contains(body.head, `"errorType"`)) {
			return err
		}
	}
	advice := "is this a Prometheus server?"
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		advice = "--token-file gives a bearer token, and --header any other header, such as Mimir's X-Scope-OrgID"
	} else if resp.StatusCode >= http.StatusTooManyRequests {
		advice = "try again later"
	}
	return fmt.Errorf("the server answered %s, %s; %s", in.redact(resp.Status), quote(in.redact(strings.TrimSpace(body.head))), advice)
}

// secretsIn lists what a server might echo of the headers, longest first: each
// value, each word or tenant in it, and the longer runs that no escaping changes.
func secretsIn(header http.Header) (secrets []string) {
	const leastRun = 6
	for _, values := range header {
		for _, v := range values {
			v = strings.TrimPrefix(v, "Bearer ")
			runs := slices.DeleteFunc(strings.FieldsFunc(v, isBreak), func(run string) bool { return len(run) < leastRun })
			secrets = slices.Concat(secrets, []string{v}, strings.Fields(strings.ReplaceAll(v, "|", " ")), runs)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

// redact hides the headers' values in what the server said.
func (in *input) redact(said string) string {
	for _, secret := range in.secrets {
		said = strings.ReplaceAll(said, secret, "***")
	}
	return said
}
