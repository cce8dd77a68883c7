package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/analyze"
	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/human"
)

func runAnalyze(args []string, c console) error {
	r, err := parseRequest(args, c)
	if err != nil {
		return err
	}
	if f, ok := c.in.(*os.File); ok && slices.Contains(r.files, "-") && !slices.Contains(args, "-") && isTerminal(f) {
		return errors.New("analyze needs a file, a pipe or --prometheus; see leakguard help analyze")
	}
	if err := checkOutput(r.html, r.files); err != nil {
		return err
	}
	var p progress
	r.read.Progress = func(points int) { p.read.Store(int64(points)) }
	r.replay.Progress = func(points int) { p.replayed.Add(int64(points)) }
	stop := func() {}
	if f, ok := c.err.(*os.File); ok && isTerminal(f) {
		stop = p.show(f)
	}
	defer stop()

	all, notes, err := r.load(c.in)
	if err != nil {
		return err
	}
	var outcomes []analyze.Outcome
	if r.events {
		stop() // the lines are progress enough
		if outcomes, err = analyze.WriteEvents(c.out, all, r.replay); err != nil {
			return err
		}
	} else {
		outcomes = analyze.Run(all, r.replay)
		stop()
	}

	status := analyze.Status(outcomes, r.queriedUntil(), notes)
	if err := r.write(c.out, status, outcomes); err != nil {
		return err
	}
	for _, note := range notes {
		fmt.Fprintln(c.err, "note:", human.Text(note))
	}
	if !r.failOnLeak {
		return nil
	} else if analyze.Leaked(outcomes) {
		return errLeak
	} else if err := analyze.CheckJudged(outcomes); err != nil {
		return fmt.Errorf("--fail-on-leak cannot rule out a leak: %w", err)
	}
	return nil
}

// load reads every input, and settles the limits.
func (r *request) load(stdin io.Reader) ([]series.Series, []string, error) {
	reader, err := series.NewReader(r.read)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range r.files {
		if err := readFile(reader, name, stdin); err != nil {
			return nil, nil, err
		}
	}
	if r.query.URL != "" {
		if err := reader.Query(context.Background(), r.query); err != nil {
			return nil, nil, err
		}
	}
	all, notes, err := reader.Series()
	if err == nil && r.read.By != "" {
		err = analyze.CheckLabel(all, r.read.By)
	}
	if err != nil {
		return nil, nil, err
	}
	var limitNotes []string
	r.replay.Limits, limitNotes, err = analyze.Limits(r.limits, all)
	return all, append(notes, limitNotes...), err
}

func readFile(reader *series.Reader, name string, stdin io.Reader) error {
	if name == "-" {
		return reader.Read("standard input", stdin)
	}
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory; name the files in it, or use leakguard report for a guard's evidence", name)
	}
	return reader.Read(name, f)
}
