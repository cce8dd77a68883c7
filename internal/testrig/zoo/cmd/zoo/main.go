// Zoo runs one of the programs in package cases. See package zoo.
package main

import (
	"os"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo/cases"
)

func main() { os.Exit(zoo.Main(cases.All(), os.Args[1:])) }
