// Package detect turns the samples of a resource into a verdict, a forecast
// and a decision to restart. It is pure: it has no clock, I/O or goroutine, so
// the live guard and the replay of a recording give the same answers.
//
// A significant slope is not a leak. The detector asks six things, each in a
// file of its own:
//
//   - rise.go: is the floor of the series rising, steadily and to new ground?
//   - leak.go: has that rise lasted, does it matter, is it even, and is it not slowing?
//   - hold.go: does the verdict still stand?
//   - pause.go: has the growth stopped?
//   - limit.go: when will the peaks meet the limit, and is it time to leave?
//   - pressure.go: leak or not, is the series racing to the limit, or living next to it?
//
// leave.go has the one rule for a restart. fit.go and parabola.go take the measurements that those rules use, episode.go gives
// growth in bursts its mean rate, and explain.go picks a reason that is true of the data.
//
// A [Set] has a detector for each resource of a process, and in set.go the rules
// that span resources. set_memory.go checks a restart against the memory that is measured, and
// climb.go sees growth that is too fast for a trend. finding.go turns results into findings.
//
// Inside a detector, time is the series' age in seconds, multiplied by
// [Config.Speedup]. Only [Detector.Observe], [Detector.Result] and their
// neighbours in detector.go see the caller's axis.
package detect
