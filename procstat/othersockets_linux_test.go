package procstat_test

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/leakguard/go-leakguard/procstat"
)

// TestAnotherProcess hands descriptors to a child, which waits for its input to end.
func TestAnotherProcess(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	accepted, err := listener.Accept()
	check(err)
	doomed, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	peer, err := listener.Accept()
	check(err)
	local, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	check(err)
	child := exec.Command("sh", "-c", "ulimit -n 77; echo; read line")
	for _, socket := range []interface{ Close() error }{listener, dialled, accepted, doomed, local} {
		f, err := socket.(interface{ File() (*os.File, error) }).File()
		check(err)
		defer socket.Close()
		defer f.Close()
		child.ExtraFiles = append(child.ExtraFiles, f)
	}
	input, err := child.StdinPipe()
	check(err)
	output, err := child.StdoutPipe()
	check(err)
	check(child.Start())
	_, err = output.Read(make([]byte, 1))
	check(err)
	p, err := procstat.OpenPID(child.Process.Pid)
	check(err)
	defer p.Close()
	sockets := func(p *procstat.Process) map[int]procstat.Socket {
		all := map[int]procstat.Socket{}
		for d, err := range p.Descriptors() {
			check(err)
			all[d.Number] = d.Socket
		}
		return all
	}

	address, got := listener.Addr().(*net.TCPAddr).AddrPort(), sockets(p)
	if got[3].Direction != procstat.Listening || got[4].Direction != procstat.Outbound || got[4].Peer != address ||
		got[5].Direction != procstat.Inbound || got[5].Local != address || got[7].Path != local.Addr().String() || got[7].Direction != procstat.Listening {
		t.Errorf("got %+v", got)
	}
	if n, err := p.CountDescriptors(); n != len(got) || err != nil {
		t.Errorf("counted %d, %v; listed %d", n, err, len(got))
	}
	if n, err := p.DescriptorLimit(); n != 77 || err != nil {
		t.Errorf("the limit is %d, %v", n, err)
	}

	// A connection that is reset leaves the kernel's table at once.
	check(errors.Join(peer.(*net.TCPConn).SetLinger(0), peer.Close()))
	_, _ = doomed.Read(make([]byte, 1))
	if s := sockets(p)[6]; s.Peer != address || !s.PeerClosed {
		t.Errorf("after its reset, a connection that was seen is %+v", s)
	}
	late, err := procstat.OpenPID(child.Process.Pid)
	check(err)
	defer late.Close()
	if s := sockets(late)[6]; s != (procstat.Socket{Protocol: "tcp"}) {
		t.Errorf("after its reset, a connection that was never seen is %+v", s)
	}

	check(input.Close())
	_ = child.Wait()
	if _, err := p.Memory(); err == nil {
		t.Error("a process that has ended has memory")
	}
	if _, err := procstat.OpenPID(-1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no process gave %v", err)
	}
}
