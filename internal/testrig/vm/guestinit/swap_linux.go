package main

import (
	"encoding/binary"
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// setUpSwap does what mkswap and swapon do, with a file of this size. 0 means no swap.
func setUpSwap(size int64) error {
	if size == 0 {
		return nil
	}
	const path, page, signature = rootfs + "/swap", 4096, "SWAPSPACE2"
	// The first page has the version and the number of the last page at 1024, and ends with the signature.
	header := make([]byte, page)
	binary.NativeEndian.PutUint32(header[1024:], 1)
	binary.NativeEndian.PutUint32(header[1028:], uint32(size/page-1))
	copy(header[page-len(signature):], signature)

	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(header)
	if err := errors.Join(err, unix.Fallocate(int(f.Fd()), 0, 0, size), f.Sync(), f.Close()); err != nil {
		return err
	}
	name := []byte(path + "\x00")
	if _, _, errno := unix.Syscall(unix.SYS_SWAPON, uintptr(unsafe.Pointer(&name[0])), 0, 0); errno != 0 {
		return os.NewSyscallError("swapon", errno)
	}
	return nil
}
