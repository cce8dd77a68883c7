package main

import (
	"context"
	"math/rand"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"syscall"
)

type object struct {
	name string
	raw  []byte
}

type controller struct {
	cache   map[int]*object
	seen    map[string]*object
	store   map[string]any
	counts  map[string]int
	root    *node
	files   []*os.File
	sockets []net.Conn
	made    int
}

const cacheSize = 1000

func newController() *controller {
	c := &controller{cache: map[int]*object{}, seen: map[string]*object{}}
	for key := range cacheSize {
		c.cache[key] = c.decode()
	}
	jobs := make(chan int)
	for range 100 {
		go idleWorker(jobs)
	}
	running = c
	return c
}

var running *controller //nolint:unused // It is the root that the walks must find.

func idleWorker(jobs chan int) { <-jobs }

// decode makes every object, leaked or not.
//
//go:noinline
func (c *controller) decode() *object {
	c.made++
	name := secret + strconv.Itoa(c.made)
	raw := make([]byte, 4000)
	copy(raw, name)
	return &object{name, raw}
}

func (c *controller) churn() {
	for range 40 {
		c.cache[rand.Intn(cacheSize)] = c.decode()
	}
}

var kinds = map[string]func(*controller){
	"healthy": func(*controller) {},
	"heap": func(c *controller) {
		for range 6 {
			o := c.decode()
			c.seen[o.name] = o
		}
	},
	"goroutines": func(*controller) {
		pprof.Do(context.Background(), pprof.Labels("tenant", secret), func(context.Context) { go sendReply(make(chan int)) })
	},
	"threads": func(*controller) {
		if rand.Intn(4) == 0 {
			go readForever()
		}
	},
	"files": func(c *controller) {
		f, err := os.Open("/etc/passwd")
		check(err)
		c.files = append(c.files, f)
	},
	"sockets": func(c *controller) {
		conn, err := net.Dial("tcp", os.Getenv("PEER"))
		check(err)
		c.sockets = append(c.sockets, conn)
	},
	"bodies": func(*controller) {
		_, err := http.Get("http://" + os.Getenv("PEER")) // The body is the leak.
		check(err)
	},
}

func sendReply(replies chan int) { replies <- 1 }

var silent = func() (pipe [2]int) {
	check(syscall.Pipe(pipe[:]))
	return pipe
}()

//go:noinline
func readForever() {
	runtime.LockOSThread()
	_, err := syscall.Read(silent[0], make([]byte, 1))
	check(err)
}
