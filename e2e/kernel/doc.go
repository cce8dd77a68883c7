// Package kernel tests the guard under a real kernel's limits, in a QEMU guest.
// Run it with "make e2e": each case once, on cgroup v1 and v2 in turn. With
// LEAKGUARD_E2E_FULL=1 each runs on both, and so does its unguarded control.
//
// LEAKGUARD_E2E_STORY=1 logs the events of the runs that pass, too, and the flag
// -artifacts keeps each run's evidence.
package kernel
