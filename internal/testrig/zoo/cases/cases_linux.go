package cases

import "github.com/leakguard/go-leakguard/internal/testrig/zoo"

func linuxCases() []zoo.Case {
	return append(nearLimit(),
		inotifyWatcher(), watchersBesideNeighbours(), zombies(), mappings(), tmpfsFiles(),
		pageCache(), manyWatchers(), watchersCrowdedOut(), swappedLeak(), swappedCache(), filledTable(), busyTable(),
		socketLeak(), crowdedDump(), fullTableDump(), fullDisk(), supervisor(),
	)
}
