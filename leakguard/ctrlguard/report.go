package ctrlguard

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/leakguard/httpguard"
)

// plainPath leaves out the patterns at which a ServeMux would panic, once the manager starts.
var plainPath = regexp.MustCompile(`^(/[\w~-][\w.~-]*)+/?$`)

// serveReport serves the page where [Options.Report] says. A port gets a server of its
// own, since one of the manager's would stop the manager if the port were taken.
func (r *run) serveReport() error {
	handler := httpguard.Handler(r.guard)
	if plainPath.MatchString(r.Report) {
		return r.addPath(handler)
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

// addPath puts the page on the metrics server, unless its path is taken. The manager refuses only a
// pattern that is spelled the same. At one that conflicts otherwise, it would panic once it starts.
func (r *run) addPath(handler http.Handler) (err error) {
	contain.Run(func() {
		for _, pattern := range metricsPatterns(r.mgr) {
			if conflict(pattern, r.Report) {
				err = fmt.Errorf("Options.Report is %q, which is taken by the metrics server's %q", r.Report, pattern)
				return
			}
		}
		err = r.mgr.AddMetricsServerExtraHandler(r.Report, handler)
	}, func(crash error) { err = cmp.Or(crash, err) })
	return err
}

// conflict reports whether a ServeMux refuses to have both patterns.
func conflict(a, b string) (refused bool) {
	mux := http.NewServeMux()
	contain.Run(func() {
		mux.Handle(a, http.NotFoundHandler())
		mux.Handle(b, http.NotFoundHandler())
	}, func(crash error) { refused = crash != nil })
	return refused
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
