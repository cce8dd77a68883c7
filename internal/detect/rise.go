package detect

import (
	"math"

	"github.com/leakguard/go-leakguard/trend"
)

const (
	// fewestPoints is the least from which a line can be told from a few steps.
	fewestPoints = 8

	// A rise is noticed once it is this share of the level, which is more than
	// the level of a healthy process drifts...
	noticedShare = 0.04
	// ...and this share of a grain, unless it is noticedShare of the limit.
	noticedGrain = 1.0 / 8
	// leastClarity is the growth, in deviations of the noise about its line, that chance does not give.
	leastClarity = 6
	// widestGap is the share of a window that may have no samples. Beyond it, nobody saw a rise.
	widestGap = 0.4
	// leastPart is the share of its pace that a rise must keep in each third, and outside its largest jumps.
	leastPart = 0.25
	// newRiseShare of a known rise is the least that counts as a rise of its own.
	newRiseShare = 0.25
	// A rise has been given back once under remnantShare of it is left.
	remnantShare = 0.25
	// leadInShare of a rise, in time or in pace, is still part of the calm before it.
	leadInShare = 0.25
	// lookBack is how far back a level counts as having been reached before: last week's peak, too.
	lookBack = 8 * day
	// ragged is how many times rougher than the means the lows must be to be put aside.
	ragged = 2
)

// windows are the lengths, in buckets, that are tried in each tier. With tiers
// that double, one of them begins within 13% of wherever a rise did.
var windows = [...]int{32, 26, 20, 16}

// A rise is a window, ending at the last closed bucket of a tier, in which the floor rose.
// The floor is the buckets' lows: garbage and bursts come and go above it, and a leak lifts it.
type rise struct {
	found  bool
	reason reason // what leak.go made of it

	start, end  float64
	width       float64 // of its buckets
	points      int     // how many it has
	byMeans     bool    // the means stand in for the lows
	length      float64 // how long it took at the pace of its middle: less than the window if an end is flat
	from        float64 // the floor at start
	growth      float64 // of the floor
	first, last float64 // the floor as it was read at each end, not fitted
	gained      float64 // the part of the growth that is new ground
	clarity     float64 // growth over noise
	steadiness  float64 // the share of its pace that is left without its largest jumps
	earlyPace   float64 // the pace of its first third, over that of its second
	slowing     float64 // the share of its slope that it lost, at worst; negative if it speeds up
	afterJobs   bool    // earlier peaks were well above its first ones, or its own are more than garbage
	flatEnd     bool    // nothing moved within the last bucket
	stalled     bool    // the last few buckets did not keep up

	rate, level float64 // of the means, at end
	peaks       peakTrend
	top         float64 // the recurring peaks at end, lowered if the floor lags its line
	nextBurst   float64 // what a burst at end would reach
}

func (r *rise) span() float64 { return r.end - r.start }

// asFloor makes a sample comparable with the floor. Where means stand in for it, samples swing below it as well as above.
func (r *rise) asFloor(value float64) float64 {
	if r.byMeans {
		return value + max(0, r.top-r.last)
	}
	return value
}

// search returns the cleanest rise in a tier, and its strongest leakTest. step is the time since the sample before.
func (d *Detector) search(tier int, step float64) (best rise, strongest leakTest) {
	// Samples that are sparser than buckets fill several tiers alike. The last of those speaks for all.
	width, gap := d.history.Width(tier), min(step, d.gap)
	if gap >= 2*width && tier+1 < tiers {
		return best, strongest
	}
	buckets := d.evidence(tier, gap >= width)
	if len(buckets) < tierSize/2 && tier > firstTier && d.gap < width/2 {
		return best, strongest // the tier below holds the same stretch in more detail
	}
	if !d.standsHigher(buckets) {
		return best, strongest
	}
	byMeans := dropDips(buckets)
	tried := 0
	for _, n := range windows {
		window := d.noticeable(buckets[max(0, len(buckets)-n):])
		if len(window) < fewestPoints || len(window) == tried {
			continue
		}
		tried = len(window)
		r := d.measure(window, tier, byMeans)
		if !r.found {
			continue
		}
		r.reason = d.judge(&r)
		if r.beats(&best) {
			best = r
		}
		if c := (leakTest{r.reason, r.start, r.end, r.rate}); c.outweighs(strongest) {
			strongest = c
		}
	}
	return best, strongest
}

// evidence returns a tier's buckets since the workload last changed.
func (d *Detector) evidence(tier int, sparse bool) []trend.Bucket {
	buckets := d.history.Tier(d.fitter.buckets[:0], tier)
	if sparse && len(buckets) < fewestPoints {
		// Collections come ever more seldom as a heap grows, and a wide bucket holds all the early ones.
		tier, buckets = firstTier, d.history.Tier(buckets[:0], firstTier)
	}
	width := d.history.Width(tier)
	if sparse {
		// Samples are sparser than buckets, so the last one is a whole bucket.
		buckets = append(buckets, trend.Bucket{Time: d.now, Low: d.value, Mean: d.value, High: d.value, Count: 1})
	}
	for d.learnFrom > 0 && len(buckets) > 0 && buckets[0].Time-width/2 < d.learnFrom {
		buckets = buckets[1:]
	}
	if len(buckets) > 1 && buckets[0].Time < width {
		// The low of a life's first bucket is the empty process, not its floor.
		buckets[0].Low = max(buckets[0].Low, buckets[0].Mean-(buckets[1].Mean-buckets[1].Low))
	}
	return buckets
}

// standsHigher reports whether the last bucket is above some earlier one, as the end of a rise is.
// It spares a calm series all further work.
func (d *Detector) standsHigher(buckets []trend.Bucket) bool {
	if len(buckets) < fewestPoints {
		return false
	}
	last := &buckets[len(buckets)-1]
	least := d.leastGrowth(last.Low) / 2
	for i := range buckets {
		if b := &buckets[i]; last.Low > b.Low+least || last.Mean > b.Mean+least {
			return true
		}
	}
	return false
}

// dropDips puts the means in place of the lows if those are far more ragged, and reports whether it did.
// Dips, and noise that goes both ways, scatter the lows and hardly move the means.
func dropDips(buckets []trend.Bucket) bool {
	var lows, means float64
	for i := 2; i < len(buckets); i++ {
		a, b, c := &buckets[i-2], &buckets[i-1], &buckets[i]
		lows += math.Abs(a.Low - 2*b.Low + c.Low)
		means += math.Abs(a.Mean - 2*b.Mean + c.Mean)
	}
	// Scatter that is less than a bucket's growth hides nothing.
	if lows <= max(ragged*means, buckets[len(buckets)-1].Mean-buckets[0].Mean) {
		return false
	}
	useMeans(buckets)
	return true
}

func useMeans(buckets []trend.Bucket) {
	for i := range buckets {
		buckets[i].Low = buckets[i].Mean
	}
}

// leastGrowth is the least that is noticed on top of a level.
func (d *Detector) leastGrowth(level float64) float64 {
	least := max(noticedShare*math.Abs(level), noticedGrain*d.cfg.Grain)
	if d.limit > 0 {
		return min(least, noticedShare*d.limit)
	}
	return least
}

// noticeable returns a window from where its floor began to rise, or nil if
// that rose too little to be worth a fit. Most windows end here.
func (d *Detector) noticeable(window []trend.Bucket) []trend.Bucket {
	n := len(window)
	if n < fewestPoints {
		return nil
	}
	first, last := math.Inf(1), math.Inf(1)
	for i := range n / 4 {
		first, last = min(first, window[i].Low), min(last, window[n-1-i].Low)
	}
	// Beside a rise that is known, only a fair share of it is news.
	growth := (last - first) * 4 / 3
	if growth < max(d.leastGrowth(first), newRiseShare*d.current.growth) {
		return nil
	}
	// A calm stretch in front would straighten the curve of a warm-up.
	start, span := window[0].Time, window[n-1].Time-window[0].Time
	for i := n / 2; i > 1; i-- {
		calm := min(1/float64(2*n), leadInShare*(window[i].Time-start)/span)
		if window[i].Low <= (window[0].Low+window[1].Low)/2+calm*growth {
			return window[i:]
		}
	}
	return window
}

// beats prefers the longer and cleaner line, which is the one that began where the growth did.
func (r *rise) beats(other *rise) bool {
	if !r.found || !other.found {
		return r.found
	}
	return r.clarity*math.Sqrt(r.span()) > other.clarity*math.Sqrt(other.span())
}

// measure applies the rules for a rise to one window, cheapest first.
func (d *Detector) measure(window []trend.Bucket, tier int, byMeans bool) (r rise) {
	n := len(window)
	r.start, r.end, r.width, r.points, r.byMeans = window[0].Time, window[n-1].Time, d.history.Width(tier), n, byMeans

	// Seen.
	for i := 1; i < n; i++ {
		if gap := window[i].Time - window[i-1].Time; gap > widestGap*r.span() && gap > d.gap {
			return rise{}
		}
	}

	// New ground: load that returns to where it has been is no growth.
	least := d.leastGrowth(window[0].Low)
	earlierFloor, earlierPeak := d.earlier(r.start, tier, byMeans, d.excusable(window[0].Low), window[n-1].Low-least/2)
	if window[n-1].Low < earlierFloor+least/2 {
		return rise{}
	}

	// Steady: a cluster that grows does so in a few steps.
	if r.steadiness = d.fitter.steadiness(window); r.steadiness < leastPart {
		return rise{}
	}

	// Clear, and throughout.
	if !d.fitter.fitFloor(&r, window, least) || r.clarity < leastClarity {
		return rise{}
	}
	if r.gained = r.from + r.growth - max(r.from, earlierFloor); r.gained < least {
		return rise{}
	}
	d.fitter.fitPeaks(&r, window, earlierPeak)
	last := &window[n-1]
	r.first, r.last = min(window[0].Low, window[1].Low), max(last.Low, window[n-2].Low)
	r.flatEnd = last.Count > 1 && last.High-last.Low < keptUp*r.growth/float64(2*n)
	r.found = true
	r.afterJobs = earlierPeak > r.peaks.usual-(r.peaks.scale-newRiseShare)*r.growth || r.top > peakGrowth*(r.from+r.growth)
	return r
}

// excusable is the highest level that having been there before can excuse, for a
// rise from the given floor. An earlier peak must not hide a leak up to the limit.
func (d *Detector) excusable(from float64) float64 {
	if d.limit <= from || d.limit == 0 {
		return math.Inf(1)
	}
	return d.limit - (d.limit-from)/(1+urgentUsedToLeft)
}

// earlier returns the highest level that was held for a bucket of this tier
// before the given time, and the highest that was touched. Start-up does not count.
// The floor is capped at most, and the search ends once it is above enough.
func (d *Detector) earlier(before float64, tier int, byMeans bool, most, enough float64) (floor, peak float64) {
	floor, peak = math.Inf(-1), math.Inf(-1)
	from := max(d.learnFrom+startUp, before-lookBack)
	for ; tier < tiers && floor <= enough; tier++ {
		buckets := d.history.Tier(d.fitter.earlier[:0], tier)
		half := d.history.Width(tier) / 2
		for i := range buckets {
			b := &buckets[i]
			if b.Time+half > before {
				break
			}
			if byMeans {
				b.Low = b.Mean
			}
			if b.Time-half >= from && b.Low > floor {
				floor = min(b.Low, most)
			}
			if b.Time-half >= from && b.High > peak {
				peak = b.High
			}
		}
		if len(buckets) < tierSize || buckets[0].Time < from {
			break
		}
	}
	return floor, peak
}
