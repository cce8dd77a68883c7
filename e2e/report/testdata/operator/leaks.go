package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
)

func checkWebhook(url string) error {
	resp, err := http.Get(url) //nolint:bodyclose // It is the leak.
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("webhook: %s", resp.Status)
	}
	return nil
}

type Pod struct {
	Name string
	Spec []byte
}

// A groupIndex never forgets a pod.
type groupIndex struct {
	mu      sync.Mutex
	members map[string]*Pod
}

func (g *groupIndex) observe(n int) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for range n {
		pod := decodePod(len(g.members))
		g.members[pod.Name] = pod
	}
	return nil
}

var manifest = strings.Repeat("spec", 2048)

//go:noinline
func decodePod(id int) *Pod {
	return &Pod{Name: fmt.Sprint("widget-", id), Spec: []byte(manifest)}
}
