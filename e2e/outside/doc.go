// Package outside tests leakguard inspect and watch on processes that it starts, in a PID namespace of its own
// and in a QEMU guest. Run it with "make e2e".
//
// LEAKGUARD_E2E_FULL=1 adds every release of Go, arm64 under an emulator, PIE and cgo builds, released programs,
// runc and a real API server.
package outside
