//go:build !linux

package sample

func noInotifyLeft() bool { return false }
