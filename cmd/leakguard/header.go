package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
)

// headerLine matches a header's name and value, as RFC 9110 has them.
var headerLine = regexp.MustCompile("^ *([\\w!#$%&'*+.^`|~-]+) *:[ \t]*([^\x00-\x20\x7f][^\x00-\x1f\x7f]*?)\\s*$")

// header gathers --header and --token-file. Its errors repeat nothing of either.
func (r *request) header() (http.Header, error) {
	header := http.Header{}
	for i, line := range r.headers {
		m := headerLine.FindStringSubmatch(line)
		if m == nil {
			return nil, fmt.Errorf("--header number %d: want a name and a value on one line, in quotes, as in --header 'X-Scope-OrgID: shop'", i+1)
		}
		header.Add(m[1], m[2])
	}
	for _, name := range r.files {
		if _, err := os.Stat(name); err != nil && name != "-" && len(header) > 0 {
			return nil, errors.New("an argument is not a file, and may be the rest of a --header; put each header in quotes")
		}
	}
	if r.tokenFile == "" {
		return header, nil
	}
	if header.Get("Authorization") != "" {
		return nil, errors.New("give --token-file or an Authorization --header, not both")
	}
	token, err := readToken(r.tokenFile)
	if err != nil {
		return nil, fmt.Errorf("--token-file: %w", err)
	}
	header.Set("Authorization", "Bearer "+token)
	return header, nil
}

func readToken(name string) (string, error) {
	const most = 64 << 10 // more than servers accept in a header
	f, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, most))
	if err != nil {
		return "", err
	}
	token := strings.TrimPrefix(strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), "Bearer ")
	if token == "" || len(data) == most || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s should hold one token and nothing else", name)
	}
	return token, nil
}
