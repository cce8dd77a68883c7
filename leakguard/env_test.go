package leakguard

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"os"
	"strings"
	"testing"
	"time"
)

func coded() Options {
	opts, _ := Options{
		Dir:     "/coded",
		Limits:  map[Resource]float64{FDs: 50, Goroutines: 60},
		Gauges:  []Gauge{{Name: "a=b", Read: func(context.Context) (float64, error) { return 0, nil }}},
		Restart: RestartOptions{Shutdown: func(error) {}},
	}.withDefaults()
	return opts
}

func TestVariablesOverrideOptions(t *testing.T) {
	s := coded().withEnvironment([]string{
		"LEAKGUARD_DIR=/evidence", "LEAKGUARD_INTERVAL=30s", "LEAKGUARD_DISABLE=",
		"LEAKGUARD_LIMITS=memory=1536MiB, heap = 300M,fds=2k,app:a=b=7",
		"LEAKGUARD_PORT=tcp://x", "LEAKGUARD_INTERNAL_SERVICE_HOST=x", "HOME=/",
	})
	want := map[Resource]float64{Memory: 3 << 29, Heap: 3e8, FDs: 2000, Goroutines: 60, "app:a=b": 7}
	if s.Dir != "/evidence" || s.Interval != 30*time.Second || !maps.Equal(s.Limits, want) || s.Restart.DryRun || s.disabled || s.mistakes != nil {
		t.Errorf("%+v", s)
	}
	if s := coded().withEnvironment([]string{"LEAKGUARD_DRY_RUN=1"}); !s.Restart.DryRun || s.mistakes != nil {
		t.Errorf("%+v", s)
	}
}

func TestBadVariableIsIgnoredAndMakesADryRun(t *testing.T) {
	for _, entry := range []string{
		"LEAKGUARD_DISABLE=ture", "LEAKGUARD_DRY_RUN=maybe", "LEAKGUARD_DRYRUN=true", "LEAKGUARD_DISABLED=true", "LEAKGUARD_LIMIT=fds=9",
		"LEAKGUARD_INTERVAL=30", "LEAKGUARD_INTERVAL=1ns", "LEAKGUARD_INTERVAL=-5s",
		"LEAKGUARD_LIMITS=512Mi", "LEAKGUARD_LIMITS=fds=9,rss=1Gi", "LEAKGUARD_LIMITS=memory=512m", "LEAKGUARD_LIMITS=memory=512",
		"LEAKGUARD_LIMITS=fds=0", "LEAKGUARD_LIMITS=fds=NaN", "LEAKGUARD_LIMITS=fds=Inf", "LEAKGUARD_LIMITS=fds=",
	} {
		name, _, _ := strings.Cut(entry, "=")
		s := coded().withEnvironment([]string{entry, "LEAKGUARD_DRY_RUN=false"})
		if len(s.mistakes) != 1 || !strings.Contains(s.mistakes[0].Error(), name+" is ignored") ||
			!s.Restart.DryRun || s.disabled || s.Interval != defaultInterval || !maps.Equal(s.Limits, coded().Limits) {
			t.Errorf("%s: %+v", entry, s)
		}
	}
}

func TestBadVariableIsLoggedAsAnError(t *testing.T) {
	t.Setenv(envInterval, "soon")
	r := &rig{t: t}
	g, err := Start(t.Context(), Options{Logger: slog.New(slog.NewTextHandler(r, nil)), Restart: coded().Restart})
	if err != nil {
		t.Fatal(err)
	}
	g.engine.Flush(time.Minute)
	g.Stop()
	wantText(t, strings.Join(r.lines("level=ERROR"), ""), envInterval, "soon")
	wantText(t, strings.Join(r.lines("watching"), ""), `restarts="dry run"`)
}

func TestSwitchedOffGuardIsInert(t *testing.T) {
	t.Setenv(envDisable, "true")
	opts := everywhere(func() { t.Error("a callback was called") })
	opts.Logger, opts.Dir = slog.New(slog.DiscardHandler), t.TempDir()
	g, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	g.Relearn()
	<-g.Done()
	g.Subscribe(opts.OnEvent)()
	_, dumpErr := g.Dump(t.Context())
	status, _ := json.Marshal(g.Status())
	g.Stop()
	written, _ := os.ReadDir(opts.Dir)
	if !errors.Is(dumpErr, ErrStopped) || g.Err() != nil || g.Ready() != nil || len(g.History(Heap))+len(written) > 0 ||
		string(status) != `{"findings":[],"notes":["switched off by LEAKGUARD_DISABLE"]}` {
		t.Errorf("Dump: %v; wrote %v; %s", dumpErr, written, status)
	}
}
