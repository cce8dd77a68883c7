// Command leakguard says whether recorded memory, descriptor or goroutine use
// is a leak, inspects and guards other processes, and turns a guard's evidence into a report.
//
//	leakguard analyze [flags] [FILE|-]...
//	leakguard inspect [flags] [PID] | OLD [NEW] | URL
//	leakguard watch [flags] [PID] | -- PROGRAM [ARGUMENT]...
//	leakguard report [flags] BUNDLE
//	leakguard version
//	leakguard help [COMMAND]
//
// It exits 0 when it has done its work, whatever the verdicts; 1 when analyze
// --fail-on-leak finds a leak; and 2 on any error. watch passes on the status of a program that it started.
//
// # What analyze assumes
//
// Text is UTF-8, UTF-16 with its byte order mark, or Windows-1252. Titles, comments, index
// columns, empty cells and totals are passed over, and rows may be in any order. Any other bad
// row is an error. Output of free, vmstat, sar and jstat is refused, with what to log instead.
//
// A wide table has a time column and a column for each series. A long one has time, value and
// label columns, and perhaps one such as "metric" or "CounterName" that says what each value is.
// Prometheus JSON is the answer of /api/v1/query_range, or its list of results.
//
// The series that name a resource are judged, if any do. Other bytes are memory, unless they are
// traffic or files. A share such as mem_util_percent is app:NAME, with a limit of 100, or 1 for a
// ratio. A bare series is memory if it begins at 1 MiB or more. The unit is the cell's, or the
// column's as in rss_kb, or bytes. A number as the time is Unix time, a spreadsheet's date or
// seconds since the start. Times without dates count from 1970.
//
// Prometheus is asked in pages, at a step that grows with the range. Its errors and warnings are
// passed on with the headers' values masked, and so is an answer's isPartial. A redirect to
// another server is refused.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/leakguard/go-leakguard/internal/human"
)

const (
	exitOK    = 0
	exitLeak  = 1
	exitError = 2
)

const usage = `leakguard finds leaks of memory, descriptors and goroutines.

Usage:
  leakguard analyze [flags] [FILE|-]...   is this graph a leak, and how long is left?
  leakguard inspect [flags] PID           what holds this process's memory, and what grows?
  leakguard inspect [flags] OLD NEW       what grew between two profiles, or at a pprof URL?
  leakguard watch [flags] PID             guard a running process, from outside
  leakguard watch [flags] -- PROGRAM      start a program, and guard it
  leakguard report [flags] BUNDLE         a guard's evidence, as Markdown or HTML
  leakguard version                       this build's version
  leakguard help [COMMAND]                flags and examples
` + exitCodes

const exitCodes = `
Exit codes:
  0  done, whatever the verdicts
  1  a leak, with analyze --fail-on-leak
  2  an error in the flags, the input or the output
`

// errLeak ends a run with exitLeak and no message.
var errLeak = errors.New("leak")

// A console is the process's standard streams.
type console struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	os.Exit(run(os.Args[1:], console{os.Stdin, os.Stdout, os.Stderr}))
}

func run(args []string, c console) int {
	if len(args) == 0 {
		fmt.Fprint(c.err, usage)
		return exitError
	}
	err := dispatch(args[0], args[1:], c)
	switch status, ofProgram := errors.AsType[exitStatus](err); {
	case ofProgram:
		return int(status)
	case err == nil || errors.Is(err, flag.ErrHelp):
		return exitOK
	case errors.Is(err, errLeak):
		return exitLeak
	}
	warn(c, err)
	return exitError
}

func warn(c console, err error) { fmt.Fprintln(c.err, "leakguard:", human.Text(err.Error())) }

func dispatch(command string, args []string, c console) error {
	switch command {
	case "analyze", "analyse":
		return runAnalyze(args, c)
	case "inspect":
		return runInspect(args, c)
	case "watch":
		return runWatch(args, c)
	case "report":
		return runReport(args, c)
	case "version", "-version", "--version":
		return runVersion(args, c)
	case "help", "-h", "-help", "--help":
		if len(args) > 0 && args[0] != "help" {
			return dispatch(args[0], []string{"--help"}, c)
		}
		_, err := fmt.Fprint(c.out, usage)
		return err
	}
	return fmt.Errorf("unknown command %q; the commands are analyze, inspect, watch, report, version and help", command)
}

// parse reads flags wherever they stand, and returns the other arguments.
// Asked for help, it prints it and returns [flag.ErrHelp].
func parse(flags *flag.FlagSet, args []string, help string, c console) (rest []string, err error) {
	flags.SetOutput(io.Discard)
	for {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			fmt.Fprint(c.out, help)
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%w; see leakguard help %s", err, flags.Name())
		}
		used := len(args) - flags.NArg()
		if flags.NArg() == 0 || used > 0 && args[used-1] == "--" {
			return append(rest, flags.Args()...), nil
		}
		rest, args = append(rest, flags.Arg(0)), flags.Args()[1:]
	}
}
