// Zoo runs the leaking programs that need gRPC or client-go. It is test support,
// with the flags and output of the library's own internal/testrig/zoo.
package main

import (
	"os"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

// garbage, in bytes a second, collects a small heap about once a minute.
const garbage = 64 << 10

func main() {
	os.Exit(zoo.Main(append(retentionCases(), grpcPerCall(), informerPerCall(), queuePerCall()), os.Args[1:]))
}
