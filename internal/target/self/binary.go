package self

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
	"strings"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// Binary is the running program, as a [target.Binary].
type Binary struct{}

// BuildInfo implements [target.Binary].
func (Binary) BuildInfo() *debug.BuildInfo {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info
	}
	return &debug.BuildInfo{GoVersion: runtime.Version()}
}

// Name implements [target.Binary].
func (b Binary) Name() string {
	if path := b.BuildInfo().Path; path != "" && path != "command-line-arguments" {
		return path
	}
	path, _ := os.Executable() // it was built from files, or by another tool
	return filepath.Base(path)
}

// StandardLibrary implements [target.Binary].
func (Binary) StandardLibrary() string {
	var pc [1]uintptr
	runtime.Callers(0, pc[:])
	file := frameAt(pc[0]).File
	return file[:strings.LastIndex(file, "/runtime/")+1]
}

// Symbols implements [target.Binary].
func (Binary) Symbols() *target.Symbols { return target.NewSymbols(frameAt) }

func frameAt(pc uintptr) model.Frame {
	f, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	return model.Frame{Function: f.Function, File: f.File, Line: f.Line}
}

// ID implements [target.Binary].
func (b Binary) ID() string {
	id := linkerID(executableHead())
	if id == "" {
		id = sourceID(b.BuildInfo())
	}
	if id == "" {
		return ""
	}
	h := fnv.New64a()
	_, _ = io.WriteString(h, id)
	return fmt.Sprintf("%016x", h.Sum64())
}

// sourceID stands in for the linker's ID, which reproducible builds leave out.
func sourceID(info *debug.BuildInfo) string {
	sum, settings := info.Main.Sum, map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	if settings["vcs.modified"] == "false" {
		sum += settings["vcs.revision"]
	}
	if sum == "" {
		return ""
	}
	return info.GoVersion + " " + info.Path + " " + sum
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
