// Package series reads time series as people have them: CSV and TSV, wide or
// long, Prometheus range JSON, a Prometheus server, and logs, which it turns
// into tables. The format is found from the content.
//
// Nothing is misread in silence. What is skipped or assumed gets a note, and
// what is truly ambiguous gets an error that names the flag that settles it.
package series

import (
	"errors"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// Limits on input. A month at 15 s for 100 pods is 18 million points, and
// under 3 GiB even with long names on every row.
const (
	MaxBytes  = 4 << 30    // of one input, once decompressed
	MaxLine   = 4 << 20    // bytes in a line or a row; a wide header names every series
	MaxSeries = 10_000     // of all inputs together
	MaxPoints = 25_000_000 // of all inputs together, at 16 bytes each

	maxName      = 4 << 10   // bytes in one series' name and labels
	maxUnsampled = 128 << 20 // bytes of a log between samples, or of JSON for one series, which is decoded whole
	maxNotes     = 50
)

// ErrTooLarge is wrapped by the error for input past a limit.
var ErrTooLarge = errors.New("input too large")

// A Point is one sample.
type Point struct {
	Time  float64 // Unix seconds
	Value float64 // bytes or a count
}

// A Series is the samples of one resource of one process.
type Series struct {
	Name     string // unique among the series of one Reader
	Labels   map[string]string
	Resource model.Resource
	Unit     model.Unit
	// UnitInDoubt is set when the values are taken for bytes but may be in a larger unit.
	UnitInDoubt bool
	// Full is 100 for memory given in percent, 1 for a ratio, and otherwise 0.
	Full float64
	// NotUse says what the series is instead, if its rise or fall tells nothing of a leak.
	NotUse string
	Points []Point // at least one; times strictly increase
}

// First returns the first value that is not zero, which tells the series'
// scale without looking ahead.
func (s *Series) First() float64 {
	for _, p := range s.Points {
		if p.Value != 0 {
			return p.Value
		}
	}
	return 0
}

// Options settle what the input leaves open. Each is a flag of the command.
type Options struct {
	Series     []string       // columns or label values to read; * matches anything
	Time       string         // the time column
	TimeFormat string         // dmy, mdy, excel, or the unit of a number: ns, us, ms, s, m, h, d
	Zone       *time.Location // of times that name none; nil is UTC
	Step       time.Duration  // between samples that have no time, and those asked of a server
	Decimal    string         // "point" or "comma"
	Unit       string         // of values that state none, such as MiB
	SI         bool           // KB, MB and GB in names and in Unit are powers of 1000, as they are in cells
	Resource   model.Resource // overrides what the names say
	By         string         // a column to read as a label, whatever it holds

	// Progress, if not nil, is called often with the number of points read.
	Progress func(points int)
}
