package blame_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
	"github.com/leakguard/go-leakguard/procstat"
)

func TestSocketsGoroutinesAndMemoryHaveOneCause(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	url := s.leakBodies()
	r := s.settle(fds, goroutines, memory)
	s.wantGuilty(r.Found[fds].Suspects, "TCP sockets to "+strings.TrimPrefix(url, "http://"), "close the response body")
	s.wantGuilty(r.Found[goroutines].Suspects)
	s.wantGuilty(r.Found[memory].Suspects, "close the response body")
}

func openLog(path string) *os.File {
	f, _ := os.Create(path) // guilty
	return f
}

func TestFilesAmongNeighboursWhoClose(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	dir, n := t.TempDir(), 0
	closeLater := func() {
		if f, err := os.Open(os.DevNull); err == nil { // innocent
			time.AfterFunc(100*ms, func() { f.Close() })
		}
	}
	tidy := func() { openLog(filepath.Join(dir, "state")).Close() }
	s.every(20*ms, func() {
		// As often as the leak, and never closed, since it fails.
		_, _ = os.Open(filepath.Join(dir, "absent")) // innocent
		tidy()
		n++
		f := openLog(filepath.Join(dir, fmt.Sprintf("part-%d.log", n)))
		s.keep(func() { f.Close() })
		os.Remove(f.Name())
		tidy()
		closeLater()
	})
	list := s.settle(fds).Found[fds].Suspects
	s.wantGuilty(list[:1], "/part-*.log", "deleted", "close each file")
	for _, f := range list[0].Stack {
		if strings.Contains(sourceLine(model.Suspect{File: f.File, Line: f.Line}), "tidy") {
			t.Errorf("the stack is that of the helper's other caller: %v", list[0].Stack)
		}
	}
}

func TestFilesWithRandomNames(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	dir := t.TempDir()
	s.every(10*ms, func() {
		name := make([]byte, 8)
		for i := range name {
			name[i] = 'g' + byte(rand.N(20))
		}
		f := openLog(filepath.Join(dir, string(name)))
		s.keep(func() { f.Close() })
	})
	s.wantGuilty(s.settle(fds).Found[fds].Suspects, "open files in ", t.Name())
}

func TestConnectionsWithNoGoroutines(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			c.Close()
		}
	}()
	address := listener.Addr().String()
	s.every(5*ms, func() {
		if c, err := net.Dial("tcp", address); err == nil { // innocent
			c.Close()
		}
	})
	s.every(20*ms, func() {
		if c, err := net.Dial("tcp", address); err == nil { // guilty
			s.keep(func() { c.Close() })
		}
	})
	s.wantGuilty(s.settle(fds).Found[fds].Suspects, "TCP sockets to "+address, "closed by the peer")
}

func TestRefusedSockets(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	socket := func() int {
		fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		if err != nil {
			t.Error(err)
		}
		s.keep(func() { syscall.Close(fd) })
		return fd
	}
	// A port that is bound but not listening refuses.
	closed := socket()
	if err := syscall.Bind(closed, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		t.Fatal(err)
	}
	address, err := syscall.Getsockname(closed)
	if err != nil {
		t.Fatal(err)
	}
	s.every(10*ms, func() {
		_ = syscall.Connect(socket(), address) // guilty
	})
	s.wantGuilty(s.settle(fds).Found[fds].Suspects, "TCP sockets")
}

func TestPipes(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	s.every(20*ms, func() {
		if r, w, err := os.Pipe(); err == nil { // guilty
			w.Close()
			s.keep(func() { r.Close() })
		}
	})
	s.wantGuilty(s.settle(fds).Found[fds].Suspects, "pipes")
}

func TestZombies(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	s.every(25*ms, func() {
		if cmd := exec.Command("false"); cmd.Start() == nil { // innocent
			go cmd.Wait() //nolint:errcheck // It fails by design.
		}
	})
	s.every(40*ms, func() {
		if cmd := exec.Command("true"); cmd.Start() == nil { // guilty
			s.keep(func() { _ = cmd.Wait() })
		}
	})
	s.wantGuilty(s.settle(pids).Found[pids].Suspects, "zombie", "true", "Wait")
}

func TestLockedThreadsBesideAFasterGoroutineLeak(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	s.every(15*ms, func() {
		go func() {
			runtime.LockOSThread()
			<-s.ctx.Done() // guilty
		}()
		for range 5 {
			go func() {
				<-s.ctx.Done() // innocent
			}()
		}
	})
	s.wantGuilty(s.settle(threads).Found[threads].Suspects, "OS threads", "LockOSThread")
}

func TestMappings(t *testing.T) {
	const size = 256 << 10 // never touched
	var mapped atomic.Int64
	s := newProcess(t, blame.Config{Offheap: func() (model.OffheapParts, bool) {
		return model.OffheapParts{Mappings: float64(mapped.Load()), Tmpfs: 1 << 30}, true
	}})
	defer s.end()
	s.every(4*ms, func() {
		if b, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ, syscall.MAP_ANON|syscall.MAP_PRIVATE); err == nil { // innocent
			_ = syscall.Munmap(b)
		}
	})
	s.every(20*ms, func() {
		if b, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ, syscall.MAP_ANON|syscall.MAP_PRIVATE); err == nil { // guilty
			mapped.Add(size)
			s.keep(func() { _ = syscall.Munmap(b) })
		}
	})
	r := s.settle(offheap, memory)
	s.wantGuilty(r.Found[offheap].Suspects, "no Go profile")
	s.wantGuilty(r.Found[memory].Suspects, "mmap")
}

func TestKernelMemoryGoesToTheSockets(t *testing.T) {
	p, err := procstat.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	s := newProcess(t, blame.Config{Offheap: func() (model.OffheapParts, bool) {
		n, err := p.CountDescriptors()
		return model.OffheapParts{Kernel: float64(n) * (64 << 10)}, err == nil
	}})
	defer s.end()
	s.leakBodies()
	s.wantGuilty(s.settle(offheap).Found[offheap].Suspects, "kernel memory for TCP sockets to")
}

func TestDescriptorCensusCountsEachOnce(t *testing.T) {
	p := self.Open(nil)
	defer p.Close()
	dir := t.TempDir()
	for i := range 300 {
		// Names with no pattern make more groups than are listed.
		name := filepath.Join(dir, string([]byte{'g' + byte(i/20), 'g' + byte(i%20)}))
		if i < 40 {
			name = filepath.Join(dir, fmt.Sprint("spool-", i))
		}
		defer openLog(name).Close()
	}
	list, err := source.DescriptorCensus(p.Process)
	if err != nil {
		t.Fatal(err)
	}
	amounts := make(map[string]float64)
	for _, tally := range list {
		if strings.Contains(tally.Group, t.Name()) {
			amounts[tally.Group[strings.LastIndex(tally.Group, "/")+1:]] = tally.Amount
		}
	}
	if spool, rest := amounts["spool-*"], amounts[""]; spool != 40 || rest != 260 {
		t.Errorf("%v spool files and %v others, want 40 and 260 in %v", spool, rest, list)
	}
}
