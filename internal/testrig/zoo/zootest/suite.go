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
	hostsAtOnce, guestsAtOnce, throttledAtOnce = 2, 2, 5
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
	// confined, if set, runs each case that has a line in the guest, and wants that line in time.
	confined *confinement
}

// A confinement is a slow core, on which a story plays more slowly too.
type confinement struct {
	speedup float64
	cpu     time.Duration // of each 100 ms; 0 for the whole core
}

// Run has a subtest VARIANT/CASE/RUN for each run. The variants are "plain",
// "stripped" (-trimpath -ldflags='-s -w'), "untraced", "holders", "guest", and "throttled" to a tenth of the guest's core.
func (s Suite) Run(t *testing.T) {
	markers, err := ReadMarkers(s.Source)
	if err != nil {
		t.Fatal(err)
	}
	r := runner{
		Suite: s, markers: markers, bin: t.TempDir(), built: make(map[string]error),
		hosts: make(chan struct{}, hostsAtOnce), guests: make(chan struct{}, guestsAtOnce), throttled: make(chan struct{}, throttledAtOnce),
	}
	variants := []variant{
		{name: "plain", traced: true},
		{name: "stripped", traced: true, buildFlags: []string{"-trimpath", "-ldflags=-s -w"}},
		{name: "untraced"},
		{name: "holders", traced: true, holders: true},
		{name: "guest", traced: true, confined: &confinement{speedup: 100}},
		{name: "throttled", traced: true, confined: &confinement{speedup: 20, cpu: 10 * time.Millisecond}},
	}
	// A compiler takes every core, and would starve the first stories.
	for _, v := range variants {
		for _, a := range s.Answers {
			if v.runs(a) > 0 {
				_, _ = r.build(t.Context(), v, v.guest(a) != nil) // each run reports the error of its own build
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
	case v.confined != nil && !slices.ContainsFunc(a.Leaks, func(l Leak) bool { return l.Line != Optional }):
	case plain && Full():
		return Runs(fullRuns)
	case plain, Full() && len(a.Leaks) > 0, slices.Contains(a.Also, v.name):
		return 1
	}
	return 0
}

// guest returns the guest that a case runs in, or nil.
func (v variant) guest(a Answer) *vm.Config {
	if v.confined == nil {
		return a.Guest
	}
	guest := *cmp.Or(a.Guest, &vm.Config{Container: vm.Limits{Memory: 512 << 20}})
	guest.NoFile, guest.Container.CPU, guest.Timeout = 4096, v.confined.cpu, 10*time.Minute
	return &guest
}

func (v variant) speedup() float64 {
	if v.confined != nil {
		return v.confined.speedup
	}
	return speedup
}

type runner struct {
	Suite
	markers                  Markers
	hosts, guests, throttled chan struct{} // a token for each run in progress

	bin      string
	building sync.Mutex
	built    map[string]error // by path
}

func (r *runner) try(t *testing.T, a Answer, v variant) {
	program, err := r.build(t.Context(), v, v.guest(a) != nil)
	if err != nil {
		t.Fatal(err)
	}
	var transcript Transcript
	speedup := v.speedup()
	if guest := v.guest(a); guest != nil {
		transcript, err = r.inGuest(t.Context(), *guest, program, a.args(v))
	} else {
		transcript, err = r.onHost(t.Context(), program, a.args(v))
	}
	run := trial{Transcript: transcript, markers: r.markers, speedup: speedup, traced: v.traced}
	if err == nil && v.confined != nil {
		err = a.judgePromptness(run, t.Logf)
	} else if err == nil {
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
		fmt.Sprint("-speedup=", v.speedup()), fmt.Sprint("-trace=", v.traced), fmt.Sprint("-holders=", v.holders), fmt.Sprint("-for=", cmp.Or(a.Length, 2*time.Hour)),
	}
	for _, want := range a.Leaks {
		args = append(args, "-until="+string(want.Resource))
	}
	return append(args, fmt.Sprint("-named=", v.confined != nil), a.Case)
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
	tokens := r.guests
	if guest.Container.CPU > 0 {
		tokens = r.throttled
	}
	tokens <- struct{}{}
	defer func() { <-tokens }()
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
