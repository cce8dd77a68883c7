package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/testrig/vm/internal/wire"
)

// rootfs is where the container's file system is mounted.
const rootfs = "/ctr"

func main() {
	runtime.LockOSThread() // unshare and exec must share a thread
	spec, err := readSpec()
	if err != nil {
		log.Fatalf("this is the init of a guest, not for a host: %v", err)
	}
	if len(os.Args) == 3 && os.Args[1] == enterVerb {
		err := enter(spec, os.Args[2])
		fmt.Fprint(os.NewFile(enterErrorFD, "errors"), err)
		os.Exit(1)
	}
	if os.Getpid() != 1 {
		log.Fatal("this is the init of a guest, and must be process 1")
	}
	host, err := dialHost()
	if err != nil {
		log.Fatal(err) // the kernel panics, and the host shows the console
	}
	if err := serve(spec, host); err != nil {
		host.send(wire.Message{Failure: err.Error()})
	}
	host.send(wire.Message{Done: true})
	time.Sleep(time.Minute) // the host ends the guest
}

func readSpec() (spec wire.Spec, err error) {
	data, err := os.ReadFile("/" + wire.SpecFile)
	if err != nil {
		return spec, err
	}
	err = json.Unmarshal(data, &spec)
	return spec, err
}

// serve runs every life, and leaves the disk clean.
func serve(spec wire.Spec, host *link) error {
	if err := setUpMachine(); err != nil {
		return err
	}
	if err := errors.Join(setUpSwap(spec.Swap), setUpCgroups(spec)); err != nil {
		return err
	}
	for n := range spec.Lives {
		exit, err := runLife(spec, n, host)
		if err != nil {
			return fmt.Errorf("life %d: %w", n, err)
		}
		host.send(wire.Message{Exit: &exit})
	}
	messages := make([]byte, 1<<20)
	n, err := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, messages)
	if err != nil {
		return fmt.Errorf("read the kernel's log: %w", err)
	}
	host.send(wire.Message{KernelLog: string(messages[:n])})
	unix.Sync()
	return nil
}

func setUpMachine() error {
	const disk = "/dev/nvme0n1"
	for { // the driver finds it in the background; the host gives up if it never does
		if _, err := os.Stat(disk); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	err := mountAll(
		mount{source: "proc", target: "/proc", kind: "proc"},
		mount{source: "sysfs", target: "/sys", kind: "sysfs"},
		mount{source: "shm", target: "/dev/shm", kind: "tmpfs", data: "mode=1777"},
		mount{source: disk, target: rootfs, kind: "ext4", data: "noinit_itable"},
	)
	if err != nil {
		return err
	}
	if _, err := unix.Klogctl(unix.SYSLOG_ACTION_CLEAR, nil); err != nil { // the boot is of no interest
		return fmt.Errorf("clear the kernel's log: %w", err)
	}
	return raiseLoopback()
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return os.NewSyscallError("raise the loopback", unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

// A link is the serial port to the host. It is safe for concurrent use.
type link struct {
	mu  sync.Mutex
	out *json.Encoder
}

func dialHost() (*link, error) {
	if err := mountAll(mount{source: "dev", target: "/dev", kind: "devtmpfs"}); err != nil {
		return nil, err
	}
	port, err := os.OpenFile("/dev/ttyS1", os.O_WRONLY|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	raw := unix.Termios{Cflag: unix.B115200 | unix.CS8 | unix.CLOCAL}
	if err := unix.IoctlSetTermios(int(port.Fd()), unix.TCSETS, &raw); err != nil {
		return nil, os.NewSyscallError("set up the serial port", err)
	}
	return &link{out: json.NewEncoder(port)}, nil
}

func (l *link) send(m wire.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.out.Encode(m); err != nil {
		log.Fatal(err)
	}
}
