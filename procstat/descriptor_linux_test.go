package procstat

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func list(t testing.TB, p *Process) (all []Descriptor) {
	t.Helper()
	for d, err := range p.Descriptors() {
		check(t, err)
		all = append(all, d)
	}
	return all
}

func describe(t *testing.T, p *Process, fd int) Descriptor {
	t.Helper()
	for d, err := range p.Descriptors() {
		if check(t, err); d.Number == fd {
			return d
		}
	}
	t.Fatalf("descriptor %d is not listed", fd)
	return Descriptor{}
}

func keep(t testing.TB, fd int) int {
	t.Cleanup(func() { unix.Close(fd) })
	return fd
}

// numberOf returns the descriptor of a file, connection or listener, and closes
// it when the test ends.
func numberOf(t *testing.T, c interface{ Close() error }) (fd int) {
	t.Helper()
	t.Cleanup(func() { c.Close() })
	check(t, must(c.(syscall.Conn).SyscallConn()).Control(func(n uintptr) { fd = int(n) }))
	return fd
}

func TestCountAgreesWithTheDirectory(t *testing.T) {
	p := open(t)
	path := keep(t, must(unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)))
	at := 100
	for _, gap := range []int{0, longGap - 1, longGap, longGap + 1, 1, 500} {
		at = keep(t, must(unix.FcntlInt(uintptr(path), unix.F_DUPFD_CLOEXEC, at+1+gap)))
	}
	want := len(must(os.ReadDir("/proc/self/fd"))) - 1 // less ReadDir's own
	for _, p.sized = range []bool{p.sized, false} {
		if got := must(p.CountDescriptors()); got != want {
			t.Errorf("counted %d (cheap: %v), want %d", got, p.sized, want)
		}
	}
	if all := list(t, p); len(all) != want {
		t.Errorf("listed %d, want %d", len(all), want)
	}
	var limit unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	if got := must(p.DescriptorLimit()); uint64(got) != limit.Cur {
		t.Errorf("limit %d, want %d", got, limit.Cur)
	}
}

func TestKinds(t *testing.T) {
	p := open(t)
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	kept, gone := numberOf(t, must(os.Create(dir+"/kept"))), numberOf(t, must(os.Create(dir+"/gone")))
	check(t, os.Remove(dir+"/gone"))
	if d := describe(t, p, kept); d != (Descriptor{Number: kept, Kind: KindFile, Target: dir + "/kept"}) {
		t.Errorf("a file is %+v", d)
	}
	if d := describe(t, p, gone); d != (Descriptor{Number: gone, Kind: KindFile, Target: dir + "/gone", Deleted: true}) {
		t.Errorf("a deleted file is %+v", d)
	}
	var pipe [2]int
	check(t, unix.Pipe2(pipe[:], unix.O_CLOEXEC))
	keep(t, pipe[1])
	for want, fd := range map[Kind]int{
		KindPipe:    pipe[0],
		KindEpoll:   must(unix.EpollCreate1(unix.EPOLL_CLOEXEC)),
		KindEventfd: must(unix.Eventfd(0, unix.EFD_CLOEXEC)),
		KindInotify: must(unix.InotifyInit1(unix.IN_CLOEXEC)),
		KindSocket:  must(unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)),
	} {
		d := describe(t, p, keep(t, fd))
		if d.Kind != want || d.Target != must(os.Readlink("/proc/self/fd/"+strconv.Itoa(fd))) {
			t.Errorf("a %s is %+v", want, d)
		}
	}
}

func TestInotifyInstancesAreCounted(t *testing.T) {
	p := open(t)
	before := must(p.CountInotify())
	keep(t, must(unix.InotifyInit1(unix.IN_CLOEXEC)))
	keep(t, must(unix.InotifyInit1(unix.IN_CLOEXEC|unix.IN_NONBLOCK)))
	keep(t, must(unix.EpollCreate1(unix.EPOLL_CLOEXEC)))
	numberOf(t, must(os.Open("/dev/null")))
	if got := must(p.CountInotify()); got != before+2 {
		t.Errorf("counted %d, want %d", got, before+2)
	}
	want := string(must(os.ReadFile("/proc/sys/fs/inotify/max_user_instances")))
	if got := must(p.InotifyLimit()); strconv.Itoa(got)+"\n" != want {
		t.Errorf("the limit is %d, want %s", got, want)
	}
}

func connect(t *testing.T, network, address string) (l net.Listener, client, server net.Conn) {
	t.Helper()
	l = must(net.Listen(network, address))
	client = must(net.Dial(network, l.Addr().String()))
	server = must(l.Accept())
	t.Cleanup(func() { l.Close(); client.Close(); server.Close() })
	return l, client, server
}

func TestSockets(t *testing.T) {
	p := open(t)
	expect := func(c interface{ Close() error }, want Socket) {
		t.Helper()
		if got := describe(t, p, numberOf(t, c)).Socket; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	addresses := []string{"127.0.0.1:0"}
	if l, err := net.Listen("tcp", "[::1]:0"); err == nil {
		l.Close()
		addresses = append(addresses, "[::1]:0")
	}
	for _, address := range addresses {
		l, client, server := connect(t, "tcp", address)
		at, from := l.Addr().(*net.TCPAddr).AddrPort(), client.LocalAddr().(*net.TCPAddr).AddrPort()
		expect(l, Socket{Protocol: "tcp", Direction: Listening, Local: at})
		expect(client, Socket{Protocol: "tcp", Direction: Outbound, Local: from, Peer: at})
		expect(server, Socket{Protocol: "tcp", Direction: Inbound, Local: at, Peer: from})
	}

	path := filepath.Join(t.TempDir(), "s")
	l, client, server := connect(t, "unix", path)
	expect(l, Socket{Protocol: "unix", Direction: Listening, Path: path})
	expect(client, Socket{Protocol: "unix", Direction: Outbound, Path: path})
	expect(server, Socket{Protocol: "unix", Direction: Inbound, Path: path})

	bound := must(net.ListenPacket("udp", "127.0.0.1:0"))
	sender := must(net.Dial("udp", bound.LocalAddr().String()))
	at, from := bound.LocalAddr().(*net.UDPAddr).AddrPort(), sender.LocalAddr().(*net.UDPAddr).AddrPort()
	expect(bound, Socket{Protocol: "udp", Local: at})
	expect(sender, Socket{Protocol: "udp", Direction: Outbound, Local: from, Peer: at})
}

func TestWildcardListeners(t *testing.T) {
	l := listeners{netip.MustParseAddrPort("0.0.0.0:80"): true, netip.MustParseAddrPort("[::]:443"): true}
	for local, want := range map[string]bool{
		"10.0.0.1:80": true, "[::1]:80": false, "10.0.0.1:443": true, "[::1]:443": true, "10.0.0.1:81": false,
	} {
		if l.accepts(netip.MustParseAddrPort(local)) != want {
			t.Errorf("accepts(%s) is not %v", local, want)
		}
	}
}

func TestResetConnectionKeepsItsPeerAndItsError(t *testing.T) {
	p := open(t)
	p.sized = false
	l, client, server := connect(t, "tcp", "127.0.0.1:0")
	fd := numberOf(t, client)
	flags := must(unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0))
	check(t, server.(*net.TCPConn).SetLinger(0))
	check(t, server.Close())

	eventually(t, "the reset", func() bool { return describe(t, p, fd).Socket.PeerClosed })
	if s := describe(t, p, fd).Socket; s.Peer.String() != l.Addr().String() || s.Direction != Outbound {
		t.Errorf("got %+v, want outbound to %s", s, l.Addr())
	}
	must(p.CountDescriptors())
	if now := must(unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)); now != flags {
		t.Errorf("flags went from %#x to %#x", flags, now)
	}
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, unix.ECONNRESET) {
		t.Errorf("the owner's read gave %v, want the reset", err)
	}
}

func BenchmarkTenThousandSockets(b *testing.B) {
	p := open(b)
	for range 10_000 {
		keep(b, must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)))
	}
	oldKernel := open(b)
	oldKernel.sized = false
	for _, bm := range []struct {
		name string
		run  func()
	}{
		{"count", func() { must(p.CountDescriptors()) }},
		{"count before Linux 6.2", func() { must(oldKernel.CountDescriptors()) }},
		{"os.ReadDir", func() { must(os.ReadDir("/proc/self/fd")) }},
		{"describe", func() { check(b, p.describeAll(func(Descriptor) bool { return true })) }},
	} {
		b.Run(bm.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				bm.run()
			}
		})
	}
}
