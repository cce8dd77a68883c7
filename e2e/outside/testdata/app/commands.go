package main

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"strconv"
	"strings"
	"syscall"
)

// commands give what the program knows of itself, each on one line.
var commands = map[string]func() string{
	// collect gives the processor time of a collection, in nanoseconds.
	"collect": func() string {
		used := func() int64 {
			var usage syscall.Rusage
			check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			return usage.Utime.Nano() + usage.Stime.Nano()
		}
		before := used()
		runtime.GC()
		return strconv.FormatInt(used()-before, 10)
	},
	"profile": func() string {
		var text strings.Builder
		w := base64.NewEncoder(base64.StdEncoding, &text)
		check(pprof.Lookup("heap").WriteTo(w, 0))
		check(w.Close())
		return text.String()
	},
	"metrics": func() string {
		var samples []metrics.Sample
		for _, d := range metrics.All() {
			if d.Kind == metrics.KindUint64 {
				samples = append(samples, metrics.Sample{Name: d.Name})
			}
		}
		metrics.Read(samples)
		values := map[string]uint64{}
		for _, s := range samples {
			values[s.Name] = s.Value.Uint64()
		}
		text, err := json.Marshal(values)
		check(err)
		return string(text)
	},
	"exec": func() string { return syscall.Exec(os.Args[0], os.Args, os.Environ()).Error() },
}
