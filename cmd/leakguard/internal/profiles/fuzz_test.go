package profiles

import (
	"bytes"
	"compress/gzip"
	"io"
	"runtime/pprof"
	"testing"
)

func FuzzRead(f *testing.F) {
	for _, name := range []string{"heap", "goroutine"} {
		for debug := range 3 {
			var b bytes.Buffer
			if err := pprof.Lookup(name).WriteTo(&b, debug); err != nil {
				f.Fatal(err)
			}
			seed := b.Bytes()
			if unzipped, err := gzip.NewReader(bytes.NewReader(seed)); err == nil {
				seed, _ = io.ReadAll(unzipped)
			}
			f.Add(seed)
			f.Add(seed[:len(seed)/2])
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		owners := Owners(p)
		for _, r := range p.Heap {
			owners.Stack(r.Stack.Frames(nil))
		}
		for _, g := range p.Goroutines {
			if owners.Stack(g.Stack.Frames(nil)); p.Kind != Goroutines {
				t.Errorf("a %q profile has goroutines", p.Kind)
			}
		}
	})
}
