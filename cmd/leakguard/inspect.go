package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/analyze"
	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/inspect"
	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/profiles"
	"github.com/leakguard/go-leakguard/internal/target/remote"
)

const inspectHelp = `Usage: leakguard inspect [flags] [PID]
       leakguard inspect [flags] OLD [NEW]
       leakguard inspect [flags] URL

Looks at a running Go process without stopping it, and says what holds its heap,
where that was allocated, what its goroutines and descriptors are, and what grew
meanwhile. With no PID it takes the one other Go process that it can see.

Given two heap or goroutine profiles, it says what grew at which line of the
program's own code. They may be in pprof's format, or text (debug=1, debug=2, or
what SIGQUIT prints). A pprof URL is fetched twice.

Examples:
  leakguard inspect 4101 --pprof holders.pprof
  leakguard inspect monday.pprof friday.pprof
  leakguard inspect --for 5m http://localhost:6060

Flags:
  --for DURATION  how long to look for growth (default 10s); 0 takes one look
  --json          print one JSON object, with every row of each list
  --html FILE     also write a page; - prints it instead
  --pprof FILE    also write a process's holders, for go tool pprof's flame graph
` + exitCodes

const defaultLook = 10 * time.Second

// An output is the flags that say how a report is written.
type output struct {
	json bool
	html string
}

func (o *output) flags(f *flag.FlagSet) {
	f.BoolVar(&o.json, "json", false, "")
	f.StringVar(&o.html, "html", "", "")
}

func (o *output) check(inputs []string) error {
	if o.json && o.html == "-" {
		return errors.New("choose one of --json and --html -")
	}
	return checkOutput(o.html, inputs)
}

// writeReport prints a report in the form that was asked for, and then writes its page, so that a bad path loses nothing.
func writeReport[T any](o output, out io.Writer, report T, text, page func(io.Writer) error) (err error) {
	switch {
	case o.html == "-":
		return page(out)
	case o.json:
		e := json.NewEncoder(analyze.Printable(out))
		e.SetIndent("", "  ")
		err = e.Encode(report)
	default:
		err = text(out)
	}
	if o.html == "" {
		return err
	}
	return errors.Join(err, writeFile(o.html, page))
}

func writeFile(name string, content func(io.Writer) error) error {
	var b bytes.Buffer
	if err := content(&b); err != nil {
		return err
	}
	return os.WriteFile(name, b.Bytes(), 0o666)
}

// An inspectRequest is the flags of inspect.
type inspectRequest struct {
	output
	length time.Duration
	pprof  string
}

func (r *inspectRequest) flags() *flag.FlagSet {
	f := flag.NewFlagSet("inspect", flag.ContinueOnError)
	r.output.flags(f)
	f.StringVar(&r.pprof, "pprof", "", "")
	f.Func("for", "", func(s string) (err error) {
		if r.length, err = time.ParseDuration(s); err != nil || r.length != 0 {
			r.length, err = parseDuration(s)
		}
		return err
	})
	return f
}

func runInspect(args []string, c console) error {
	r := inspectRequest{length: defaultLook}
	subjects, err := parse(r.flags(), args, inspectHelp, c)
	if err != nil {
		return err
	}
	if err := r.check(subjects); err != nil {
		return err
	}
	// The first interrupt ends the look, and a second one the command.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop)
	report, err := r.look(ctx, subjects, c)
	if err != nil {
		return err
	}
	err = writeReport(r.output, c.out, report, report.WriteText, report.WriteHTML)
	if r.pprof != "" {
		err = errors.Join(err, writeFile(r.pprof, report.WriteProfile))
	}
	return err
}

func (r *inspectRequest) look(ctx context.Context, subjects []string, c console) (*inspect.Report, error) {
	if len(subjects) == 0 {
		pid, err := remote.Find()
		if err != nil {
			return nil, err
		}
		return r.lookAtProcess(ctx, pid, c)
	}
	switch pid, isPID := parsePID(subjects[0]); {
	case len(subjects) > 2:
		return nil, errors.New("inspect takes a PID, one or two profiles, or a URL; see leakguard help inspect")
	case len(subjects) == 1 && isPID:
		return r.lookAtProcess(ctx, pid, c)
	case r.pprof != "":
		return nil, errors.New("--pprof writes the holders of a process, which no profile has; give a PID")
	case len(subjects) == 1 && profiles.IsURL(subjects[0]):
		defer showOnTerminal(c, func() string { return "waiting to fetch the profiles again" })()
		return inspect.Endpoint(ctx, subjects[0], r.length)
	}
	return inspect.Profiles(ctx, subjects)
}

func (r *inspectRequest) lookAtProcess(ctx context.Context, pid int, c console) (*inspect.Report, error) {
	staySmall()
	var progress inspect.Progress
	defer showOnTerminal(c, progress.String)()
	return inspect.Process(ctx, pid, r.length, &progress)
}

// showOnTerminal keeps a line up to date until stop, if errors go to a terminal.
func showOnTerminal(c console, line func() string) (stop func()) {
	if f, ok := c.err.(*os.File); ok && isTerminal(f) {
		return showProgress(f, line)
	}
	return func() {}
}

// pointToInspect replaces the error of a command that was given a profile.
func pointToInspect(name string, err error) error {
	if info, statErr := os.Stat(name); statErr != nil || !info.Mode().IsRegular() {
		return err
	}
	if p, readErr := profiles.Load(context.Background(), name); readErr == nil {
		return errors.New(name + " is a " + string(p.Kind) + " profile; use leakguard inspect, which also compares two: leakguard inspect OLD NEW")
	}
	return err
}
