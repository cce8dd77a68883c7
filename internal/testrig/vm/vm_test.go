package vm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The guest itself is tested in e2e/kernel, since it needs QEMU.

func TestBadConfigIsRefusedBeforeTheBoot(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(script, []byte("#!/bin/sh\necho this is not a binary\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, c := range map[string]Config{
		"no Program":          {},
		"unknown Cgroup":      {Program: script, Cgroup: "v3"},
		"unknown Namespace":   {Program: script, Namespace: "shared"},
		"is negative":         {Program: script, Pod: Limits{PIDs: -1}},
		"the guest's RAM":     {Program: script, Container: Limits{Memory: 1 << 30}},
		"needs a cue":         {Program: script, Resizes: []Resize{{Memory: 1 << 20}}},
		"not a Linux program": {Program: script},
	} {
		if _, err := Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestMissingKernelSaysWhatToDo(t *testing.T) {
	t.Setenv("LEAKGUARD_KERNEL", filepath.Join(t.TempDir(), "vmlinuz"))
	if _, err := findTools(); err == nil || !strings.Contains(err.Error(), "run make e2e") {
		t.Errorf("got %v", err)
	}
}

func TestGuestThatStopsEarlyIsAnError(t *testing.T) {
	const oneLife = `{"Stdout":"aGk="} {"Exit":{"Code":3}} `
	for serial, want := range map[string]string{
		oneLife:                         "without a result",
		oneLife + `{"Stdo`:              "without a result",
		oneLife + `{"Failure":"mount"}`: "in the guest: mount",
	} {
		result, err := readResult(strings.NewReader(serial), nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", serial, err, want)
		}
		if len(result.Lives) != 1 || result.Lives[0].Stdout != "hi" || result.Lives[0].ExitCode != 3 {
			t.Errorf("%s: got the lives %v, want the complete one", serial, result.Lives)
		}
	}
}
