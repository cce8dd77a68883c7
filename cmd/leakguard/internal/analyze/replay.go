package analyze

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// leastSureBytes is the size under which memory in an unstated unit may well
	// be in KiB. Growth in such a series is measured against its own size.
	leastSureBytes = 16 << 20
	// grainShare is the detector's default grain as a share of a usual process.
	grainShare = 1.0 / 8

	// A life too short for a verdict has risen steeply if it has grown by this
	// factor, and by more than a few connections or a collection's garbage.
	steepFactor, steepCount, steepBytes = 1.5, 20, 16 << 20

	progressPoints = 4096
)

// A replayer plays one series.
type replayer struct {
	series *series.Series
	limit  float64
	config detect.Config

	detector *detect.Detector
	state    state
	lives    []Life // those that have ended
}

// A state is where a life stands after a sample.
type state struct {
	start             float64
	first             series.Point // that is not zero
	point             series.Point
	result            detect.Result
	warned, restarted time.Time
}

// replay plays a series, and calls each, if not nil, after every sample. No running
// process has no memory, so zeros at the end are how the recorder shows one that has gone.
func replay(s *series.Series, opts Options, each func(*replayer)) Outcome {
	running := *s
	for n := len(s.Points); n > 0 && s.Points[n-1].Value == 0; n-- {
		running.Points = s.Points[:n-1]
	}
	if n := len(running.Points); n == 0 || n == len(s.Points) || s.Resource != model.Memory || opts.OneLife {
		return play(s, opts, each)
	}
	if each != nil {
		play(s, opts, each) // only later samples tell that the zeros are the last
	}
	o := play(&running, opts, nil)
	o.until = timeAt(s.Points[len(s.Points)-1].Time)
	return o
}

func play(s *series.Series, opts Options, each func(*replayer)) Outcome {
	r := replayer{series: s, limit: opts.Limits[s.Resource]}
	r.config = detect.Config{Bytes: s.Unit == model.Bytes, Caution: opts.Caution}
	if first := s.First(); s.UnitInDoubt && first < leastSureBytes {
		r.config.Grain = grainShare * first
	}
	r.begin(s.Points[0])
	falls := splitter{bytes: r.config.Bytes}
	var beforeFall state
	starts := []int{0}
	for i, p := range s.Points {
		// A fall takes a few samples to confirm. Until then they belong to the old
		// life, so that nothing said of a sample depends on a later one.
		low := 0
		if !opts.OneLife && s.NotUse == "" {
			low = falls.observe(p, r.state.result.Verdict, r.state.result.Dying)
		}
		if low == 1 {
			beforeFall = r.state
		}
		if low < confirmations {
			r.observe(p)
		} else {
			r.lives = append(r.lives, r.life(beforeFall))
			r.config.DiedBefore = beforeFall.result.Dying
			fresh := s.Points[i+1-low : i+1]
			starts = append(starts, i+1-low)
			r.begin(fresh[0])
			falls = splitter{bytes: r.config.Bytes}
			for _, q := range fresh {
				falls.observe(q, model.Learning, false)
				r.observe(q)
			}
		}
		if each != nil {
			each(&r)
		}
		if opts.Progress != nil && i%progressPoints == progressPoints-1 {
			opts.Progress(progressPoints)
		}
	}
	o := Outcome{
		Labels: s.Labels, Lives: append(r.lives, r.life(r.state)),
		History: history(s.Points, starts), outline: outline(s.Points), step: usualStep(s.Points), until: timeAt(r.state.point.Time),
		notUse: s.NotUse != "",
	}
	if falls.low > 0 && beforeFall.result.Dying {
		o.justDied = new(r.life(beforeFall))
	}
	// Only the limit of memory kills, and a heap often falls from its own.
	if s.Resource == model.Memory && !opts.OneLife && s.NotUse == "" {
		o.falls = fallsFromLimit(s.Points[starts[len(starts)-1]:], r.limit)
	}
	return o
}

func (r *replayer) begin(first series.Point) {
	r.detector, r.state = detect.New(r.config), state{start: first.Time}
}

func (r *replayer) observe(p series.Point) {
	r.detector.Observe(p.Time, p.Value, r.limit)
	s := &r.state
	s.point, s.result = p, r.detector.Result()
	if s.first.Value == 0 {
		s.first = p
	}
	if r.whyUnjudged(*s) != "" {
		s.result = detect.Result{Verdict: model.Unavailable}
	}
	if s.result.Verdict == model.Leak && s.warned.IsZero() {
		s.warned = timeAt(p.Time)
	}
	if r.restarts() && s.restarted.IsZero() {
		s.restarted = timeAt(p.Time)
	}
}

// whyUnjudged gives the reason why a series gets no verdict, or "".
func (r *replayer) whyUnjudged(s state) string {
	if s.first.Value == 0 && len(r.lives) == 0 {
		return "is zero throughout, so it was most likely not measured"
	}
	return r.series.NotUse
}

// isSteep reports whether a life has risen much before it could get a verdict.
func (r *replayer) isSteep(s state) bool {
	least := float64(steepCount)
	if r.config.Bytes {
		least = cmp.Or(r.config.Grain, steepBytes)
	}
	return s.result.Verdict == model.Learning && s.point.Value >= max(steepFactor*s.first.Value, s.first.Value+least)
}

// restarts reports whether a guard would shut down now. It never does for an application's gauge.
func (r *replayer) restarts() bool {
	return r.state.result.Restart && !r.series.Resource.IsGauge()
}

func (r *replayer) life(s state) Life {
	return Life{
		Start: timeAt(s.start), End: timeAt(s.point.Time), Finding: r.finding(s),
		Warned: s.warned, Restarted: s.restarted, NearLimit: s.result.Dying, steep: r.isSteep(s),
	}
}

func (r *replayer) finding(s state) model.Finding {
	series := detect.Series{Resource: r.series.Resource, Unit: r.series.Unit}
	f := s.result.Finding(series, s.point.Value, r.limit, timeAt)
	f.Name = r.series.Name
	if why := r.whyUnjudged(s); why != "" {
		f.Reason, f.Limit, f.VerdictSince = why, nil, timeAt(s.start)
	} else if r.isSteep(s) {
		f.Reason = fmt.Sprintf("rose from %s to %s in %s; %s", describe.Amount(s.first.Value, f.Unit), describe.Amount(s.point.Value, f.Unit),
			human.Seconds(s.point.Time-s.first.Time), f.Reason)
	}
	return f
}

func timeAt(seconds float64) time.Time {
	return time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
}
