package remote

// maxRuns is the most that one system call reads.
const maxRuns = 128

// A run is the bytes at an address of the process.
type run struct {
	addr uint64
	data []byte
}
