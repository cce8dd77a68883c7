package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/leakguard/go-leakguard/internal/testrig/sim"
)

// scoreRecordings prints a row for each judge, and returns the targets that the detector misses.
func (o *options) scoreRecordings(w io.Writer) (missed []string, _ error) {
	sources, err := sim.ReadFolder(o.recordings)
	if err != nil {
		return nil, err
	}
	count := 0
	for i := range sources {
		s := &sources[i]
		s.Recordings = slices.DeleteFunc(s.Recordings, func(r sim.Recording) bool { return !strings.Contains(r.Name, o.only) })
		count += len(s.Recordings)
	}
	if count == 0 {
		return nil, fmt.Errorf("no recording's name contains %q", o.only)
	}

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "recordings: %d\t%s\n", count, sim.Header)
	var total *sim.Score
	var wrong []string
	for _, j := range o.judges() {
		total, wrong = new(sim.Score), nil
		for _, source := range sources {
			for _, trial := range sim.Trials() {
				part := new(sim.Score)
				wrong = append(wrong, o.play(j, trial, source.Recordings, total, part)...)
				if o.verbose {
					fmt.Fprintf(table, "  %s, %s\t%v\n", source.Name, trial.Name, part)
				}
			}
		}
		fmt.Fprintf(table, "%s\t%v\n", j.Name, total)
	}
	if o.verbose {
		for _, name := range wrong {
			fmt.Fprintln(table, "wrong:", name)
		}
	}
	return total.RecordedShortfalls(), table.Flush()
}

// play puts each recording to one trial, and names those that the judge gets wrong.
func (o *options) play(j sim.Judge, trial sim.Trial, recordings []sim.Recording, scores ...*sim.Score) (wrong []string) {
	seeds := o.seeds
	if !trial.Leak {
		seeds = seeds[:1] // a seed only moves the start of a leak
	}
	for i := range recordings {
		for _, seed := range seeds {
			if trial.Play(j, &recordings[i], seed, scores...) {
				wrong = append(wrong, fmt.Sprintf("%q, %s, seed %d", recordings[i].Name, trial.Name, seed))
			}
		}
	}
	return wrong
}
