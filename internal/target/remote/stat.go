package remote

import (
	"bytes"
	"strconv"
)

// A stat is what is needed of /proc/PID/stat.
type stat struct {
	name, state string
	// started, which counts from the machine's start, and used are in hundredths of a second.
	threads, started, used, exitCode uint64
}

// parseStat reads "pid (name) state ...", in which the name can hold spaces and parentheses.
func parseStat(text []byte) (s stat) {
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return s
	}
	fields := bytes.Fields(text[end+1:])
	// field takes its number in proc(5).
	field := func(number int) string {
		if i := number - 3; i < len(fields) {
			return string(fields[i])
		}
		return ""
	}
	s.name, s.state = string(text[open+1:end]), field(3)
	user, _ := strconv.ParseUint(field(14), 10, 64)
	system, _ := strconv.ParseUint(field(15), 10, 64)
	s.used = user + system
	s.threads, _ = strconv.ParseUint(field(20), 10, 64)
	s.started, _ = strconv.ParseUint(field(22), 10, 64)
	s.exitCode, _ = strconv.ParseUint(field(52), 10, 32)
	return s
}
