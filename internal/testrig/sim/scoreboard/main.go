// Scoreboard scores the detector, and the alerts that people use today, on
// simulated traces or on a folder of recordings. It exits 1 if the detector misses
// a target on the standard families, or on the recordings.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/leakguard/go-leakguard/internal/testrig/sim"
)

type options struct {
	seeds              []uint64
	runs               int
	only, recordings   string
	caution            float64
	baselines, verbose bool
}

func main() {
	o := options{seeds: []uint64{1}}
	flag.Func("seeds", "which draws of traces, such as 1,2,3 (default 1)", o.setSeeds)
	flag.IntVar(&o.runs, "runs", 50, "traces for each family and seed")
	flag.StringVar(&o.only, "only", "", "only the families or recordings whose names contain this, or \"standard\" or \"hard\"; no target is checked")
	flag.StringVar(&o.recordings, "recordings", "", "score the healthy memory recordings in this `folder` instead, with and without leaks added")
	flag.Float64Var(&o.caution, "caution", 1, "the detector's caution, from 0.5 to 4")
	flag.BoolVar(&o.baselines, "baselines", true, "score the baselines too")
	flag.BoolVar(&o.verbose, "v", false, "print a row for each family or trial, and name the recordings that the detector gets wrong")
	flag.Parse()
	if o.runs < 1 || !(o.caution >= 0.5 && o.caution <= 4) || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}

	score := o.scoreFamilies
	if o.recordings != "" {
		score = o.scoreRecordings
	}
	switch missed, err := score(os.Stdout); {
	case err != nil:
		fmt.Fprintln(os.Stderr, "scoreboard:", err)
		os.Exit(2)
	case o.only != "":
	case missed != nil:
		fmt.Fprintln(os.Stderr, "missed:", strings.Join(missed, "; "))
		os.Exit(1)
	default:
		fmt.Println("every target met")
	}
}

// judges returns those to score, with the detector last.
func (o *options) judges() (judges []sim.Judge) {
	if o.baselines {
		judges = sim.Baselines()
	}
	return append(judges, sim.Leakguard(o.caution))
}

func (o *options) scoreFamilies(w io.Writer) (missed []string, _ error) {
	standard := o.table(w, "standard families", sim.Standard())
	hard := o.table(w, "hard families", sim.Hard())
	switch {
	case standard != nil:
		return standard.Shortfalls(), nil
	case hard == nil:
		return nil, fmt.Errorf("no family's name contains %q; -v lists them", o.only)
	}
	return nil, nil
}

func (o *options) setSeeds(list string) error {
	o.seeds = nil
	for field := range strings.SplitSeq(list, ",") {
		seed, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return err
		}
		o.seeds = append(o.seeds, seed)
	}
	return nil
}

// table prints a row for each judge, and returns the detector's score, or nil if no family was chosen.
func (o *options) table(w io.Writer, title string, families []sim.Family) (total *sim.Score) {
	families = slices.DeleteFunc(families, func(f sim.Family) bool { return !strings.Contains(title+" "+f.Name, o.only) })
	if len(families) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer fmt.Fprintln(w)
	defer table.Flush()
	fmt.Fprintf(table, "%s\t%s\n", title, sim.Header)
	for _, j := range o.judges() {
		total = new(sim.Score)
		for _, f := range families {
			part := new(sim.Score)
			for _, seed := range o.seeds {
				sim.Play(j, f, seed, o.runs, total, part)
			}
			if o.verbose {
				fmt.Fprintf(table, "  %s\t%v\n", f.Name, part)
			}
		}
		fmt.Fprintf(table, "%s\t%v\n", j.Name, total)
	}
	return total
}
