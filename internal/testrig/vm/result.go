package vm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm/internal/wire"
)

// A Result is what happened in the guest.
type Result struct {
	// Lives has one entry for each of [Config.Lives], in order.
	Lives []Life
	// KernelLog is what the kernel said after the boot, such as OOM reports.
	KernelLog string
}

// A Life is one run of the program.
type Life struct {
	Stdout, Stderr string

	// ExitCode is the exit status, or 128 plus Signal.
	ExitCode int
	// Signal is the signal that ended it, or 0.
	Signal int
	// TimedOut is set if it was killed at [Config.Timeout].
	TimedOut bool
	Duration time.Duration

	// OOMKills is the container's count. Test for more than 0: v2 counts one kill twice.
	OOMKills int64
	// PeakBytes is the container's highest memory use, page cache included.
	PeakBytes int64
	// PIDsDenied counts the forks refused by pids.max.
	PIDsDenied  int64
	MajorFaults int64
	// Periods counts the periods of [Limits.CPU] in which it ran, and Throttled those in which it was stopped.
	Periods, Throttled int64

	// TerminationMessage is what it left in /dev/termination-log.
	TerminationMessage string
}

// String sums up how the life ended.
func (l Life) String() string {
	return fmt.Sprintf("exit=%d oom_kill=%d pids_denied=%d peak=%dMiB after=%v timed_out=%t",
		l.ExitCode, l.OOMKills, l.PIDsDenied, l.PeakBytes>>20, l.Duration.Round(time.Millisecond), l.TimedOut)
}

// readResult follows init's messages to the last. With an error it returns the
// lives that were complete.
func readResult(serial io.Reader, echo io.Writer) (Result, error) {
	var (
		result         Result
		stdout, stderr bytes.Buffer
	)
	for messages := json.NewDecoder(serial); ; {
		var m wire.Message
		if err := messages.Decode(&m); err != nil {
			return result, fmt.Errorf("the guest stopped without a result: %w", err)
		}
		stdout.Write(m.Stdout)
		stderr.Write(m.Stderr)
		if echo != nil {
			_, _ = echo.Write(append(m.Stdout, m.Stderr...)) // only a courtesy
		}
		result.KernelLog += m.KernelLog
		switch {
		case m.Failure != "":
			return result, errors.New("in the guest: " + m.Failure)
		case m.Done:
			return result, nil
		case m.Exit != nil:
			result.Lives = append(result.Lives, newLife(*m.Exit, stdout.String(), stderr.String()))
			stdout.Reset()
			stderr.Reset()
		}
	}
}

func newLife(e wire.Exit, stdout, stderr string) Life {
	return Life{
		Stdout: stdout, Stderr: stderr,
		ExitCode: e.Code, Signal: e.Signal, TimedOut: e.TimedOut, Duration: e.Duration,
		OOMKills: e.OOMKills, PeakBytes: e.PeakBytes, PIDsDenied: e.PIDsDenied, MajorFaults: e.MajorFaults,
		Periods: e.Periods, Throttled: e.Throttled, TerminationMessage: e.TerminationMessage,
	}
}
