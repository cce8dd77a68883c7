package analyze

import (
	"bufio"
	"encoding/json"
	"io"
	"math"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/model"
)

// forecastDrift is how far a forecast must move, as a share of the time left, to make an event.
const forecastDrift = 0.02

// An event is one line of --events. It holds until the next of its series.
type event struct {
	Time        time.Time      `json:"time"`
	Verdict     model.Verdict  `json:"verdict"`
	LimitAt     time.Time      `json:"limit_at,omitzero"`
	Restart     bool           `json:"restart"`
	Name        string         `json:"name"`
	Resource    model.Resource `json:"resource"`
	Life        int            `json:"life"`
	Value       *float64       `json:"value"`
	RatePerHour *float64       `json:"rate_per_hour,omitempty"`
	Reason      string         `json:"reason,omitempty"`
}

// An eventKey is the part of a state in which any change makes an event.
type eventKey struct {
	life              int
	verdict           model.Verdict
	restart, forecast bool
}

// WriteEvents replays each series in turn, and writes a line of JSON for its
// first sample and for each change. A line depends on no later sample.
func WriteEvents(w io.Writer, all []series.Series, opts Options) (outcomes []Outcome, err error) {
	out := bufio.NewWriter(w)
	lines := json.NewEncoder(Printable(out))
	for i := 0; i < len(all) && err == nil; i++ {
		var said eventKey
		var saidAt float64
		outcomes = append(outcomes, replay(&all[i], opts, func(r *replayer) {
			at, forecast := r.state.result.LimitAt, r.state.result.HasForecast
			now := eventKey{len(r.lives) + 1, r.state.result.Verdict, r.restarts(), forecast}
			// A forecast that has come due moves along with the clock, which makes no event.
			t := r.state.point.Time
			moved := forecast && math.Abs(at-max(saidAt, t)) > max(1, forecastDrift*(at-t))
			if err != nil || now == said && !moved {
				return
			}
			said, saidAt = now, at
			f := r.finding(r.state)
			err = lines.Encode(event{
				Time: timeAt(t), Verdict: f.Verdict, LimitAt: f.LimitAt, Restart: now.restart,
				Name: f.Name, Resource: f.Resource, Life: now.life, Value: f.Value, RatePerHour: f.RatePerHour, Reason: f.Reason,
			})
		}))
	}
	if err != nil {
		return nil, err
	}
	return outcomes, out.Flush()
}
