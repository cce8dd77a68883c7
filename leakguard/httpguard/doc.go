// Package httpguard puts a guard behind an HTTP server that you already run: a
// report page with [Handler], and a readiness check with [Readiness]. It opens
// no port and registers nothing by itself.
//
// With controller-runtime:
//
//	mgr.AddMetricsServerExtraHandler("/debug/leakguard", httpguard.Handler(guard))
//	mgr.AddReadyzCheck("leakguard", httpguard.Readiness(guard))
//
// # Who should be able to reach the handler
//
// Those who may reach /debug/pprof, and nobody else. The handler has no
// authentication of its own. It shows function names, source paths, file names,
// peers' addresses and the keys of profiler labels, and a POST makes the process
// take profiles. Serve it on loopback for kubectl port-forward, or behind the
// authentication of your metrics endpoint, and never through an Ingress.
package httpguard
