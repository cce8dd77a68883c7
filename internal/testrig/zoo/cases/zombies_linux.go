package cases

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func zombies() zoo.Case {
	return zoo.Case{
		Name:  "zombies",
		About: "children are started and never waited for; a busier caller waits for its own",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			hook, renderer := filepath.Join(e.Scratch, "notify-hook"), filepath.Join(e.Scratch, "render-chart")
			e.Garbage(lightGarbage)
			e.Every(10*time.Second, func(context.Context) error { return notify(hook) })
			e.Every(time.Second, func(context.Context) error { return render(renderer) })
			return errors.Join(installTrue(hook), installTrue(renderer))
		},
	}
}

func notify(hook string) error {
	return exec.Command(hook).Start() //zoo:guilty
}

//zoo:innocent
func render(renderer string) error { return exec.Command(renderer).Run() }

// installTrue writes an amd64 program that exits at once. The guest has no /bin/true.
func installTrue(path string) error {
	const base, headerSize, segmentSize = 0x400000, 64, 56
	code := []byte{
		0xb8, 60, 0, 0, 0, // mov eax, SYS_exit
		0x31, 0xff, // xor edi, edi
		0x0f, 0x05, // syscall
	}
	size := uint64(headerSize + segmentSize + len(code))
	header := elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
		Entry: base + headerSize + segmentSize, Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
	}
	segment := elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: base, Filesz: size, Memsz: size}
	var program bytes.Buffer
	err := errors.Join(binary.Write(&program, binary.LittleEndian, header), binary.Write(&program, binary.LittleEndian, segment))
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(program.Bytes(), code...), 0o700)
}
