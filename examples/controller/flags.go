package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A leak is a bug that the -leak flag switches on.
type leak string

const (
	noLeak      leak = "none"
	probeLeak   leak = "probe"   // a health check does not close its response bodies
	metricLeak  leak = "metric"  // the series of deleted Widgets are kept
	cacheLeak   leak = "cache"   // finished Jobs are never deleted
	mapLeak     leak = "map"     // a side map keeps the Widgets that have been deleted
	mixtureLeak leak = "mixture" // the metric leak, and each reconcile leaves a goroutine behind
	runawayLeak leak = "runaway" // a Widget's Job is launched again at every check
)

// defaultJobBudget is far more Jobs than the example should ever run at once.
const defaultJobBudget = 100

type flags struct {
	leak    leak
	speedup float64
	budgets map[leakguard.Resource]float64

	dir, terminationLog string

	backend                                      string
	healthAddress, metricsAddress, reportAddress string

	namespace string
}

// parseFlags reports a mistake on out as well as returning it.
func parseFlags(args []string, out io.Writer) (flags, error) {
	f := flags{leak: noLeak, budgets: map[leakguard.Resource]float64{"app:jobs": defaultJobBudget}}
	set := flag.NewFlagSet(controllerName, flag.ContinueOnError)
	set.SetOutput(out)
	set.Func("leak", "the `bug` to switch on: none, probe, metric, cache, map, mixture or runaway", f.setLeak)
	set.Func("budget", "a `resource=amount` to stay under, such as fds=400 or heap=64Mi; may be repeated (default app:jobs=100)", f.addBudget)
	set.Float64Var(&f.speedup, "speedup", 1, "for demos: run the guard and the controller's timers this many times faster")
	set.StringVar(&f.dir, "dir", "", "where the guard keeps evidence (default /var/run/leakguard, or else a temporary directory)")
	set.StringVar(&f.terminationLog, "termination-log", "", "the file that receives a restart's cause (default /dev/termination-log, if it exists)")
	set.StringVar(&f.namespace, "namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), "default"), "the namespace of the Widgets and the leader's Lease")
	set.StringVar(&f.backend, "backend", "", "the `URL` of a service that readiness depends on (default this replica's own /healthz)")
	set.StringVar(&f.healthAddress, "health-address", "127.0.0.1:8081", "where to serve /healthz and /readyz")
	set.StringVar(&f.metricsAddress, "metrics-address", "127.0.0.1:8080", "where to serve /metrics")
	set.StringVar(&f.reportAddress, "report-address", "127.0.0.1:8082", "where to serve the guard's report, which has no authentication")
	if err := set.Parse(args); err != nil {
		return f, err
	}
	err := f.complete(set.Args())
	if err != nil {
		_, _ = fmt.Fprintln(out, err)
	}
	return f, err
}

func (f *flags) complete(rest []string) error {
	if len(rest) > 0 {
		return fmt.Errorf("unexpected argument %q; see -help", rest[0])
	}
	if math.IsNaN(f.speedup) || f.speedup < 1 {
		return fmt.Errorf("-speedup is %v, and must be at least 1", f.speedup)
	}
	host, port, err := net.SplitHostPort(f.healthAddress)
	if err != nil {
		return fmt.Errorf("-health-address: %w", err)
	}
	f.backend = cmp.Or(f.backend, "http://"+net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)+"/healthz")
	return nil
}

func (f *flags) setLeak(s string) error {
	switch f.leak = leak(s); f.leak {
	case noLeak, probeLeak, metricLeak, cacheLeak, mapLeak, mixtureLeak, runawayLeak:
		return nil
	}
	return errors.New("want none, probe, metric, cache, map, mixture or runaway")
}

func (f *flags) addBudget(s string) error {
	name, amount, _ := strings.Cut(s, "=")
	quantity, err := resource.ParseQuantity(amount)
	if err != nil {
		return errors.New("want resource=amount, such as fds=400 or heap=64Mi")
	}
	f.budgets[leakguard.Resource(name)] = quantity.AsApproximateFloat64()
	return nil
}

// scale shortens one of the controller's own periods by -speedup.
func (f *flags) scale(d time.Duration) time.Duration {
	return max(time.Duration(float64(d)/f.speedup), time.Millisecond)
}
