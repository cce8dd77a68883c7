package target

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// EncodingBytes is what encoding a profile allocates for each stack.
const EncodingBytes = 4 << 10

// The fields of pprof's profile.proto.
const (
	profileSampleType, profileSample, profileMapping, profileLocation, profileFunction = 1, 2, 3, 4, 5
	profileString, profileTime, profilePeriodType, profilePeriod, profileComment       = 6, 9, 11, 12, 13

	valueTypeName, valueTypeUnit                    = 1, 2
	sampleLocation, sampleValue, sampleLabel        = 1, 2, 3
	labelKey, labelText                             = 1, 2
	mappingID, mappingHasFunctions, mappingHasLines = 1, 7, 9
	locationID, locationMapping, locationLine       = 1, 2, 4
	lineFunction, lineNumber                        = 1, 2
	functionID, functionName, functionFile          = 1, 2, 4
)

// A message is an encoded protocol buffer.
type message []byte

func (m message) number(field, v uint64) message {
	return binary.AppendUvarint(binary.AppendUvarint(m, field<<3), v)
}

func (m message) nested(field uint64, v message) message {
	const lengthDelimited = 2
	return append(binary.AppendUvarint(binary.AppendUvarint(m, field<<3|lengthDelimited), uint64(len(v))), v...)
}

// A profileBuilder adds each string and location to a profile as it is first used.
type profileBuilder struct {
	message
	strings      map[string]uint64
	locations    map[model.Frame]uint64
	frames       []model.Frame
	skipsRuntime bool
}

func (b *profileBuilder) text(s string) uint64 {
	i, known := b.strings[s]
	if !known {
		i = uint64(len(b.strings))
		b.strings[s], b.message = i, b.nested(profileString, message(s))
	}
	return i
}

func (b *profileBuilder) add(field uint64, v message) { b.message = b.nested(field, v) }

// location gives each location a function of its own, with the same ID. pprof joins those that are equal.
func (b *profileBuilder) location(f model.Frame) uint64 {
	id, known := b.locations[f]
	if !known {
		id = uint64(len(b.locations) + 1)
		b.locations[f] = id
		b.add(profileFunction, message{}.number(functionID, id).number(functionName, b.text(f.Function)).number(functionFile, b.text(f.File)))
		line := message{}.number(lineFunction, id).number(lineNumber, uint64(f.Line))
		b.add(profileLocation, message{}.number(locationID, id).number(locationMapping, 1).nested(locationLine, line))
	}
	return id
}

// A valueType is a name and a unit.
type valueType [2]string

func (b *profileBuilder) valueType(t valueType) message {
	return message{}.number(valueTypeName, b.text(t[0])).number(valueTypeUnit, b.text(t[1]))
}

// newProfile begins a profile. pprof prints the comment, if there is one.
func newProfile(at time.Time, comment string, period uint64, periodType valueType, sampleTypes ...valueType) *profileBuilder {
	b := &profileBuilder{strings: map[string]uint64{}, locations: map[model.Frame]uint64{}}
	b.text("") // the format wants it first
	for _, t := range sampleTypes {
		b.add(profileSampleType, b.valueType(t))
	}
	b.add(profilePeriodType, b.valueType(periodType))
	b.add(profileMapping, message{}.number(mappingID, 1).number(mappingHasFunctions, 1).number(mappingHasLines, 1))
	b.message = b.number(profilePeriod, period).number(profileTime, uint64(at.UnixNano()))
	if comment != "" {
		i := b.text(comment)
		b.message = b.number(profileComment, i)
	}
	return b
}

func (b *profileBuilder) addSample(stack Stack, labelKeys []string, values ...float64) {
	var sample message
	for _, v := range values {
		sample = sample.number(sampleValue, uint64(v))
	}
	b.frames = stack.Frames(b.frames)
	// As in the runtime's profiles, memory is charged to the caller of its allocator.
	first := slices.IndexFunc(b.frames, func(f model.Frame) bool { return !b.skipsRuntime || !strings.HasPrefix(f.Function, "runtime.") })
	for _, f := range b.frames[max(0, first):] {
		sample = sample.number(sampleLocation, b.location(f))
	}
	for _, key := range labelKeys {
		sample = sample.nested(sampleLabel, message{}.number(labelKey, b.text(key)).number(labelText, b.text("(not recorded)")))
	}
	b.add(profileSample, sample)
}

// Profile returns the census in pprof's format.
// The runtime's own encoder would take memory for each goroutine, and write the labels' values.
func (c *GoroutineCensus) Profile(comment string) []byte {
	counts := valueType{"goroutine", "count"}
	b := newProfile(c.Time, comment, 1, counts, counts)
	for _, g := range c.Groups {
		b.addSample(g.Stack, g.LabelKeys, float64(g.Count))
	}
	return storedGzip(b.message)
}

// EncodeHeap returns records that were sampled at a rate in pprof's format, with the sample types of the runtime's own.
func EncodeHeap(records []HeapRecord, rate float64, comment string) []byte {
	b := newProfile(time.Now(), comment, uint64(rate), valueType{"space", "bytes"},
		valueType{"alloc_objects", "count"}, valueType{"alloc_space", "bytes"}, valueType{"inuse_objects", "count"}, valueType{"inuse_space", "bytes"})
	b.skipsRuntime = true
	for _, r := range records {
		r = r.Scaled(rate)
		objects, allocated, live := float64(r.AllocatedObjects), float64(r.AllocatedBytes), float64(r.LiveBytes)
		b.addSample(r.Stack, nil, objects, allocated, math.Round(objects*live/max(1, allocated)), live)
	}
	return storedGzip(b.message)
}

// storedGzip frames data as gzip, which the format asks for, without compressing it (RFC 1952, and RFC 1951 3.2.4).
// compress/gzip allocates most of a MiB at any level, which is many times the profile.
func storedGzip(data []byte) []byte {
	le, out := binary.LittleEndian, append(make([]byte, 0, len(data)+len(data)/1024+32), 0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff)
	for block := range slices.Chunk(data, math.MaxUint16) {
		out = append(le.AppendUint16(le.AppendUint16(append(out, 0), uint16(len(block))), ^uint16(len(block))), block...)
	}
	out = append(out, 1, 0, 0, 0xff, 0xff) // an empty last block
	return le.AppendUint32(le.AppendUint32(out, crc32.ChecksumIEEE(data)), uint32(len(data)))
}
