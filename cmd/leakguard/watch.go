package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/watch"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/quantity"
	"github.com/leakguard/go-leakguard/leakguard"
)

const watchHelp = `Usage: leakguard watch [flags] [PID]
       leakguard watch [flags] -- PROGRAM [ARGUMENT]...

Guards a running process from outside, and follows it into its next life. With no
PID it waits for the one other Go process that it can see. It logs to standard
error, and prints its report when it is interrupted.

Given a program, it starts that, passes on its signals, streams and exit status,
and needs no privilege. It then prints a report only with --for or --json.

Examples:
  leakguard watch --for 30m --limit 512Mi 4101
  leakguard watch --restart --dir /evidence --listen 127.0.0.1:8082 -- /manager --leader-elect

Flags:
  --for DURATION        end after this long, and stop a program that it started
  --limit [RESOURCE=]N  a budget, such as 1Gi or fds=1024; the cgroup's limit is found
  --caution N           0.5 is earlier, 4 is later and surer (default 1)
  --restart             send SIGTERM before a leak reaches its limit, and SIGKILL 30s later
  --dir DIR             keep evidence, and the record of each life, there
  --listen ADDRESS      serve the page, and /metrics; they have no authentication
  --speedup N           for demos: divide every built-in time by N
  --json                print the report as one JSON object
  --html FILE           also write it as a page; - prints that instead

The LEAKGUARD_ variables apply.
` + exitCodes

// An exitStatus ends the command with the status of a program that it started.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// A watchRequest is the flags of watch.
type watchRequest struct {
	output
	watch.Watcher
	length time.Duration
	listen string
}

func (r *watchRequest) flags() *flag.FlagSet {
	f := flag.NewFlagSet("watch", flag.ContinueOnError)
	r.output.flags(f)
	f.Func("for", "", func(s string) (err error) { r.length, err = parseDuration(s); return err })
	f.Func("limit", "", r.addLimit)
	f.Float64Var(&r.Options.Caution, "caution", 1, "")
	f.Float64Var(&r.Options.Speedup, "speedup", 1, "")
	f.BoolVar(&r.Restart, "restart", false, "")
	f.StringVar(&r.Options.Dir, "dir", "", "")
	f.StringVar(&r.listen, "listen", "", "")
	return f
}

// addLimit takes an amount with no resource for memory.
func (r *watchRequest) addLimit(text string) error {
	name, amount, named := strings.Cut(text, "=")
	if !named {
		name, amount = string(model.Memory), text
	}
	resource, known := model.Resource(strings.ToLower(strings.TrimSpace(name))), model.Builtin()
	limit, inBytes, err := quantity.Parse(amount, false)
	switch {
	case !slices.Contains(known[:], resource):
		return fmt.Errorf("the resources are %q", known)
	case err != nil:
		return err
	case resource.Unit() == model.Bytes && limit < 1<<20:
		return errors.New("that is under 1 MiB; give a unit, as in 512Mi, or a resource, as in fds=1024")
	case resource.Unit() != model.Bytes && inBytes:
		return fmt.Errorf("%s is a count, not bytes", resource)
	case r.Options.Limits[leakguard.Resource(resource)] != 0:
		return fmt.Errorf("%s already has a limit", resource)
	}
	if r.Options.Limits == nil {
		r.Options.Limits = map[leakguard.Resource]float64{}
	}
	r.Options.Limits[leakguard.Resource(resource)] = limit
	return nil
}

// parse returns the PID, which is 0 if there is none, or else the program.
func (r *watchRequest) parse(args []string, c console) (pid int, program []string, err error) {
	dashes := slices.Index(args, "--")
	if dashes >= 0 {
		args, program = args[:dashes], args[dashes+1:]
	}
	rest, err := parse(r.flags(), args, watchHelp, c)
	if err != nil {
		return 0, nil, err
	}
	isPID := false
	if len(rest) == 1 {
		pid, isPID = parsePID(rest[0])
	}
	switch o := &r.Options; {
	case len(rest) > 0 && (!isPID || dashes >= 0), dashes >= 0 && len(program) == 0:
		err = errors.New("watch takes a PID, or -- and a program; see leakguard help watch")
	case !(o.Caution >= 0.5 && o.Caution <= 4):
		err = fmt.Errorf("--caution %v: want 0.5 to 4", o.Caution)
	case !(o.Speedup >= 1 && o.Speedup <= 1e6):
		err = fmt.Errorf("--speedup %v: want 1 to 1000000", o.Speedup)
	}
	return pid, program, cmp.Or(err, r.check(nil))
}

func parsePID(text string) (pid int, ok bool) {
	pid, err := strconv.Atoi(text)
	return pid, err == nil && pid > 0
}

// staySmall is for a command that may share a limit, and its GOGC, with the process that it reads.
func staySmall() {
	debug.SetGCPercent(25)
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 2))
	runtime.MemProfileRate = 0
}

func runWatch(args []string, c console) error {
	r := &watchRequest{Watcher: watch.Watcher{Log: c.err}}
	pid, program, err := r.parse(args, c)
	if err != nil {
		return err
	}
	staySmall()
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(r.length, model.Forever))
	defer cancel()
	if program != nil && os.Getpid() == 1 {
		status, err := r.RunAsInit(ctx)
		if err == nil {
			return exitStatus(status)
		}
		warn(c, fmt.Errorf("the guard cannot have a process of its own: %w; the program is started all the same", err))
	}
	go watch.KeepCodeReleased(ctx)
	if r.listen != "" {
		stop, err := r.Listen(r.listen)
		switch {
		case err == nil:
			defer stop()
		case program == nil:
			return fmt.Errorf("--listen: %w", err)
		default:
			warn(c, fmt.Errorf("--listen: %w; the program is started all the same", err))
		}
	}
	if program != nil {
		return r.runProgram(ctx, program, c)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := r.Follow(ctx, pid); err != nil {
		return err
	}
	return r.report(c.out)
}

func (r *watchRequest) runProgram(ctx context.Context, program []string, c console) error {
	status, err := r.Run(ctx, program)
	if err != nil {
		return err
	}
	out := c.out
	if r.length == 0 && !r.json && r.html != "-" {
		out = io.Discard // it is the program's
	}
	if err := r.report(out); err != nil {
		warn(c, err)
	}
	return exitStatus(status)
}

func (r *watchRequest) report(out io.Writer) error {
	life := r.Latest()
	if life == nil {
		if out == io.Discard && r.html == "" {
			return nil
		}
		return errors.New("there is no report, as the process ended before it was watched")
	}
	page := life.Page()
	return writeReport(r.output, out, page.Status, func(w io.Writer) error {
		_, err := io.WriteString(w, describe.Markdown(page.Status))
		return err
	}, page.WriteHTML)
}
