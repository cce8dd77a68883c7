package cases

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func pageCache() zoo.Case {
	return zoo.Case{
		Name:  "page-cache",
		About: "no leak: a log that is written and read back fills the cgroup with page cache, at 5 MiB a minute",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			log, err := os.CreateTemp(e.Scratch, "log")
			if err != nil {
				return err
			}
			block, end := make([]byte, 256*kiB), int64(0)
			e.Garbage(lightGarbage)
			e.Every(3*time.Second, func(context.Context) error {
				_, written := log.WriteAt(block, end)
				// Two reads make the pages active, which the kubelet counts as working set.
				_, once := log.ReadAt(block, end)
				_, twice := log.ReadAt(block, end)
				end += int64(len(block))
				return errors.Join(written, once, twice)
			})
			e.Every(time.Minute, func(context.Context) error { return log.Sync() })
			return nil
		},
	}
}
