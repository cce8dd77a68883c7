// Package otelguard exports a guard's findings through OpenTelemetry: metrics
// for each resource, and a span for each incident.
//
//	unregister, err := otelguard.Register(guard)
//	if err != nil {
//		return err
//	}
//	defer unregister()
//
// It uses the global providers unless it is given others, and never sets one.
// Shut the providers down after unregister has returned: their last flush then
// carries the span of a restart.
//
// An incident can last for weeks and end in a kill, so its span is not held
// open. Each step (the leak, its evidence, the restart) is a span that is ended
// at once and links to the first. The spans are kept by a sampler that keeps a
// fraction of traces, and by any that follows the parent. Only one that keeps
// nothing, such as always_off, calls for a provider of the guard's own.
//
// By the values of OTEL_TRACES_SAMPLER, a span is:
//
//   - always_on, parentbased_always_on: kept.
//   - traceidratio, parentbased_traceidratio: kept, under a trace ID that passes any ratio from 1e-7.
//   - parentbased_always_off, or parentbased_traceidratio at 0: kept, as the child of a
//     sampled parent that the backend will not have.
//   - always_off, or traceidratio at 0: lost. OpenTelemetry's error handler is told once.
//
// Names and attributes are listed in docs/metrics.md. For logs, give the guard
// a logger that is bridged to OpenTelemetry.
package otelguard
