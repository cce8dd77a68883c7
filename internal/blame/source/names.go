package source

import (
	"net/netip"
	"path"
	"strconv"
	"strings"
	"unicode"

	"github.com/leakguard/go-leakguard/procstat"
)

// descriptorNames returns the groups that d belongs to, the widest first.
func descriptorNames(d procstat.Descriptor) []string {
	switch d.Kind {
	case procstat.KindSocket:
		return socketNames(d.Socket)
	case procstat.KindFile:
		if d.Target == "" {
			return []string{"open files"}
		}
		dir, file := path.Split(pathPattern(d.Target))
		return []string{"open files", "open files in " + dir, "open files " + dir + file}
	case procstat.KindPipe:
		return []string{"pipes"}
	case procstat.KindPidfd:
		return []string{"handles of child processes (pidfd)"}
	default:
		return []string{string(d.Kind) + " descriptors"}
	}
}

func socketNames(s procstat.Socket) []string {
	kind := s.Protocol + " sockets"
	switch s.Protocol {
	case "tcp", "udp":
		kind = strings.ToUpper(s.Protocol) + " sockets"
	case "unix":
		kind = "Unix sockets"
	}
	var wide, preposition string
	// The other end of an inbound socket, and this end of an outbound one, has
	// an ephemeral port, so neither is part of a name.
	address := s.Local
	switch s.Direction {
	case procstat.Outbound:
		wide, preposition, address = "outbound "+kind, kind+" to ", s.Peer
	case procstat.Inbound:
		wide, preposition = "inbound "+kind, "inbound "+kind+" at "
	case procstat.Listening:
		wide, preposition = "listening "+kind, "listening "+kind+" at "
	default:
		wide, preposition = "unconnected "+kind, "unconnected "+kind+" at "
	}
	switch {
	case s.Path != "":
		return uniq(wide, preposition+pathPattern(s.Path), preposition+s.Path)
	case address.Port() == 0, s.Protocol == "tcp" && s.Direction == procstat.Unconnected:
		// A refused connection keeps its ephemeral port.
		return []string{wide}
	}
	address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
	return []string{wide, preposition + "port " + strconv.Itoa(int(address.Port())), preposition + address.String()}
}

func uniq(wide, middle, narrow string) []string {
	if middle == narrow {
		return []string{wide, narrow}
	}
	return []string{wide, middle, narrow}
}

// pathPattern replaces what varies in a path by *: numbers, and words that
// look like hashes or generated names.
func pathPattern(p string) string {
	var b strings.Builder
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for p != "" {
		n := strings.IndexFunc(p, func(r rune) bool { return !isWord(r) })
		if n < 0 {
			n = len(p)
		}
		if n == 0 {
			n = strings.IndexFunc(p, isWord)
			if n < 0 {
				n = len(p)
			}
			b.WriteString(p[:n])
		} else {
			b.WriteString(wordPattern(p[:n]))
		}
		p = p[n:]
	}
	pattern := b.String()
	for strings.Contains(pattern, "*-*") { // a UUID or a date
		pattern = strings.ReplaceAll(pattern, "*-*", "*")
	}
	return pattern
}

func wordPattern(word string) string {
	stem := strings.TrimRightFunc(word, unicode.IsDigit)
	hex := len(word) >= 4 && strings.Trim(word, "0123456789abcdef") == ""
	switch mixed := strings.ContainsFunc(stem, unicode.IsDigit); {
	case mixed && len(word) <= 3:
		return word // k8s
	case mixed, hex && stem != word:
		return "*"
	case stem != word:
		return stem + "*"
	}
	return word
}
