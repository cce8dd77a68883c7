//go:build !linux

package self

func noInotifyLeft() bool { return false }
