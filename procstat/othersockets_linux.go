package procstat

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"unique"

	"golang.org/x/sys/unix"
)

// maxSockets bounds what is kept of another process's sockets. Of any more, only the protocol is known.
const maxSockets = 1 << 17

// describeOthers lists another process's descriptors twice: for its sockets' inodes, and then with what the tables say of those.
func (p *Process) describeOthers(yield func(Descriptor) bool) error {
	sockets := socketTable{}
	if err := p.describeEach(func(d Descriptor) bool {
		if d.Kind == KindSocket {
			sockets[inodeOf(d)] = unique.Handle[Socket]{}
		}
		return len(sockets) < maxSockets
	}); err != nil {
		return err
	}
	if err := p.readTables(sockets); err != nil {
		return err
	}
	p.mu.Lock()
	sockets.recall(p.sockets)
	p.sockets = sockets
	p.mu.Unlock()
	return p.describeEach(func(d Descriptor) bool {
		if d.Kind == KindSocket {
			if d.Socket = sockets.get(inodeOf(d)); d.Socket.Protocol == "" {
				d.Socket.Protocol = p.protocolOf(d.Number)
			}
		}
		return yield(d)
	})
}

func inodeOf(socket Descriptor) uint64 {
	inode, _ := strconv.ParseUint(strings.Trim(strings.TrimPrefix(socket.Target, "socket:"), "[]"), 10, 64)
	return inode
}

func (t socketTable) get(inode uint64) Socket {
	if s := t[inode]; s != (unique.Handle[Socket]{}) {
		return s.Value()
	}
	return Socket{}
}

// recall describes the connections that the kernel has dropped since an earlier listing.
func (t socketTable) recall(earlier socketTable) {
	for inode := range t {
		if was := earlier.get(inode); t.get(inode).Protocol == "" && was.Peer.IsValid() {
			was.PeerClosed = was.Protocol == "tcp"
			t[inode] = unique.Make(was)
		}
	}
}

// protocolOf asks for the kernel's name of a socket that is in no table.
func (p *Process) protocolOf(fd int) string {
	var name [32]byte
	_, _ = unix.Getxattr(p.path("fd/"+strconv.Itoa(fd)), "system.sockprotoname", name[:]) // without it, the protocol is "other"
	for _, protocol := range [...]string{"tcp", "udp", "unix", "netlink", "packet"} {
		if strings.Contains(strings.ToLower(string(name[:])), protocol) {
			return protocol
		}
	}
	return "other"
}

// readTables describes those of the sockets that the process's network namespace lists.
func (p *Process) readTables(sockets socketTable) error {
	if len(sockets) == 0 {
		return nil
	}
	// Each table lists its listeners first, and one of IPv6 may accept connections of IPv4.
	listening := listeners{}
	for _, table := range [...]string{"tcp6", "tcp", "udp6", "udp", "unix"} {
		inodeField, describe := 9, func(fields []string) Socket { return parseIPSocket(strings.TrimSuffix(table, "6"), fields, listening) }
		if table == "unix" {
			inodeField, describe = 6, parseUnixSocket
		}
		err := eachRow(p.path("net/"+table), func(fields []string) {
			if len(fields) <= inodeField {
				return
			}
			inode, err := strconv.ParseUint(fields[inodeField], 10, 64)
			if _, ours := sockets[inode]; ours && err == nil {
				sockets[inode] = unique.Make(describe(fields))
			}
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel may have no IPv6
			return err
		}
	}
	return nil
}

// eachRow streams a table, which on a node may have a million rows of other processes'.
func eachRow(path string, visit func(fields []string)) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	rows := bufio.NewScanner(f)
	for rows.Scan() {
		visit(strings.Fields(rows.Text()))
	}
	return rows.Err()
}

// parseIPSocket reads "sl local_address rem_address st ...".
func parseIPSocket(protocol string, fields []string, listening listeners) Socket {
	s := Socket{Protocol: protocol, Local: parseAddress(fields[1]), Peer: parseAddress(fields[2])}
	state, _ := strconv.ParseUint(fields[3], 16, 8)
	switch tcp := protocol == "tcp"; {
	case tcp && state == unix.BPF_TCP_LISTEN:
		s.Direction, listening[s.Local] = Listening, true
	case !s.Peer.IsValid():
	case tcp && listening.accepts(s.Local):
		s.Direction, s.Peer = Inbound, netip.AddrPortFrom(s.Peer.Addr(), 0)
	default:
		s.Direction, s.Local = Outbound, netip.AddrPortFrom(s.Local.Addr(), 0)
	}
	s.PeerClosed = protocol == "tcp" && state == unix.BPF_TCP_CLOSE_WAIT
	return s
}

// parseAddress reads "0100007F:1F90", in which each four bytes of the address are one number of the machine's.
func parseAddress(text string) netip.AddrPort {
	host, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(host)
	for word := raw; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, ok := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	if !ok || port == 0 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// parseUnixSocket reads "Num RefCount Protocol Flags Type St Inode Path". An accepted socket has its listener's path.
func parseUnixSocket(fields []string) Socket {
	const accepting, connected = "00010000", "03"
	s := Socket{Protocol: "unix", Path: strings.Join(fields[7:], " ")}
	switch {
	case fields[3] == accepting:
		s.Direction = Listening
	case fields[5] == connected && s.Path != "":
		s.Direction = Inbound
	case fields[5] == connected: // or half of a pair
		s.Direction = Outbound
	}
	return s
}
