package leaktest

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk"
)

var errSwitchedOff = errors.New("LEAKGUARD_HOLDERS switches that off")

// mayWalk reports whether the walk of the heap is switched on.
func mayWalk() bool {
	on, err := strconv.ParseBool(cmp.Or(os.Getenv("LEAKGUARD_HOLDERS"), "true"))
	return on && err == nil
}

// exemption tells the memory that is no leak, however it grows during a test: what
// the test framework keeps for its report, and a library's cache that has a bound.
func exemption(f heapwalk.Field, outer heapwalk.Exemption) heapwalk.Exemption {
	switch {
	case outer == heapwalk.ExemptCache, isBoundedCache(f):
		return heapwalk.ExemptCache
	case isTestFramework(f.Package), outer == heapwalk.ExemptBuffer && (f.Package == "bytes" || f.Package == "strings"):
		return heapwalk.ExemptBuffer
	}
	// A framework also leads to the test's closures and contexts, and so to everything.
	return heapwalk.NotExempt
}

func isTestFramework(pkg string) bool {
	return pkg == "testing" || strings.HasPrefix(pkg, "github.com/onsi/ginkgo") || strings.HasPrefix(pkg, "github.com/onsi/gomega")
}

func isBoundedCache(f heapwalk.Field) bool {
	if f.User {
		return false
	}
	switch {
	case f.Package == "k8s.io/client-go/tools/events" && f.Name == "eventCache", // it keeps an Event for six minutes
		f.Package == "runtime" && (f.Name == "sudogcache" || f.Name == "sudogbuf"), // 128 for each processor
		f.Struct == "hpack.dynamicTable",                                           // HTTP/2's recent headers
		f.Struct == "prometheus.histogramCounts":                                   // a native histogram's buckets, which are made as they are needed
		return true
	}
	// A bound above this stands for none, as does 0.
	const largestBound = 1 << 20
	// These are the bounds in the LRU caches of groupcache, k8s.io/utils, apimachinery and HashiCorp.
	return strings.Contains(strings.ToLower(f.Struct), "lru") && slices.ContainsFunc([]string{"MaxEntries", "maxSize", "size"}, func(name string) bool {
		bound := f.Int(name)
		return 0 < bound && bound <= largestBound
	})
}
