package cases

import (
	"bytes"
	"context"
	"math"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

// In these programs one container grows, and with it nothing else. Its memory is flat between steps.

// A reading is 128 bytes without pointers.
type reading struct {
	at int64
	_  [15]float64
}

func containers() []zoo.Case {
	var all []zoo.Case
	for _, c := range []struct {
		name string
		// make returns a function that adds 16 KiB of content.
		make func() (add func())
		// level is the MiB of content at which the healthy twin stops, with room for another step in 128 MiB.
		level float64
	}{
		{"slice", growingSlice, 24},
		{"buffer", growingBuffer, 14},
		// A map is seen to begin a step, so this one may stop where the next would not fit.
		{"big-map", growingMap, 40},
	} {
		all = append(all,
			zoo.Case{Name: c.name, About: "one " + c.name + " gains 1 MiB a minute for each unit of size", Setup: fillContainer(c.make, math.Inf(1))},
			zoo.Case{Name: c.name + "-levels", About: "no leak: one " + c.name + " is filled at the same pace, up to a size", Setup: fillContainer(c.make, c.level)},
		)
	}
	return all
}

func fillContainer(newContainer func() func(), level float64) func(*zoo.Env) error {
	return func(e *zoo.Env) error {
		e.Garbage(lightGarbage)
		periodicCollections(e)
		steadyCache(e, 12*miB, 1)
		add, content := newContainer(), 0.0
		e.Every(time.Second, func(context.Context) error {
			for ; content < min(level, e.Size*e.Age().Minutes()); content += 16.0 * kiB / miB {
				add()
			}
			return nil
		})
		return nil
	}
}

func growingSlice() func() {
	var history []reading
	return func() {
		for range 128 {
			history = append(history, reading{at: 1})
		}
	}
}

func growingBuffer() func() {
	var transcript bytes.Buffer
	line := make([]byte, 16*kiB)
	return func() { transcript.Write(line) }
}

func growingMap() func() {
	byID := map[int]reading{}
	return func() {
		for range 128 {
			byID[len(byID)] = reading{at: 1}
		}
	}
}
