package ctrlguard

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/leakguard/go-leakguard/leakguard/httpguard"
)

// plainPath leaves out the patterns at which a ServeMux would panic, once the manager starts.
var plainPath = regexp.MustCompile(`^(/[\w~-][\w.~-]*)+/?$`)

// serveReport serves the page where [Options.Report] says. A port gets a server of its
// own, since one of the manager's would stop the manager if the port were taken.
func (r *run) serveReport() error {
	handler := httpguard.Handler(r.guard)
	if plainPath.MatchString(r.Report) {
		return r.mgr.AddMetricsServerExtraHandler(r.Report, handler)
	}
	address, ok := loopback(r.Report)
	if !ok {
		return fmt.Errorf("Options.Report is %q; want a path such as /debug/leakguard, or a loopback address such as 127.0.0.1:8082", r.Report)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			r.check("the report page", err)
		}
	}()
	r.onClose(func() { _ = server.Close() })
	r.log.Info("serving the report page", "url", "http://"+listener.Addr().String())
	return nil
}

// loopback returns the address to listen on. No host means the loopback, and not every interface.
func loopback(address string) (_ string, ok bool) {
	host, port, err := net.SplitHostPort(address)
	if host == "localhost" {
		host = ""
	}
	host = cmp.Or(host, "127.0.0.1")
	return net.JoinHostPort(host, port), err == nil && net.ParseIP(host).IsLoopback()
}
