package source

import (
	"net/netip"
	"testing"

	"github.com/leakguard/go-leakguard/procstat"
)

func TestPathPattern(t *testing.T) {
	for path, want := range map[string]string{
		"/var/log/app.log":                                 "/var/log/app.log",
		"/tmp/chart123456789.tgz":                          "/tmp/chart*.tgz",
		"/pods/0b5e7a52-9c1d-4f7e-8a11-3c2d9e6f4b70/token": "/pods/*/token",
		"/k8s/2026-12-25/día.txt":                          "/k8s/*/día.txt",
		"/bad\xff/7":                                       "/bad\xff/*",
	} {
		if got := pathPattern(path); got != want {
			t.Errorf("%q: got %q, want %q", path, got, want)
		}
	}
}

func TestSocketNamesFoldEphemeralPorts(t *testing.T) {
	server, client := netip.MustParseAddrPort("[::ffff:10.0.0.1]:8443"), netip.MustParseAddrPort("10.0.0.2:51234")
	for want, s := range map[string]procstat.Socket{
		"TCP sockets to 10.0.0.1:8443":         {Protocol: "tcp", Direction: procstat.Outbound, Local: client, Peer: server},
		"inbound TCP sockets at 10.0.0.1:8443": {Protocol: "tcp", Direction: procstat.Inbound, Local: server, Peer: client},
		"UDP sockets to 10.0.0.1:8443":         {Protocol: "udp", Direction: procstat.Outbound, Local: client, Peer: server},
		"Unix sockets to /run/csi.sock":        {Protocol: "unix", Direction: procstat.Outbound, Path: "/run/csi.sock"},
		"unconnected TCP sockets":              {Protocol: "tcp", Local: client},
		"unconnected netlink sockets":          {Protocol: "netlink"},
	} {
		if names := socketNames(s); names[len(names)-1] != want {
			t.Errorf("got %q, want the last to be %q", names, want)
		}
	}
}
