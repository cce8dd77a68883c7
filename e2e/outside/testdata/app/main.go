// App is a program that knows nothing of leakguard, and that every supported release of Go can build.
//
//	app KIND         leaks in one way, or is healthy, until SIGTERM
//	app SHAPE MIB    holds a heap of that size
//
// It prints a line once it is ready, and then answers each line of its input; see commands.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// secret is in every key, value and label, and must be in no report.
const secret = "s3cret"

func main() {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	c := newController()
	if len(os.Args) > 2 && shapes[os.Args[1]] != nil {
		mib, err := strconv.Atoi(os.Args[2])
		check(err)
		c.fill(shapes[os.Args[1]], mib<<20)
	} else {
		go c.run(kinds[os.Args[1]])
	}
	fmt.Println("ready")
	go func() {
		for in := bufio.NewScanner(os.Stdin); in.Scan(); {
			fmt.Println(commands[in.Text()]())
		}
	}()
	<-terminated
	fmt.Println("left gracefully")
}

// run makes up for lost time, so that a busy machine does not bend the slope.
func (c *controller) run(leak func(*controller)) {
	const period = 10 * time.Millisecond
	for due := time.Now(); ; due = due.Add(period) {
		time.Sleep(time.Until(due))
		c.churn()
		leak(c)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
