// Package leakguard finds leaks from inside a running process. It says whether
// growth is a leak, how long there is until the limit and which line of code it
// comes from, and it can leave gracefully before the kernel kills the process.
//
// Start it early in main:
//
//	ctx, stop := context.WithCancelCause(ctx)
//	guard, err := leakguard.Start(ctx, leakguard.Options{
//		Dir:     "/var/run/leakguard",
//		Restart: leakguard.RestartOptions{Shutdown: stop, ExitAfter: time.Minute},
//	})
//	if err != nil {
//		return err
//	}
//	defer guard.Stop()
//	return errors.Join(serve(ctx), guard.Err())
//
// With the zero [Options] it only observes and logs.
//
// # Verdicts
//
// Each [Resource] is sampled every ten seconds and has a [Verdict]. Rising is
// not enough for [Leak]: the growth has to last, not slow down, and matter
// beside the limit. Nothing is a leak in the first ten minutes, because a
// controller's first LIST looks exactly like one. A cache that fills at a steady
// rate cannot be told from a leak until it levels off.
//
// While a resource grows, the guard compares censuses of the heap, goroutines,
// descriptors and children, and reads short execution traces, to find the
// [Suspect]. Read the results from the log, [Guard.Status] or an [Event]; the
// packages promguard, otelguard and httpguard export them.
//
// # Evidence and restarts
//
// With [Options.Dir] set, each incident leaves a bundle of profiles and findings,
// and a flight record tells the next life how this one ended.
//
// With [RestartOptions.Shutdown] set, a leak that is about to reach its limit
// ends in the application's own graceful shutdown. The guard sends no signal,
// and exits the process only if [RestartOptions.ExitAfter] is set.
//
// # Toward the host
//
// The guard has no global state or signal handler, opens no port or connection,
// changes no runtime setting and forces no collection. Several guards can run in
// one process. Off Linux, the heap, goroutines and threads are still watched.
package leakguard
