// Package procstat reads what the calling process uses: descriptors, memory,
// threads, children and the Go runtime's own figures.
//
// It is made to be called often, and to keep working when the process is in
// trouble. [Open] opens the files it needs once. After that the counts cost a
// system call or two, allocate nothing, and work with the descriptor table
// full:
//
//	p, err := procstat.Open()
//	if err != nil {
//		return err // not Linux, or no /proc
//	}
//	defer p.Close()
//	open, err := p.CountDescriptors()
//
// [Process.Descriptors] and [Process.Children] say what is behind the counts.
// They cost microseconds for each item, so call them when there is a question
// to answer.
//
// Looking changes nothing: no descriptor is read, polled or duplicated, no flag
// is set, no socket error is cleared, and no child is reaped.
//
// [OpenPID] reads another process in the same way, with fewer guarantees of cost.
//
// [Process] needs Linux. [RuntimeReader] works on every system.
package procstat
