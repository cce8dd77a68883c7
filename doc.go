// Package goleakguard has no code: import github.com/leakguard/go-leakguard/leakguard.
//
// leakguard finds leaks of memory, descriptors and goroutines from inside a
// running process, names the line, and can restart the process gracefully
// before the kernel kills it.
//
//   - leakguard is the guard.
//   - leakguard/promguard and leakguard/otelguard export its findings.
//   - leakguard/httpguard serves a report page and a readiness check.
//   - leakguard/leaktest finds leaks in your tests.
//   - cmd/leakguard judges recorded metrics, and renders evidence.
//   - procstat, cgroup and trend are the readers and statistics, useful alone.
package goleakguard
