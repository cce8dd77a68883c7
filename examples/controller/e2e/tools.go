//go:build tools

package e2e

// The suite in testdata needs these, and go mod tidy does not look there.
import (
	_ "github.com/onsi/ginkgo/v2"
	_ "github.com/onsi/gomega"
)
