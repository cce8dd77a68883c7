//go:build !linux

package main

import "log"

func main() { log.Fatal("guestinit runs only in a Linux guest") }
