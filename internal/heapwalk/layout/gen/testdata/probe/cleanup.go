//go:build go1.24

package main

import (
	"runtime"
	"weak"
)

func init() {
	p := new(*int)
	m.Store(0, weak.Make(p))
	runtime.AddCleanup(p, func(int) {}, 0)
}
