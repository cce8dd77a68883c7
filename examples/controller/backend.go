package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// backendPeriod makes about 500 checks an hour.
	backendPeriod = 7 * time.Second
	// backendTimeout bounds the wait for an answer to one check.
	backendTimeout = 5 * time.Second
)

// A backend polls a service that the controller depends on, for the readiness probe.
type backend struct {
	url    string
	period time.Duration
	leak   leak
	client *http.Client

	mu  sync.Mutex
	err error
}

func newBackend(url string, period time.Duration, leak leak) *backend {
	return &backend{
		url:    url,
		period: period,
		leak:   leak,
		client: &http.Client{Transport: &http.Transport{ResponseHeaderTimeout: backendTimeout}},
		err:    errors.New("the backend has not been checked yet"),
	}
}

// Start polls until ctx ends.
func (b *backend) Start(ctx context.Context) error {
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		err := b.check(ctx)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.err = err
	}, b.period)
	return nil
}

// NeedLeaderElection is false: a standby must be ready too.
func (b *backend) NeedLeaderElection() bool { return false }

// Ready returns the result of the latest check.
func (b *backend) Ready(*http.Request) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

func (b *backend) check(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, b.url, nil)
	if err != nil {
		return err
	}
	resp, err := b.client.Do(req)
	if err != nil {
		return err
	}
	if b.leak != probeLeak { // The bug: each open body holds a socket and two goroutines.
		defer func() { _ = resp.Body.Close() }()
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the backend answered %s", resp.Status)
	}
	return nil
}
