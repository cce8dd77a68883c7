package detect

// There is one rule for a restart: the growth is still going on, and it would reach the limit before the
// process could leave. What differs from one kind of growth to another is how its room and speed are measured.

const (
	// restartMargin is the share of the limit left when a restart is due. It gives
	// time for evidence and for jitter, and spares a plateau at 92%.
	restartMargin = 0.07
	// dangerZone is the share of the limit in which a process may already stall or die.
	dangerZone = 0.04
)

// An approach is growth on its way to a limit.
type approach struct {
	// room is measured, not extrapolated, so growth that stops comes no nearer. It leaves out what is unsafe to use.
	room float64
	// speed is per second, and lead the seconds until the next sample and for leaving after it.
	speed, lead float64
}

// timeToLeave is how long shutting down can still be put off.
func (a approach) timeToLeave() float64 {
	if a.room <= 0 {
		return 0
	}
	return clamp(a.room/a.speed-a.lead, 0, farthest)
}

// Due reports whether it is time to leave.
func (r *Result) Due() bool { return r.Restart && !r.Stalled }

// meetsLimitBy brings the forecast forward to a time that was measured.
func (r *Result) meetsLimitBy(at float64) {
	if !r.HasForecast {
		r.HasForecast, r.LimitAt, r.Earliest, r.Latest = true, at, at, 0
	}
	r.LimitAt, r.Earliest = min(r.LimitAt, at), min(r.Earliest, at)
}

// foresee notes a deadline, unless an earlier one is known. due says that it is time to leave.
func (r *Result) foresee(deadline float64, due bool) {
	if !r.Foreseen || deadline < r.Deadline {
		r.Foreseen, r.Deadline = true, deadline
	}
	if due {
		r.Near, r.Restart, r.Dying = true, true, true
	}
}

// spare takes back all that calls for a restart.
func (r *Result) spare() { r.Near, r.Restart, r.Foreseen, r.Deadline = false, false, false, 0 }
