// Rig shows what a program finds in the guest, and then outgrows a limit that
// was lowered in place.
package main

import (
	"bytes"
	"fmt"
	"log"
	"net"
	"os"
	"time"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Println("hello from the sidecar")
		time.Sleep(time.Hour)
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("life=%s pid=%d uid=%d interfaces=%d sidecar=%q\n",
		os.Getenv("VM_LIFE"), os.Getpid(), os.Getuid(), len(interfaces), os.Getenv("VM_SIDECAR"))
	fmt.Fprintln(os.Stderr, os.WriteFile("/readonly/file", nil, 0o600))
	for _, path := range []string{"/out/life" + os.Getenv("VM_LIFE"), "/dev/termination-log"} {
		if err := os.WriteFile(path, []byte("goodbye"), 0o600); err != nil {
			log.Fatal(err)
		}
	}
	if os.Getenv("VM_LIFE") == "0" {
		os.Exit(3)
	}
	fmt.Println("shrink now")
	var kept [][]byte
	for range 100 {
		time.Sleep(10 * time.Millisecond)
		kept = append(kept, bytes.Repeat([]byte{1}, 1<<20))
	}
	fmt.Println("survived with", len(kept), "MiB")
}
