package rt

import (
	"fmt"
	"runtime"
	"strings"
)

// Supported returns nil if the offsets in this package were tested on this Go version and platform.
func Supported() error { return supported(runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH) }

func supported(version, platform string) error {
	if platform != "linux/amd64" {
		return fmt.Errorf("the heap walk is not tested on %s, only on linux/amd64", platform)
	}
	if !strings.HasPrefix(version, goVersion+".") {
		return fmt.Errorf("the heap walk is not tested on %s, only on releases of Go 1.26 and 1.27", version)
	}
	return nil
}
