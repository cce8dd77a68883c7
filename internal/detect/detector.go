package detect

import (
	"cmp"
	"math"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/trend"
)

const (
	minute = 60.0
	hour   = 60 * minute
	day    = 24 * hour

	// Buckets run from 2.6 s to 16 days, so the history reaches back over a year.
	// They divide a day evenly, so that daily load looks the same on each day.
	finestWidth = day / (1 << 15)
	tiers       = 20
	tierSize    = 32
	// firstTier is the finest that is searched for a rise: half of it spans settlingTime.
	firstTier = 4
	// chartTiers of detail keep History to about 200 buckets.
	chartTiers = 10

	// settlingTime follows a start or a change of workload. A first LIST looks exactly like a leak.
	settlingTime = 10 * minute
	// startUp is the part of it whose peaks say nothing about later life.
	startUp = 5 * minute

	// The default grains are more than the runtime, a pool or a small cache adds as it warms up.
	byteGrain  = 32 << 20
	countGrain = 200
	// defaultLead is a drain, and the 30 s that Kubernetes and controller-runtime allow a shutdown.
	defaultLead = 35

	// resized is a change of limit that is more than the wobble of a computed one.
	resized = 0.1
	// gapDecay lets the longest of the last ten or so gaps stand for the next.
	gapDecay = 0.95
	// huge bounds input, so that no square or product of it overflows.
	huge = 1e30
)

// Config says what a Detector watches. The zero value is right for a count.
type Config struct {
	// Bytes says that the values are bytes, not counts.
	Bytes bool
	// Grain is the least growth that is a leak where no limit is near; growth
	// that lasts for days needs a quarter of it. 0 is 32 MiB, or a count of 200.
	Grain float64
	// Caution, from 0.5 to 4, multiplies the growth that a leak needs. 0 is 1.
	Caution float64
	// Speedup divides every built-in time. 0 is 1.
	Speedup float64
	// Lead is the real seconds that leaving takes. 0 is 35 s divided by Speedup.
	Lead float64
	// DiedBefore says that an earlier life of this build ended [Result.Dying].
	// It can bring Leak forward, but never a restart.
	DiedBefore bool
}

// A Detector judges one series. It is not safe for concurrent use.
type Detector struct {
	cfg     Config // with defaults filled in, and Lead sped up
	history *trend.History
	fitter  fitter

	// The samples.
	started      bool
	origin       float64 // the caller's time at age 0
	clock        float64 // the caller's time at the last sample
	now          float64
	gap          float64 // how long the next sample may take
	value, limit float64
	startPeak    float64
	burstLimit   float64

	// The evidence, as of each tier's last search.
	learnFrom   float64 // nothing before this counts
	points      int     // buckets of firstTier closed since then
	judgedLimit float64
	rises       [tiers]rise
	leakTests   [tiers]leakTest

	// What is made of it.
	current           rise    // the one that is reported
	episode, previous episode // the one that it is part of, and the one before
	freed             episode // the highest of late that was given back
	lastRose          float64 // when current was last confirmed
	lastHeld          float64 // when the value last kept a fair part of its growth
	leak              standingLeak
	pause             pause

	// The approach to the limit.
	speed     float64 // of the fastest rise, since a leak can quicken at its end
	debounced float64 // the value, unless it is a burst
	burst     struct{ first, last float64 }
	swings    swings
	limitHeld float64 // when the limit was last seen at the level that is judged by
	lastUnder float64 // when the value was last below the limit
	near      bool

	spike     spikeDetector
	tightness tightnessDetector

	verdict model.Verdict
	since   float64 // on the caller's axis
}

// New returns a Detector. A setting that is out of range is taken as the nearest valid one, or the default.
func New(cfg Config) *Detector {
	grain := float64(countGrain)
	if cfg.Bytes {
		grain = byteGrain
	}
	cfg.Grain = positiveOr(cfg.Grain, grain)
	cfg.Caution = clamp(positiveOr(cfg.Caution, 1), 0.5, 4)
	cfg.Speedup = positiveOr(cfg.Speedup, 1)
	cfg.Lead = positiveOr(cfg.Lead*cfg.Speedup, defaultLead)
	history, _ := trend.NewHistory(finestWidth, tiers, tierSize) // constants, and valid
	return &Detector{cfg: cfg, history: history, verdict: model.Learning}
}

// Observe takes a sample at t real seconds. A limit of 0 means none, and the
// limit may differ at every call. A sample that is NaN or Inf is left out, and a
// clock that steps back counts as no time passing. Observe does not allocate
// once its first fits have sized their buffers.
func (d *Detector) Observe(t, value, limit float64) {
	if math.IsNaN(t-t) || math.IsNaN(value-value) {
		return
	}
	t, value = clamp(t, -huge, huge), clamp(value, -huge, huge)
	if !d.started {
		d.started, d.origin, d.clock, d.since, d.startPeak = true, t, t, t, value
		d.spike.start(value)
	}
	if t < d.clock {
		d.origin += t - d.clock
		d.since += t - d.clock
	}
	now := max(d.now, (t-d.origin)*d.cfg.Speedup)
	step := now - d.now
	// One long gap is a suspension, not the pace of sampling.
	d.gap = max(gapDecay*d.gap, min(step, max(2*d.gap, minute)))
	d.clock, d.now, d.value = t, now, value
	limit = positiveOr(limit, 0)
	if d.limit = d.debounceLimit(limit); d.limit == 0 || value < d.limit {
		d.lastUnder = now
	}
	if now <= settlingTime {
		d.startPeak = max(d.startPeak, value)
	}

	closed, _ := d.history.Add(now, value) // finite and in order, as made above
	if closed > firstTier {
		d.points = min(d.points+1, fewestPoints)
	}
	if math.Abs(d.limit-d.judgedLimit) > resized*d.judgedLimit || (d.near && d.current.reason == recurring) {
		closed, d.judgedLimit = tiers, d.limit
	}
	if closed > firstTier {
		for tier := closed - 1; tier >= firstTier; tier-- {
			d.rises[tier], d.leakTests[tier] = d.search(tier, step)
		}
		d.updateLeak()
		d.follow()
		d.watchPause(closed)
	}
	d.rememberIfFreed()
	d.clearIfFreed()
	d.spike.observe(now, value, limit)
	d.tightness.observe(now, value, cmp.Or(d.burstLimit, d.limit))
	if now > startUp && d.limit > 0 {
		d.swings.observe(value, burstOfLimit*d.limit)
	}
	d.debounced = d.debounceValue()
	d.near = d.isNear()
	if v := d.decide(); v != d.verdict {
		d.verdict, d.since = v, t
	}
}

// Relearn says that the workload changed at t, so that what came before is no
// longer evidence. A Leak stands, since a new workload does not mend it.
func (d *Detector) Relearn(t float64) {
	if !d.started || d.leak.proven || math.IsNaN(t-t) {
		return
	}
	t = clamp(t, d.clock, huge)
	d.learnFrom, d.points, d.lastRose = (t-d.origin)*d.cfg.Speedup, 0, 0
	d.clearRises()
	d.episode, d.freed = episode{}, episode{}
	if v := d.decide(); v != d.verdict {
		d.verdict, d.since = v, t
	}
}

// SetBurstLimit gives a level, below the limit, from which only a burst that has not
// been seen could be fatal. It bears on the verdict Tight alone. 0 means none.
func (d *Detector) SetBurstLimit(limit float64) { d.burstLimit = positiveOr(limit, 0) }

// SetLead sets [Config.Lead].
func (d *Detector) SetLead(lead float64) { d.cfg.Lead = positiveOr(lead*d.cfg.Speedup, defaultLead) }

// SetDiedBefore sets [Config.DiedBefore].
func (d *Detector) SetDiedBefore(diedBefore bool) { d.cfg.DiedBefore = diedBefore }

func (d *Detector) settling() bool { return d.now < d.learnFrom+settlingTime }
func (d *Detector) learning() bool { return d.settling() || d.points < fewestPoints-1 }

func (d *Detector) decide() model.Verdict {
	switch {
	case d.leak.stands && !d.stopped():
		return model.Leak
	case d.spike.on:
		return model.Spike
	case d.learning():
		return model.Learning
	case d.current.found && !d.stopped():
		return model.Growing
	case d.tightness.on:
		return model.Tight
	default:
		return model.Stable
	}
}

// Result returns what the detector says now. It does not allocate.
func (d *Detector) Result() Result {
	r := Result{Verdict: d.verdict, Since: d.since, Near: d.near, StartPeak: d.startPeak, Dying: d.dying(), why: d.explain()}
	r.why.span, r.why.pace = r.why.span/d.cfg.Speedup, r.why.pace*d.cfg.Speedup
	if d.verdict == model.Tight {
		r.SuggestedLimit = suggestLimit(d.tightness.peak)
	}
	c := &d.current
	if !c.found || d.verdict == model.Learning || d.stopped() {
		return r
	}
	share := d.burstShare()
	r.HasRate, r.Onset, r.Rate = true, d.real(c.start), share*c.rate*d.cfg.Speedup
	if share < 1 {
		r.Onset = d.real(d.previous.start)
	}
	r.Level = c.level + c.rate*(d.now-c.end)
	if d.pause.on {
		r.Level -= c.rate * (d.now - d.pause.since)
	}
	if at, earliest, latest := d.forecast(share); at < farthest {
		r.HasForecast, r.LimitAt, r.Earliest = true, d.real(d.now+at), d.real(d.now+earliest)
		if latest < farthest {
			r.Latest = d.real(d.now + latest)
		}
	}
	r.course = d.course()
	if d.leak.proven && (d.near || (d.limit > 0 && d.goesOn())) {
		r.Restart, r.Foreseen, r.Deadline = d.near, true, d.clock+d.timeToLeave()/d.cfg.Speedup
	}
	return r
}

// History appends the whole life to dst, oldest first, in at most about 200
// buckets. Their times are on the caller's axis.
func (d *Detector) History(dst []trend.Bucket) []trend.Bucket {
	widest := 0
	for widest < tiers-1 && d.history.Width(widest)*tierSize < d.now {
		widest++
	}
	from := len(dst)
	dst = d.history.Series(dst, widest-chartTiers)
	for i := from; i < len(dst); i++ {
		dst[i].Time = d.real(dst[i].Time)
	}
	return dst
}

// real puts an age on the caller's axis.
func (d *Detector) real(age float64) float64 { return d.origin + age/d.cfg.Speedup }

func clamp(v, low, high float64) float64 { return min(max(v, low), high) }

// positiveOr returns v within safe bounds, or fallback if v is not a positive number.
func positiveOr(v, fallback float64) float64 {
	if !(v > 0) || math.IsInf(v, 1) {
		return fallback
	}
	return clamp(v, 1/huge, huge)
}
