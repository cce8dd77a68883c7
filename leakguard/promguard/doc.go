// Package promguard exports a guard's findings to Prometheus, and lets the guard
// find metrics whose labels leak.
//
// With controller-runtime, whose registry is metrics.Registry:
//
//	guard, err := leakguard.Start(ctx, leakguard.Options{
//		Censuses: []leakguard.Census{promguard.NewCensus(metrics.Registry)},
//	})
//	if err != nil {
//		return err
//	}
//	metrics.Registry.MustRegister(promguard.NewCollector(guard))
//
// The metrics start with leakguard_, and are listed in docs/metrics.md. Alert on
// leakguard_verdict, not on a rate: healthy programs grow too. A figure that is
// unknown, such as the time to a limit that nothing is heading for, has no
// series. Suspects are never labels, since there is no bound on them; they are in
// the log and the evidence.
//
// With two guards in one process, give each a label of its own, by registering its
// collector through prometheus.WrapRegistererWith.
package promguard
