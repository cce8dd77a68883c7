//go:build with_cgo

package main

// #include <stdlib.h>
// #include <unistd.h>
import "C"

import "unsafe"

// foreign points to C memory that has been unmapped, from a goroutine that is mostly in C.
var foreign unsafe.Pointer

func init() {
	go func() {
		for {
			foreign = C.malloc(64 << 20)
			C.usleep(500)
			C.free(foreign)
			C.usleep(500)
		}
	}()
}
