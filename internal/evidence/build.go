package evidence

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
)

// Build describes a binary.
type Build struct {
	ID        string `json:"id,omitempty"`
	GoVersion string `json:"go_version"`
	// Path is the import path of the main package.
	Path     string            `json:"path,omitempty"`
	Version  string            `json:"version,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	// Modules has the version of each dependency.
	Modules map[string]string `json:"modules,omitempty"`
}

func buildJSON(id string) []byte {
	b := Build{GoVersion: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		b = describeBuild(info)
	}
	b.ID = id
	data, _ := indented(b) // strings always encode
	return data
}

func describeBuild(info *debug.BuildInfo) Build {
	// Other settings, -ldflags above all, can hold secrets and local paths.
	harmless := []string{
		"GOOS", "GOARCH", "CGO_ENABLED", "GOEXPERIMENT", "-buildmode", "-compiler", "-race", "-trimpath",
		"vcs", "vcs.revision", "vcs.time", "vcs.modified",
	}
	b := Build{
		GoVersion: info.GoVersion, Path: info.Path, Version: info.Main.Version,
		Settings: map[string]string{}, Modules: map[string]string{},
	}
	for _, s := range info.Settings {
		if slices.Contains(harmless, s.Key) {
			b.Settings[s.Key] = s.Value
		}
	}
	for _, m := range info.Deps {
		b.Modules[m.Path] = m.Version
		if m.Replace != nil {
			b.Modules[m.Path] += " => " + m.Replace.Version
		}
	}
	return b
}

// program names the running program alike in all its versions.
func program() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != "" && info.Path != "command-line-arguments" {
		return info.Path
	}
	path, _ := os.Executable() // it was built from files, or by another tool
	return filepath.Base(path)
}

// BuildID identifies the running binary, or is empty if nothing does. It reads
// the start of the executable, so call it early and keep the result.
func BuildID() string {
	id := linkerID(executableHead())
	if info, ok := debug.ReadBuildInfo(); ok && id == "" {
		id = sourceID(describeBuild(info), info.Main.Sum)
	}
	if id == "" {
		return ""
	}
	h := fnv.New64a()
	_, _ = io.WriteString(h, id)
	return fmt.Sprintf("%016x", h.Sum64())
}

// sourceID stands in for the linker's ID, which reproducible builds leave out.
func sourceID(b Build, sum string) string {
	if b.Settings["vcs.modified"] == "false" {
		sum += b.Settings["vcs.revision"]
	}
	if sum == "" {
		return ""
	}
	return b.GoVersion + " " + b.Path + " " + sum
}

func executableHead() []byte {
	// The go command looks no further for a build ID.
	const headBytes = 32 << 10
	path := "/proc/self/exe" // still this binary after an upgrade in place
	if runtime.GOOS != "linux" {
		path, _ = os.Executable()
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	head := make([]byte, headBytes)
	n, _ := io.ReadFull(f, head)
	return head[:n]
}

// linkerID finds the Go build ID: in a note in ELF, and elsewhere quoted at the start of the code.
func linkerID(head []byte) string {
	// A note is the sizes of its name and its text, its type, and then those two.
	noteType := binary.NativeEndian.AppendUint32(nil, 4)
	var id []byte
	if before, text, ok := bytes.Cut(head, append(noteType, "Go\x00\x00"...)); ok && len(before) >= 4 {
		if size := binary.NativeEndian.Uint32(before[len(before)-4:]); int64(size) <= int64(len(text)) {
			id = text[:size]
		}
	} else if _, text, ok := bytes.Cut(head, []byte("\xff Go build ID: \"")); ok {
		id, _, _ = bytes.Cut(text, []byte(`"`))
	}
	// A real ID is hashes joined by slashes. Bazel gives every binary the word "redacted".
	if !bytes.Contains(id, []byte("/")) {
		return ""
	}
	return string(id)
}
