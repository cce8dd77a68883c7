package target

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
)

// GroupProfileBytes is what [GoroutineCensus.Profile] allocates for each group.
const GroupProfileBytes = 4 << 10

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
	strings   map[string]uint64
	locations map[model.Frame]uint64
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

// Profile returns the census in pprof's format. pprof prints the comment, if there is one.
// The runtime's own encoder would take memory for each goroutine, and write the labels' values.
func (c *GoroutineCensus) Profile(comment string) []byte {
	b := profileBuilder{strings: map[string]uint64{}, locations: map[model.Frame]uint64{}}
	b.text("") // the format wants it first
	counts := message{}.number(valueTypeName, b.text("goroutine")).number(valueTypeUnit, b.text("count"))
	b.add(profileSampleType, counts)
	b.add(profilePeriodType, counts)
	b.add(profileMapping, message{}.number(mappingID, 1).number(mappingHasFunctions, 1).number(mappingHasLines, 1))
	b.message = b.number(profilePeriod, 1).number(profileTime, uint64(c.Time.UnixNano()))
	if comment != "" {
		i := b.text(comment)
		b.message = b.number(profileComment, i)
	}
	var frames []model.Frame
	for _, g := range c.Groups {
		sample := message{}.number(sampleValue, uint64(g.Count))
		frames = g.Stack.Frames(frames)
		for _, f := range frames {
			sample = sample.number(sampleLocation, b.location(f))
		}
		for _, key := range g.LabelKeys {
			sample = sample.nested(sampleLabel, message{}.number(labelKey, b.text(key)).number(labelText, b.text("(not recorded)")))
		}
		b.add(profileSample, sample)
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
