//go:build !unix

package blame

import "time"

func processCPU() (time.Duration, bool) { return 0, false }
