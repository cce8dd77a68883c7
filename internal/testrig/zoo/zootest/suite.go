package zootest

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
)

const (
	// speedup plays an hour in 18 s, with a sample each 50 ms.
	speedup = 200
	// At that speed a second without the processor is three minutes of a story, in
	// which garbage passes for live heap. So few run at once.
	hostsAtOnce, guestsAtOnce = 2, 2
	// fullRuns is how many times the full suite runs each case.
	fullRuns = 10
)

// A Suite is a zoo command and the right answers for its cases.
type Suite struct {
	// Command is the main package, and Source the directory with the markers.
	Command, Source string
	Answers         []Answer
}

// A variant is a way to build and run the command.
type variant struct {
	name            string
	buildFlags      []string
	traced, holders bool
}

// Run has a subtest VARIANT/CASE/RUN for each run. The variants are "plain",
// "stripped" (-trimpath -ldflags='-s -w') "untraced" and "holders".
func (s Suite) Run(t *testing.T) {
	markers, err := ReadMarkers(s.Source)
	if err != nil {
		t.Fatal(err)
	}
	r := runner{
		Suite: s, markers: markers, bin: t.TempDir(), built: make(map[string]error),
		hosts: make(chan struct{}, hostsAtOnce), guests: make(chan struct{}, guestsAtOnce),
	}
	variants := []variant{
		{name: "plain", traced: true},
		{name: "stripped", traced: true, buildFlags: []string{"-trimpath", "-ldflags=-s -w"}},
		{name: "untraced"},
		{name: "holders", traced: true, holders: true},
	}
	// A compiler takes every core, and would starve the first stories.
	for _, v := range variants {
		for _, a := range s.Answers {
			if v.runs(a) > 0 {
				_, _ = r.build(t.Context(), v, a.Guest != nil) // each run reports the error of its own build
			}
		}
	}
	// t.Parallel would allow only one run for each core.
	var running sync.WaitGroup
	for _, v := range variants {
		for _, a := range s.Answers {
			for i := range v.runs(a) {
				running.Go(func() {
					t.Run(fmt.Sprintf("%s/%s/%d", v.name, a.Case, i+1), func(t *testing.T) { r.try(t, a, v) })
				})
			}
		}
	}
	running.Wait()
}

func (v variant) runs(a Answer) int {
	switch plain := v.name == "plain"; {
	case plain && Full():
		return Runs(fullRuns)
	case plain, Full() && len(a.Leaks) > 0, slices.Contains(a.Also, v.name):
		return 1
	}
	return 0
}

type runner struct {
	Suite
	markers       Markers
	hosts, guests chan struct{} // a token for each run in progress

	bin      string
	building sync.Mutex
	built    map[string]error // by path
}

func (r *runner) try(t *testing.T, a Answer, v variant) {
	program, err := r.build(t.Context(), v, a.Guest != nil)
	if err != nil {
		t.Fatal(err)
	}
	var transcript Transcript
	if a.Guest != nil {
		transcript, err = r.inGuest(t.Context(), *a.Guest, program, a.args(v))
	} else {
		transcript, err = r.onHost(t.Context(), program, a.args(v))
	}
	run := trial{Transcript: transcript, markers: r.markers, speedup: speedup, traced: v.traced}
	if err == nil {
		err = a.judge(run)
	}
	if err != nil {
		t.Fatalf("%v\n\nzoo %s\n%s", err, strings.Join(a.args(v), " "), transcript.Story(speedup))
	}
	for _, want := range a.Leaks {
		warning := run.toldOf(want.Resource)[0]
		final, _ := run.Status.Finding(want.Resource)
		t.Logf("%s after %v (the warning itself was right: %t): %s", want.Resource,
			storyTime(warning.Time.Sub(run.Status.Started), speedup).Round(time.Minute),
			want.judgeSuspect(run, warning.Finding) == nil, describe(final.Suspects[0]))
	}
}

func (a Answer) args(v variant) []string {
	args := []string{
		fmt.Sprint("-speedup=", speedup), fmt.Sprint("-trace=", v.traced), fmt.Sprint("-holders=", v.holders), fmt.Sprint("-for=", cmp.Or(a.Length, 2*time.Hour)),
	}
	for _, want := range a.Leaks {
		args = append(args, "-until="+string(want.Resource))
	}
	return append(args, a.Case)
}

// build compiles the command, once for each way.
func (r *runner) build(ctx context.Context, v variant, forGuest bool) (string, error) {
	r.building.Lock()
	defer r.building.Unlock()
	program := filepath.Join(r.bin, fmt.Sprintf("flags%d-guest-%t", len(v.buildFlags), forGuest), "zoo")
	err, done := r.built[program]
	switch {
	case done:
	case forGuest:
		err = vm.Build(ctx, r.Command, program, v.buildFlags...)
	default:
		args := append(append([]string{"build", "-buildvcs=false", "-o", program}, v.buildFlags...), r.Command)
		if output, failure := exec.CommandContext(ctx, "go", args...).CombinedOutput(); failure != nil {
			err = fmt.Errorf("go build: %w\n%s", failure, output)
		}
	}
	r.built[program] = err
	return program, err
}

func (r *runner) onHost(ctx context.Context, program string, args []string) (Transcript, error) {
	r.hosts <- struct{}{}
	defer func() { <-r.hosts }()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	failure := cmd.Run()
	transcript, err := Parse(stdout.String(), stderr.String())
	return transcript, cmp.Or(failure, err)
}

func (r *runner) inGuest(ctx context.Context, guest vm.Config, program string, args []string) (Transcript, error) {
	r.guests <- struct{}{}
	defer func() { <-r.guests }()
	guest.Program, guest.Args = program, args
	result, err := vm.Run(ctx, guest)
	if err != nil {
		return Transcript{}, err
	}
	life := result.Lives[0]
	transcript, err := Parse(life.Stdout, life.Stderr)
	if life.ExitCode != 0 {
		err = fmt.Errorf("the program did not last until the verdict had held: %v", life)
	}
	return transcript, err
}
