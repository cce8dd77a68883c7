// Package blame tests that the guard names the right line in each program of the
// zoo. Run it with "make e2e": each case once, and some of them also stripped and
// untraced. With LEAKGUARD_E2E_FULL=1 each runs ten times, and every leak in
// every variant.
//
// The cases that need gRPC or client-go are in examples/controller/internal/zoo.
package blame
