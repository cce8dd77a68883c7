package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/analyze"
	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/model"
)

const analyzeHelp = `Usage: leakguard analyze [flags] [FILE|-]...

Replays recorded use through the guard's detector, for a program in any language.
It reads CSV and TSV (wide or long, Grafana's exports too), Prometheus range JSON,
JSON Lines, logs with figures such as rss=120MiB, and logs of GODEBUG=gctrace=1,
kubectl top, docker stats, top -b, pidstat -r or ps, or asks a Prometheus. With no
file it reads standard input.

Examples:
  leakguard analyze --limit 1Gi grafana-export.csv
  leakguard analyze --limit fds=1024 --fail-on-leak soak.csv
  leakguard analyze --prometheus http://localhost:9090 --since 14d --limit 512Mi --by version \
      --query 'process_resident_memory_bytes{job="widget"}'
  while sleep 60; do date; kubectl top pods; done > top.log    # later:
  leakguard analyze top.log --series 'widget-*' --html report.html

Verdicts:
  --limit [RESOURCE=]N  a number or a quantity such as 1Gi; one for each resource
  --resource NAME       memory, heap, offheap, fds, goroutines, threads, pids or
                        app:NAME (default: from each series' name or unit)
  --caution N           0.5 is earlier, 4 is later and surer (default 1)
  --one-life            take no fall in a series for a restart

Output:
  --by LABEL            also compare groups, such as versions
  --json                print one JSON object, with a finding for each series
  --events              print a JSON line for the first sample and for each change
  --html FILE           also write a page with charts; - prints it instead
  --fail-on-leak        exit 1 if any life of a series ends in a leak or a spike,
                        and 2 if the recording is too short or empty to tell

Input:
  --series NAME         a column or a label's value; * matches anything; repeatable
  --time COLUMN         the column of times, by name or number
  --time-format F       dmy, mdy, excel, or the unit of a number: ns, us, ms, s, m, h, d
  --zone ZONE           of times that name none, such as Europe/Berlin (default UTC)
  --step DURATION       between samples that have no time, or those asked of Prometheus
  --unit UNIT           of values that state none, such as KiB or MiB
  --si                  read KB, MB and GB in names and flags as powers of 1000,
                        as in cells, not of 1024
  --decimal MARK        point or comma

Prometheus:
  --prometheus URL      the server
  --query PROMQL        what to ask it
  --since DURATION      how far back, such as 6h or 14d (default 7d)
  --until TIME          the end of the range, in RFC 3339 (default now)
  --token-file FILE     holds a bearer token
  --header 'NAME: VALUE'
                        sent with each request, such as X-Scope-OrgID; repeatable

Limits: 25 million points, 10,000 series, 4 GiB a file, 4 MiB a line.
` + exitCodes

const defaultSince = 7 * 24 * time.Hour

// A request is the flags and arguments of analyze.
type request struct {
	files  []string
	read   series.Options
	replay analyze.Options
	limits []analyze.Limit

	query     series.Query
	since     time.Duration
	tokenFile string
	headers   []string // secret

	json, events, failOnLeak bool
	html                     string
}

func (r *request) flags(limits *[]string) *flag.FlagSet {
	f := flag.NewFlagSet("analyze", flag.ContinueOnError)
	f.Func("limit", "", func(s string) error { *limits = append(*limits, s); return nil })
	f.Func("resource", "", func(s string) error { r.read.Resource = model.Resource(s); return nil })
	f.Float64Var(&r.replay.Caution, "caution", 1, "")
	f.BoolVar(&r.replay.OneLife, "one-life", false, "")

	f.StringVar(&r.read.By, "by", "", "")
	f.BoolVar(&r.json, "json", false, "")
	f.BoolVar(&r.events, "events", false, "")
	f.StringVar(&r.html, "html", "", "")
	f.BoolVar(&r.failOnLeak, "fail-on-leak", false, "")

	f.Func("series", "", func(s string) error { r.read.Series = append(r.read.Series, s); return nil })
	f.StringVar(&r.read.Time, "time", "", "")
	f.StringVar(&r.read.TimeFormat, "time-format", "", "")
	f.Func("zone", "", func(s string) (err error) { r.read.Zone, err = time.LoadLocation(s); return err })
	f.Func("step", "", func(s string) (err error) { r.read.Step, err = parseDuration(s); return err })
	f.StringVar(&r.read.Unit, "unit", "", "")
	f.BoolVar(&r.read.SI, "si", false, "")
	f.StringVar(&r.read.Decimal, "decimal", "", "")

	f.StringVar(&r.query.URL, "prometheus", "", "")
	f.StringVar(&r.query.Expr, "query", "", "")
	f.Func("since", "", func(s string) (err error) { r.since, err = parseDuration(s); return err })
	f.Func("until", "", func(s string) (err error) {
		if r.query.End, err = time.Parse(time.RFC3339, s); err != nil {
			return errors.New("want a time such as 2026-01-31T12:00:00Z")
		}
		return nil
	})
	f.StringVar(&r.tokenFile, "token-file", "", "")
	// Checked later, as the flag package would print a bad value.
	f.Func("header", "", func(s string) error { r.headers = append(r.headers, s); return nil })
	return f
}

func parseRequest(args []string, c console) (r request, err error) {
	var limits []string
	if r.files, err = parse(r.flags(&limits), args, analyzeHelp, c); err != nil {
		return r, err
	}
	for _, text := range limits {
		l, err := analyze.ParseLimit(text, r.read.SI)
		if err != nil {
			return r, err
		}
		r.limits = append(r.limits, l)
	}
	q := &r.query
	switch {
	case !(r.replay.Caution >= 0.5 && r.replay.Caution <= 4):
		return r, fmt.Errorf("--caution %v: want 0.5 to 4", r.replay.Caution)
	case r.json && r.events, r.html == "-" && (r.json || r.events):
		return r, errors.New("choose one of --json, --events and --html -")
	case q.URL != "" && q.Expr == "":
		return r, errors.New("--prometheus needs --query")
	case q.URL == "" && (q.Expr != "" || r.since != 0 || !q.End.IsZero() || r.tokenFile != "" || r.headers != nil):
		return r, errors.New("--query, --since, --until, --token-file and --header need --prometheus")
	case q.URL == "" && len(r.files) == 0:
		r.files = []string{"-"}
	}
	if q.End.IsZero() {
		q.End = time.Now().Truncate(time.Second)
	}
	q.Start = q.End.Add(-cmp.Or(r.since, defaultSince))
	q.Header, err = r.header()
	return r, err
}

// parseDuration is time.ParseDuration with Prometheus's weeks and days, as in 1d12h.
func parseDuration(s string) (time.Duration, error) {
	const mostDays = 3650
	bad := errors.New("want a duration such as 30s, 6h or 14d, of at most ten years")
	days := 0.0
	for _, u := range []struct {
		suffix string
		days   float64
	}{{"w", 7}, {"d", 1}} {
		if number, rest, ok := strings.Cut(s, u.suffix); ok {
			n, err := strconv.ParseFloat(number, 64)
			if err != nil || !(n >= 0 && n <= mostDays) {
				return 0, bad
			}
			days, s = days+n*u.days, rest
		}
	}
	d, err := time.ParseDuration(cmp.Or(s, "0"))
	if err != nil || d < 0 || days+d.Hours()/24 > mostDays || days == 0 && d == 0 {
		return 0, bad
	}
	return d + time.Duration(days*24*float64(time.Hour)), nil
}
