//go:build leakguard_corrupt

package main

import "github.com/leakguard/go-leakguard/internal/heapwalk/rt"

// One load in 64 to 8,192 is wrong: a low rate lets a walk get further.
func init() { beforeWalk = func(seed uint64) { rt.Corrupt(64<<(seed%8), seed) } }
