//go:build !unix

package allowance

import "time"

func processTime() (time.Duration, bool) { return 0, false }
