//go:build !linux

package evidence

import "os"

func inPrivateTable(*os.File, func() error) (ran bool, err error) { return false, nil }

func inMemory(string) bool { return false }
