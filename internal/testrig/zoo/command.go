package zoo

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/leakguard"
)

// settings are the flags that shape a run.
type settings struct {
	guarded, restart, trace, holders, named bool
	speedup, size                           float64
	spin                                    int
	length                                  time.Duration
	until                                   []leakguard.Resource
	dir                                     string
}

// Main is the command for a set of cases. It returns the exit status.
func Main(cases []Case, args []string) int {
	err := command(cases, args)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	fmt.Fprintln(os.Stderr, "zoo:", err)
	if _, ok := errors.AsType[taskError](err); ok {
		return ExitFailure
	}
	if _, ok := errors.AsType[*leakguard.RestartError](err); ok {
		return ExitRestart
	}
	return ExitUsage
}

func command(cases []Case, args []string) error {
	var s settings
	flags := flag.NewFlagSet("zoo [flags] CASE", flag.ContinueOnError)
	flags.BoolVar(&s.guarded, "guard", true, "run the guard")
	flags.BoolVar(&s.restart, "restart", false, "let the guard restart the program")
	flags.BoolVar(&s.trace, "trace", true, "let the guard use the execution tracer")
	flags.BoolVar(&s.holders, "holders", false, "let the guard walk the heap")
	flags.Float64Var(&s.speedup, "speedup", 200, "how much faster than life the story plays")
	flags.Float64Var(&s.size, "size", 1, "how large a case is that comes in several sizes")
	flags.IntVar(&s.spin, "spin", 0, "how many goroutines keep the processor busy beside the case")
	flags.DurationVar(&s.length, "for", 90*time.Minute, "the longest that the story lasts, in story time")
	flags.StringVar(&s.dir, "dir", "", "the `directory` for evidence")
	flags.Func("until", "end soon after all these comma-separated `resources` are called leaks", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			s.until = append(s.until, leakguard.Resource(name))
		}
		return nil
	})
	flags.BoolVar(&s.named, "named", false, "with -until, end as soon as each leak has a firm line, and no sooner")
	list := flags.Bool("list", false, "list the cases")
	server := flags.Bool("serve", false, "be the case's server")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *list {
		for _, c := range cases {
			fmt.Printf("%-16s %s\n", c.Name, c.About)
		}
		return nil
	}
	i := slices.IndexFunc(cases, func(c Case) bool { return c.Name == flags.Arg(0) })
	switch {
	case i < 0 || flags.NArg() != 1:
		return fmt.Errorf("want one case after the flags, not %q: see -list", flags.Args())
	case !(s.speedup >= 1):
		return errors.New("-speedup must be at least 1")
	case *server:
		return serve(cases[i])
	case cases[i].Guest && os.Getenv(vm.EnvLife) == "":
		return fmt.Errorf("%s uses up what the machine shares, and runs only in the guest: see e2e/kernel", cases[i].Name)
	}
	return run(cases[i], s)
}
