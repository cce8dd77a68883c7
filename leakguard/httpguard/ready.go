package httpguard

import (
	"net/http"

	"github.com/leakguard/go-leakguard/leakguard"
)

// Readiness returns a check that fails from the moment that a restart turns
// readiness off, so that traffic moves away before the shutdown. A leak alone
// does not fail it. It can be passed as a controller-runtime healthz.Checker.
//
// Do not use it for liveness: the kubelet would cut the graceful restart short.
func Readiness(guard *leakguard.Guard) func(*http.Request) error {
	return func(*http.Request) error { return guard.Ready() }
}
