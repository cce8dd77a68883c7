package promguard

import (
	"reflect"
	"sync/atomic"

	"github.com/leakguard/go-leakguard/internal/model"
)

// What a take allocates, in bytes. TestQuoteIsWithinTwiceTheCost holds these to client_golang.
const (
	// takeBytes is mostly the queue.
	takeBytes = 20 << 10
	// collectorBytes is for a collector and its first family.
	collectorBytes = 1200
	// loneBytes is for listing a metric that is registered by itself.
	loneBytes = 20
	// valueBytes is for a value in a sketch, which grows in steps.
	valueBytes = 2 * hashBytes
	// usualLabels is how many of a vector's labels are taken to vary.
	usualLabels = 2
	// The collectors of the runtime, the process and the guard make their metrics anew.
	runtimeBytes, processBytes, guardBytes = 80 << 10, 48 << 10, 48 << 10
	// copyBytes is for making a metric, and copying it.
	copyBytes = 600
)

// A quoter prices the census of some collectors, without running them.
type quoter struct {
	parts []part
	// copies is the number of metrics that the last take copied.
	copies atomic.Int64
}

// Quote implements [model.Quoter].
func (q *quoter) Quote() model.Quote {
	var quote model.Quote
	var bytes, sketches, collectors, lone int
	var labels labelReader
	eachPart(q.parts, false, func(p part) {
		if _, ok := labels.asMetric(p.Collector); ok {
			lone++
			return
		}
		collectors++
		_, isGuard := p.Collector.(*collector)
		switch name := clientType(reflect.TypeOf(p.Collector)); {
		case isGuard:
			bytes += guardBytes
		case name == "goCollector":
			bytes += runtimeBytes
		case name == "processCollector":
			bytes += processBytes
		case name == "" || name == "Registry" || name == "wrappingCollector":
			quote.Partial = true
		default:
			n, _ := vectorLength(p.Collector)
			sketches += valueBytes * min(n, mostHashes)
			bytes += usualLabels * valueBytes * min(n, fewestHashes) // outside the budget
		}
	})
	if quote.Partial {
		bytes = max(bytes, copyBytes*(int(q.copies.Load())-collectors))
	}
	sketches += valueBytes * min(lone, mostHashes)
	quote.Bytes = float64(takeBytes + collectors*collectorBytes + lone*loneBytes + min(sketches, sketchBudget) + bytes)
	return quote
}
