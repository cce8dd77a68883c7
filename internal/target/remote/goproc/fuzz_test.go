package goproc

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"testing"
)

// smallExecutable has a program's headers, and little else.
func smallExecutable() []byte {
	const note, data = 256, 512
	header := elf.Header64{Machine: uint16(elf.EM_X86_64), Phoff: 64, Phnum: 2}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01")
	file, _ := binary.Append(nil, binary.LittleEndian, header)
	file, _ = binary.Append(file, binary.LittleEndian, []elf.Prog64{
		{Type: uint32(elf.PT_NOTE), Off: note, Filesz: 32},
		{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_W), Off: data, Vaddr: 0x400000 + data, Filesz: 256},
	})
	file = append(file, make([]byte, 1024)...)
	copy(file[note:], "\x04\x00\x00\x00\x03\x00\x00\x00\x04\x00\x00\x00Go\x00\x00a/b")
	const modules = "0123456789abcdefpath\texample.com/app\nmod\texample.com/app\tv1.0.0\n0123456789abcdef"
	copy(file[data+16:], slices.Concat([]byte(buildInfoMagic+"\x08\x02"), make([]byte, 16), []byte("\x08go1.26.0"), []byte{byte(len(modules))}, []byte(modules)))
	return file
}

func TestReadExecutable(t *testing.T) {
	e, err := ReadExecutable(bytes.NewReader(smallExecutable()))
	if err != nil || e.BuildID != "a/b" || e.Arch != "amd64" || e.BuildInfo.GoVersion != "go1.26.0" || e.BuildInfo.Main.Path != "example.com/app" {
		t.Errorf("got %+v, %v", e, err)
	}
	if own, err := os.Open("/proc/self/exe"); err == nil && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") {
		defer own.Close()
		if e, err := ReadExecutable(own); err != nil || e.BuildInfo.GoVersion != runtime.Version() {
			t.Errorf("the test's own binary is %+v, %v", e, err)
		}
	}
}

func FuzzReadExecutable(f *testing.F) {
	f.Add(smallExecutable())
	f.Add(smallExecutable()[:600])
	f.Fuzz(func(t *testing.T, file []byte) {
		e, err := ReadExecutable(bytes.NewReader(file))
		if err != nil {
			return
		}
		if e.BuildInfo == nil {
			t.Error("there is no build information")
		}
		Image{e, 0x400000}.ReadConstant(bytes.NewReader(file), make([]byte, 16), 0x400000)
		_, _, _ = layoutOf(e)
	})
}
