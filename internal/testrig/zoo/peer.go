package zoo

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
)

// serve is the server's process. It prints its address, and ends with its standard input.
func serve(c Case) error {
	if c.Serve == nil {
		return fmt.Errorf("%s has no server", c.Name)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	ended := make(chan error, 2)
	go func() { ended <- c.Serve(listener) }()
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		ended <- err
	}()
	return <-ended
}

// startPeer starts the case's server, unless the guest has done so outside the pod.
func startPeer(c Case) (address string, stop func(), err error) {
	if address := os.Getenv(vm.EnvSidecar); address != "" || c.Serve == nil {
		return address, func() {}, nil
	}
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	cmd := exec.Command(self, "-serve", c.Name)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return "", nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = stdin.Close()
		_ = cmd.Wait() // it has printed its own error
	}
	address, err = bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		stop()
		return "", nil, fmt.Errorf("the server gave no address: %w", err)
	}
	return strings.TrimSpace(address), stop, nil
}
