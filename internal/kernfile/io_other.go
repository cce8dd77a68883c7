//go:build !unix

package kernfile

import "errors"

func open(string) (int, error)           { return -1, errors.ErrUnsupported }
func readStart(int, []byte) (int, error) { return 0, errors.ErrUnsupported }
func closeFd(int) error                  { return errors.ErrUnsupported }
