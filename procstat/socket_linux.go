package procstat

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// listeners is the set of IP addresses at which the process accepts connections.
type listeners map[netip.AddrPort]bool

func (l *listeners) note(fd int) {
	if !isListening(fd) {
		return
	}
	name, _ := unix.Getsockname(fd) // nil if closed meanwhile
	if addr := addrPort(name); addr.IsValid() {
		if *l == nil {
			*l = listeners{}
		}
		(*l)[addr] = true
	}
}

func (l listeners) accepts(local netip.AddrPort) bool {
	return l[local] ||
		l[netip.AddrPortFrom(netip.IPv6Unspecified(), local.Port())] ||
		local.Addr().Is4() && l[netip.AddrPortFrom(netip.IPv4Unspecified(), local.Port())]
}

func isListening(fd int) bool {
	on, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
	return err == nil && on != 0
}

// describeSocket reports false if fd is not a socket. It must never ask for
// SO_ERROR, which clears the error that the socket's owner is due.
func describeSocket(fd int, listening listeners) (Descriptor, bool) {
	family, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	var st unix.Stat_t
	if err != nil || unix.Fstat(fd, &st) != nil {
		return Descriptor{}, false
	}
	d := Descriptor{Number: fd, Kind: KindSocket, Target: "socket:[" + strconv.FormatUint(st.Ino, 10) + "]"}
	switch family {
	case unix.AF_INET, unix.AF_INET6:
		d.Socket = describeIP(fd, family, listening)
	case unix.AF_UNIX:
		d.Socket = describeUnix(fd)
	case unix.AF_NETLINK:
		d.Socket.Protocol = "netlink"
	case unix.AF_PACKET:
		d.Socket.Protocol = "packet"
	default:
		d.Socket.Protocol = "other"
	}
	return d, true
}

func describeIP(fd, family int, listening listeners) Socket {
	s := Socket{Protocol: "other", Peer: lastPeer(fd, family)}
	name, _ := unix.Getsockname(fd)
	if local := addrPort(name); local.Port() != 0 {
		s.Local = local
	}
	if s.Peer.IsValid() {
		s.Direction = Outbound
	}
	switch protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL); protocol {
	case unix.IPPROTO_UDP:
		s.Protocol = "udp"
	case unix.IPPROTO_TCP, unix.IPPROTO_MPTCP: // Go listens with MPTCP where it can
		s.Protocol = "tcp"
		var state [1]byte // the first field of struct tcp_info
		getsockopt(fd, unix.IPPROTO_TCP, unix.TCP_INFO, state[:])
		s.PeerClosed = s.Peer.IsValid() && (state[0] == unix.BPF_TCP_CLOSE_WAIT || state[0] == unix.BPF_TCP_CLOSE)
		switch {
		case s.Peer.IsValid() && listening.accepts(s.Local):
			s.Direction = Inbound
		case !s.Peer.IsValid() && isListening(fd):
			s.Direction = Listening
		}
	}
	return s
}

func describeUnix(fd int) Socket {
	local, _ := unix.Getsockname(fd)
	peer, _ := unix.Getpeername(fd)
	s := Socket{Protocol: "unix", Path: unixPath(local)}
	switch {
	case peer == nil && isListening(fd):
		s.Direction = Listening
	case unixPath(peer) != "":
		s.Direction, s.Path = Outbound, unixPath(peer)
	case peer != nil && s.Path != "": // an accepted socket has its listener's name
		s.Direction = Inbound
	}
	return s
}

// lastPeer returns an IP socket's peer. Leaked connections are mostly dead
// ones, which /proc/net/tcp drops and getpeername refuses; SO_PEERNAME still
// answers. It insists on a buffer no longer than the family's address.
func lastPeer(fd, family int) netip.AddrPort {
	var raw [unix.SizeofSockaddrInet6]byte
	size := len(raw)
	if family == unix.AF_INET {
		size = unix.SizeofSockaddrInet4
	}
	if !getsockopt(fd, unix.SOL_SOCKET, unix.SO_PEERNAME, raw[:size]) {
		name, _ := unix.Getpeername(fd) // sandboxed kernels lack the option
		return addrPort(name)
	}
	port := binary.BigEndian.Uint16(raw[2:])
	if family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port)
	}
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])).Unmap(), port)
}

func getsockopt(fd, level, option int, value []byte) bool {
	size := uint32(len(value))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), uintptr(level), uintptr(option),
		uintptr(unsafe.Pointer(&value[0])), uintptr(unsafe.Pointer(&size)), 0)
	return errno == 0
}

func addrPort(name unix.Sockaddr) netip.AddrPort {
	switch a := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

func unixPath(name unix.Sockaddr) string {
	if a, ok := name.(*unix.SockaddrUnix); ok && a.Name != "@" { // "@" is how no name arrives
		return a.Name
	}
	return ""
}
