package evidence

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// Config caps the bundles in a directory. A zero field takes its default.
type Config struct {
	// MaxBundles is at least 2, since the first and the latest are kept.
	MaxBundles int
	// MaxBytes caps their total size. One bundle may take half of it.
	MaxBytes int64
	// Allowance is asked before each dump, and before an old record is read.
	Allowance *allowance.Allowance
	// Target gives the build and the profiles.
	Target target.Target
}

// A Bundle is the evidence of one incident, less the profiles, which the store takes.
type Bundle struct {
	// Reason is one lower-case word: leak, spike, restart or manual.
	Reason string
	// Time is now by default.
	Time time.Time
	// Summary is Markdown.
	Summary string
	// Status is the JSON form of the guard's status.
	Status  json.RawMessage
	History []Series
	// Descriptors takes the census of descriptors, of which OpenDescriptors are open. It may be nil.
	OpenDescriptors int
	Descriptors     func() ([]Count, error)
	// GoroutinesLeak puts their profile before that of the heap.
	GoroutinesLeak bool
	// Limits are budgets and runtime settings. Those that are not finite are left out.
	Limits map[string]float64
}

// Written describes a bundle on disk.
type Written struct {
	Dir string
	// Skipped has a sentence for each file that was left out, and why.
	Skipped []string
	// Refused has the prices of those that were left out for lack of memory.
	Refused []allowance.Price
	// LacksProfile is set if one of those is a profile.
	LacksProfile bool
}

// A Count is one group of descriptors.
type Count struct {
	Group string `json:"group"`
	N     int    `json:"count"`
}

// A Series is the history of one resource, oldest first.
type Series struct {
	Resource model.Resource `json:"resource"`
	Points   []model.Point  `json:"points"`
}

// A Record is what one life leaves for the next.
type Record struct {
	// Program is the import path of the main package. [Store.SaveRecord] sets it.
	Program string `json:"program,omitempty"`
	// Build is the ID of the life's binary.
	Build   string    `json:"build,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Updated time.Time `json:"updated,omitzero"`
	// Ending is empty while the life lasts, and so after an abrupt end.
	Ending model.Ending `json:"ending,omitempty"`
	Cause  string       `json:"cause,omitempty"`
	// DyingOf lists the resources that were near their limit and still rising.
	DyingOf []model.Resource `json:"doomed,omitempty"`
	// LeakedTo is the most memory that was in use during a leak that still stands, in bytes.
	LeakedTo float64 `json:"leaked_to,omitempty"`
	// KillLevel is the one that the life goes by, if any, and the limit that it can see.
	KillLevel model.KillLevel `json:"kill_level,omitzero"`
	// KernelLimit is the cgroup's limit on memory, where a tighter budget hides it from the status.
	KernelLimit float64 `json:"kernel_limit,omitempty"`
	// Restarts are the guard's recent restarts, in this life and earlier ones.
	Restarts []time.Time `json:"restarts,omitempty"`
	// Walking is set while the heap is being walked.
	Walking bool `json:"walking,omitempty"`
	// OOMKills is the cgroup's count of them, if known.
	OOMKills  *uint64         `json:"oom_kills,omitempty"`
	HeapSites []Site          `json:"heap_sites,omitempty"`
	Summary   string          `json:"summary,omitempty"`
	Status    json.RawMessage `json:"status,omitempty"`
	// History is stored to the millisecond.
	History []Series `json:"-"`
	// Evidence is set by [Store.Lives] to the life's latest bundle, if one is left.
	Evidence string `json:"-"`
}

// A Site is a place where heap memory was allocated.
type Site struct {
	model.Frame
	Bytes float64 `json:"bytes"`
}

// finitePoints returns a copy of history without the points that JSON cannot hold.
func finitePoints(history []Series) []Series {
	out := make([]Series, len(history))
	for i, s := range history {
		points := append([]model.Point{}, s.Points...)
		out[i] = Series{s.Resource, slices.DeleteFunc(points, func(p model.Point) bool { return !p.Finite() })}
	}
	return out
}
