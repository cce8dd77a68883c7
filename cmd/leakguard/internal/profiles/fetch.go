package profiles

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"
)

// fetchTime allows for a profile of a million goroutines, from a process that is short of the processor.
const fetchTime = 2 * time.Minute

// IsURL reports whether a name is that of an endpoint, and not of a file.
func IsURL(name string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(name), "://")
	return scheme != strings.ToLower(name) && (scheme == "http" || scheme == "https")
}

// Endpoints returns the URLs of the profiles that an address stands for: both kinds, if it is a server or its pprof index.
func Endpoints(address string) ([]string, error) {
	u, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	if strings.Trim(u.Path, "/") == "" {
		u.Path = "/debug/pprof"
	}
	if path.Base(u.Path) != "pprof" {
		return []string{address}, nil
	}
	return []string{u.JoinPath(string(Heap)).String(), u.JoinPath(string(Goroutines)).String()}, nil
}

// parseURL repeats nothing of a bad address, which may hold a password.
func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return nil, errors.New("the URL is not one such as http://localhost:6060/debug/pprof/heap")
	}
	return u, nil
}

// Load reads a profile from a file or a URL.
func Load(ctx context.Context, name string) (*Profile, error) {
	if IsURL(name) {
		return fetch(ctx, name)
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	p, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return p, nil
}

func fetch(ctx context.Context, address string) (*Profile, error) {
	u, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	p, err := get(ctx, u)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the query, which may hold a token
	}
	if err != nil {
		return nil, fmt.Errorf("%s://%s%s: %w", u.Scheme, u.Host, u.Path, err)
	}
	p.Time = time.Now()
	return p, nil
}

func get(ctx context.Context, u *url.URL) (*Profile, error) {
	// Asking for these would run a profiler in the program, or give its arguments.
	if name := path.Base(u.Path); name == "profile" || name == "trace" || name == "cmdline" || u.Query().Has("seconds") {
		return nil, errors.New("ask for heap or goroutine, without seconds=")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{Timeout: fetchTime, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		const most = 5
		if next.URL.Host != u.Host || next.URL.Scheme != u.Scheme || len(via) > most {
			return fmt.Errorf("it redirects to %s://%s", next.URL.Scheme, next.URL.Host)
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return Read(response.Body)
	case http.StatusNotFound:
		return nil, errors.New("the server has no such profile; most programs serve pprof only with a flag, and on a port of its own")
	}
	return nil, fmt.Errorf("the server answers %s", response.Status)
}
