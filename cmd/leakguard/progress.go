package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	progressAfter = time.Second // quicker work needs no sign of life
	progressEvery = 200 * time.Millisecond
)

func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err != nil || !os.SameFile(info, null)
}

// A progress is how far the work has come.
type progress struct {
	read, replayed atomic.Int64 // points
}

func (p *progress) String() string {
	read, replayed := p.read.Load(), p.replayed.Load()
	if replayed == 0 {
		return fmt.Sprintf("reading: %.1f million points", float64(read)/1e6)
	}
	return fmt.Sprintf("analysing: %d%%", min(100*replayed/max(read, 1), 100))
}

func (p *progress) show(w io.Writer) (stop func()) { return showProgress(w, p.String) }

// showProgress keeps one line of w up to date until stop, which wipes it and may be called twice.
func showProgress(w io.Writer, text func() string) (stop func()) {
	done := make(chan struct{})
	var painter sync.WaitGroup
	painter.Go(func() {
		const line = "\r%-40s\r"
		for wait := progressAfter; ; wait = progressEvery {
			select {
			case <-time.After(wait):
				fmt.Fprintf(w, line, text())
			case <-done:
				if wait == progressEvery {
					fmt.Fprintf(w, line, "")
				}
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		painter.Wait()
	})
}
