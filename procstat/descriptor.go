package procstat

import (
	"iter"
	"net/netip"
	"strings"
	"unique"
)

// A Kind says what a descriptor refers to. Besides the constants it can be the
// kernel's own name for an object, such as "timerfd", "io_uring" or "bpf-map".
type Kind string

// The common kinds of descriptor.
const (
	KindFile    Kind = "file" // anything with a path: directories, devices and FIFOs too
	KindSocket  Kind = "socket"
	KindPipe    Kind = "pipe"
	KindEpoll   Kind = "epoll"
	KindEventfd Kind = "eventfd"
	KindInotify Kind = "inotify"
	KindPidfd   Kind = "pidfd" // os/exec holds one for each child until Wait
)

// A Descriptor is one open file descriptor.
type Descriptor struct {
	Number int
	Kind   Kind
	// Target is a file's path, or else the kernel's name for the object, such
	// as "socket:[4711]". It is empty if a path is too long to be told.
	Target string
	// Deleted reports that the file's path has been removed.
	Deleted bool
	// Socket is set if Kind is KindSocket.
	Socket Socket
}

// A Direction says how a socket came by its peer.
type Direction string

// The directions of a socket.
const (
	Unconnected Direction = ""          // no peer, or half of a socket pair
	Listening   Direction = "listening" // accepts connections
	Inbound     Direction = "inbound"   // accepted; for TCP, at a port on which the process still listens
	Outbound    Direction = "outbound"  // dialled
)

// A Socket describes a socket's ends.
//
// Another process's are read from the kernel's tables, which drop a connection about a minute after it has
// ended. It is then [Unconnected], unless an earlier listing saw it. Ephemeral ports are left out, and so is the
// path that a Unix socket dialled.
type Socket struct {
	// Protocol is "tcp", "udp", "unix", "netlink", "packet" or "other".
	Protocol  string
	Direction Direction
	// Local and Peer are the addresses of an IP socket; the zero value means
	// none. Peer is still known after the connection has ended.
	Local, Peer netip.AddrPort
	// Path is the name that a Unix socket dialled, was accepted at or is bound
	// to. An abstract name starts with "@".
	Path string
	// PeerClosed reports that the other end of a TCP connection has closed or
	// reset it, and this end has not been closed.
	PeerClosed bool
}

// A socketTable has sockets by inode. Those that leak are mostly alike, and share their description.
type socketTable map[uint64]unique.Handle[Socket]

// CountDescriptors returns the number of open descriptors, the Process's own
// included. It does not allocate.
func (p *Process) CountDescriptors() (int, error) { return p.countDescriptors() }

// CountIsCheap reports whether [Process.CountDescriptors] is one system call,
// as on Linux 6.2 and later. Otherwise it is a short one for each descriptor.
func (p *Process) CountIsCheap() bool { return p.sized }

// DescriptorLimit returns the soft RLIMIT_NOFILE as it is now. It does not
// allocate. The count can exceed a limit that was lowered.
func (p *Process) DescriptorLimit() (int, error) { return p.descriptorLimit() }

// CountInotify returns how many descriptors are inotify instances. It takes two
// short system calls for each open descriptor, and does not allocate.
func (p *Process) CountInotify() (int, error) { return p.countInotify() }

// InotifyLimit returns fs.inotify.max_user_instances as it is now. All of a
// user's processes on the machine share it. It does not allocate.
func (p *Process) InotifyLimit() (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inotifyLimit == nil {
		return 0, p.inotifyErr
	}
	n, err := p.inotifyLimit.Number(&p.buf)
	return int(n), err
}

// Descriptors yields the open descriptors by rising number. It keeps none of
// them in memory and opens nothing, so it works with the table full. After an
// error it yields no more.
//
// It is no snapshot: descriptors opened or closed meanwhile may be left out.
func (p *Process) Descriptors() iter.Seq2[Descriptor, error] {
	return func(yield func(Descriptor, error) bool) {
		if err := p.describeAll(func(d Descriptor) bool { return yield(d, nil) }); err != nil {
			yield(Descriptor{}, err)
		}
	}
}

// parseLink reads a link of /proc/self/fd: "/a/path", "/a/path (deleted)",
// "pipe:[4711]", "anon_inode:[eventfd]" or "anon_inode:inotify".
func parseLink(number int, link string) Descriptor {
	d := Descriptor{Number: number, Kind: KindFile, Target: link}
	kind, rest, special := strings.Cut(link, ":")
	if !special || strings.HasPrefix(link, "/") {
		d.Target, d.Deleted = strings.CutSuffix(link, " (deleted)")
		return d
	}
	if kind == "anon_inode" {
		kind = strings.Trim(rest, "[]")
	}
	if d.Kind = Kind(kind); kind == "eventpoll" {
		d.Kind = KindEpoll
	}
	return d
}
