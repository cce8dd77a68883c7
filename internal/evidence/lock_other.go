//go:build (!unix && !windows) || aix

package evidence

import (
	"errors"
	"os"
)

func tryLock(*os.File, bool) error { return errors.ErrUnsupported }

func unlock(*os.File) {}
