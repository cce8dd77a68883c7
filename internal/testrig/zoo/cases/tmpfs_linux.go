package cases

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func tmpfsFiles() zoo.Case {
	return zoo.Case{
		Name:  "tmpfs",
		About: "files pile up in tmpfs; a busier writer fills the page cache, beside a stable heap",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			e.Garbage(heavyGarbage / 2)
			steadyCache(e, 12*miB, 4)
			chart, charts := make([]byte, 256*kiB), 0
			e.Every(5*time.Second, func(context.Context) error { // 3 MiB a minute
				charts++
				return os.WriteFile(fmt.Sprintf("/dev/shm/chart-%d.tgz", charts), chart, 0o600)
			})
			reports := 0
			e.Every(time.Second/2, func(context.Context) error {
				reports++
				return saveReport(filepath.Join(e.Scratch, fmt.Sprint("report-", reports)), chart[:4*kiB])
			})
			return nil
		},
	}
}

//zoo:innocent
func saveReport(path string, report []byte) error { return os.WriteFile(path, report, 0o600) }
