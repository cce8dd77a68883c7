package main

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const readOnlyFlags = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// A mount is the arguments of mount(2).
type mount struct {
	source, target, kind string
	flags                uintptr
	data                 string
}

func bind(source, target string) mount {
	return mount{source: source, target: target, flags: unix.MS_BIND | unix.MS_REC}
}

func readOnly(target string) mount {
	return mount{target: target, flags: unix.MS_BIND | unix.MS_REMOUNT | readOnlyFlags}
}

// mountAll mounts in order, making each target if needed.
func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.data); err != nil {
			return fmt.Errorf("mount %+v: %w", m, err)
		}
	}
	return nil
}
