package zoo

import (
	"encoding/json"
	"log"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

// A Line is one line of the command's output. It has one field set.
type Line struct {
	// Started is when the program began. It comes first.
	Started time.Time `json:"started,omitzero"`
	// Peer is the address of the case's server.
	Peer     string           `json:"peer,omitempty"`
	Progress *Progress        `json:"progress,omitempty"`
	Event    *leakguard.Event `json:"event,omitempty"`
	// Dump is a bundle that the case asked for.
	Dump string `json:"dump,omitempty"`
	// Status is the guard's, when the story ended.
	Status *leakguard.Status `json:"status,omitempty"`
}

// Progress is printed each minute of story time, and at a graceful end.
type Progress struct {
	Minute int `json:"minute"`
	// Work counts the repeated tasks done so far.
	Work int64 `json:"work"`
}

// The command's exit statuses, besides 0. The runtime's own for a crash is 2.
const (
	// ExitRestart is a graceful shutdown that the guard asked for.
	ExitRestart = 1
	// ExitFailure is a task that failed, as at a limit.
	ExitFailure = 3
	// ExitUsage is a case that could not begin.
	ExitUsage = 4
)

type printer struct {
	mu  sync.Mutex
	out *json.Encoder
}

func (p *printer) print(line Line) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.out.Encode(line); err != nil {
		log.Print(err)
	}
}
