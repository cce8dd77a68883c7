//go:build linux && (amd64 || arm64)

package remote

import (
	"container/list"
	"context"
	bytesorder "encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/target/remote/goproc"
)

const asSubject = "LEAKGUARD_TEST_SUBJECT"

type subject struct {
	byName  map[string]*subject
	queue   chan any
	recent  list.List
	byIndex sync.Map
	hook    func() int
}

// TestMain can be the process that is read, which holds some of everything until its input ends.
func TestMain(m *testing.M) {
	if os.Getenv(asSubject) == "" {
		m.Run()
		return
	}
	runtime.MemProfileRate = 4096
	s := &subject{byName: map[string]*subject{}, queue: make(chan any, 1000)}
	for i := range cap(s.queue) {
		entry := &subject{hook: func() int { return i }}
		s.byName[fmt.Sprint(i)] = entry
		s.queue <- s.recent.PushBack(entry)
		if s.byIndex.Store(i, entry); i%50 == 0 {
			runtime.SetFinalizer(entry, func(*subject) {})
			go func() { time.Sleep(time.Hour); runtime.KeepAlive(entry) }()
		}
	}
	runtime.GC()
	fmt.Println()
	_, _ = io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive(s)
}

func startSubject(t testing.TB) *Process {
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), asSubject+"=1")
	input, _ := child.StdinPipe()
	output, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = input.Close(), child.Wait() })
	_, _ = output.Read(make([]byte, 1))
	p, err := Open(child.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	if p.goRuntime == nil {
		t.Fatal(p.unreadable)
	}
	return p
}

// damaged returns memory in which one word in so many is wrong, and the same at each read.
func damaged(sound *addressSpace, seed, oneIn uint64) *addressSpace {
	damage := func(r run) {
		for at := 0; at < len(r.data); at += rt.WordSize {
			addr, word := r.addr+uint64(at), r.data[at:]
			if h := mark.Hash(mark.Hash(addr, seed), 1); h%oneIn == 0 {
				was, near := bytesorder.LittleEndian.Uint64(word), bytesorder.LittleEndian.Uint64(r.data[h>>20%uint64(len(r.data))&^7:])
				values := [...]uint64{0, 1<<64 - 1, h, h >> 40, 1<<32 - 1, addr, addr &^ 63, near, was ^ 1<<(h>>8%64), was + rt.WordSize}
				bytesorder.LittleEndian.PutUint64(word, values[h>>32%uint64(len(values))])
			}
		}
	}
	return &addressSpace{constants: sound.constants, readFile: func(run) bool { return false }, read: func(runs []run) int {
		n := sound.read(runs)
		for _, r := range runs {
			damage(r)
		}
		return n
	}}
}

// FuzzDamagedMemory reads a sound process through memory that lies. Each reader must end by itself, in bounded memory, and with no panic.
func FuzzDamagedMemory(f *testing.F) {
	for rarity := range uint8(12) {
		f.Add(uint64(rarity), rarity)
	}
	p := startSubject(f)
	f.Fuzz(func(t *testing.T, seed uint64, rarity uint8) {
		const hang, mostBytes = 2 * time.Minute, 256 << 20
		ctx, cancel := context.WithTimeout(t.Context(), hang)
		defer cancel()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)

		// Where the damage keeps the runtime from being found, it is taken to have come later.
		g := &goRuntime{life: p.life, found: p.goRuntime.found, space: damaged(p.goRuntime.space, seed, 4<<(rarity%12))}
		g.shared = g.newReader(smallCache)
		defer g.close()
		if found, err := goproc.Attach(goproc.Image{Executable: p.binary.executable, Start: p.binary.start}, g.shared.Memory, ""); err == nil {
			g.found = found
		}
		g.peek(func(r *reader) { r.Figures() })
		_, _ = (&heapProfiler{goRuntime: g}).Profile()
		if census, err := (&goroutineProfiler{goRuntime: g}).Take(ctx); err == nil {
			for _, group := range census.Groups {
				group.Stack.Frames(group.Creator.Frames(nil))
			}
		}
		var asked float64
		_, err := g.newFinder(nil, 1).Inspect(ctx, func(bytes float64) error { asked += bytes; return nil })

		runtime.ReadMemStats(&after)
		if taken := asked + float64(after.TotalAlloc-before.TotalAlloc); ctx.Err() != nil || taken > mostBytes || (err != nil && strings.Contains(err.Error(), "runtime error")) {
			t.Errorf("it took %.0f bytes, and ended with %v", taken, err)
		}
	})
}
