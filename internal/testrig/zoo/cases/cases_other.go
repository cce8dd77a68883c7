//go:build !linux

package cases

import "github.com/leakguard/go-leakguard/internal/testrig/zoo"

func linuxCases() []zoo.Case { return nil }
