//go:build leakguard_corrupt

package main

import (
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

func init() {
	// One load in 64 to 8,192 is wrong: a low rate lets a walk get further.
	beforeWalk = func(seed uint64) { rt.Corrupt(64<<(seed%8), seed) }
	rest = 2 * time.Millisecond
}
