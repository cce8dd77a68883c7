// Package inspect says what a program holds most of, and what grew between two looks at it.
package inspect

import (
	"github.com/leakguard/go-leakguard/internal/model"
)

// A Report is the outcome. Its lists are never nil, and each is largest first.
type Report struct {
	// Title names the process or the profiles.
	Title string `json:"title"`
	// Seconds is the time between the first look and the last, if that is known.
	Seconds float64 `json:"seconds,omitempty"`
	// HeapProfileBytes is the sum of Sites.
	HeapProfileBytes float64 `json:"heap_profile_bytes,omitempty"`

	// Grew is what grew between the looks, the strongest evidence first.
	Grew        []model.Suspect `json:"grew"`
	Holders     []Holder        `json:"holders"`
	Goroutines  []Group         `json:"goroutines"`
	Descriptors []Group         `json:"descriptors"`
	Sites       []Group         `json:"sites"`
	Notes       []string        `json:"notes,omitempty"`

	// compared is set if there were two looks.
	compared bool
	// walked is how much of the heap the last walk found.
	walked float64
}

// A Holder is a container that retains much of the heap. Its Entries are all that it has.
type Holder struct {
	model.Holder
	// Element is the type of an entry, if that is known.
	Element string  `json:"element,omitempty"`
	Bytes   float64 `json:"bytes"`
	// The line is where most of those bytes were allocated.
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// A Group is the goroutines at one line, the descriptors of one kind, or the heap from one line.
type Group struct {
	What string `json:"what"`
	// Bytes is for the heap, and Count for the others. Growth is in the same unit, and is nil after a single look.
	Bytes  float64  `json:"bytes,omitempty"`
	Count  float64  `json:"count,omitempty"`
	Growth *float64 `json:"growth,omitempty"`
	// The line is the innermost of the program's own code, or else of a library.
	Function  string        `json:"function,omitempty"`
	File      string        `json:"file,omitempty"`
	Line      int           `json:"line,omitempty"`
	Stack     []model.Frame `json:"stack,omitempty"`
	CreatedBy model.Frame   `json:"created_by,omitzero"`
}
