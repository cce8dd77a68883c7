package main

import (
	"errors"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

const versionHelp = `Usage: leakguard version

Prints the module version, and the commit if known, that Go recorded in this build.
`

func runVersion(args []string, c console) error {
	rest, err := parse(flag.NewFlagSet("version", flag.ContinueOnError), args, versionHelp, c)
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		return errors.New("version takes no arguments")
	}
	info, _ := debug.ReadBuildInfo()
	_, err = fmt.Fprintf(c.out, "leakguard %s %s %s/%s\n", versionOf(info), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

func versionOf(info *debug.BuildInfo) string {
	if info == nil {
		return "(unknown)"
	}
	// Built as another module's tool, the code may come from a replacement.
	module := &info.Main
	if module.Replace != nil {
		module = module.Replace
	}
	version := module.Version
	if version == "" {
		version = "(devel)"
	}
	var details []string
	for _, s := range info.Settings {
		switch {
		case s.Key == "vcs.revision":
			details = append(details, "commit "+s.Value[:min(len(s.Value), 12)])
		case s.Key == "vcs.modified" && s.Value == "true":
			details = append(details, "modified")
		}
	}
	if len(details) == 0 {
		return version
	}
	return version + " (" + strings.Join(details, ", ") + ")"
}
