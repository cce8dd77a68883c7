package vm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// kernelArgs make a quiet, quick boot. Under instruction counting the time
// stamp counter runs at exactly 1 GHz, so it needs no calibration; the HPET
// stands in for the APIC timer, whose calibration would take half of the boot.
const kernelArgs = "console=ttyS0 quiet loglevel=3 panic=-1 mitigations=off cryptomgr.notests no_timer_check " +
	"tsc=reliable tsc_early_khz=1000000 noapictimer nokaslr"

// cpuModel leaves out what is slow to emulate: five-level paging, and the promise
// that copying memory a byte at a time is fast.
const cpuModel = "max,la57=off,erms=off"

// A guest that outlasts its own timeouts by this much, on the host's clock, has
// hung. The factor allows for emulation on a busy host.
const (
	hangFactor = 20
	hangGrace  = 5 * time.Minute
)

// Run boots a guest, runs the program in it, and reports what happened. The
// error is for a failure of the rig; a program that fails is a result.
func Run(ctx context.Context, c Config) (Result, error) {
	result, err := run(ctx, c)
	if err != nil {
		err = fmt.Errorf("vm: %w", err)
	}
	return result, err
}

func run(ctx context.Context, c Config) (Result, error) {
	if err := c.validate(); err != nil {
		return Result{}, err
	}
	if err := checkProgram(c.Program); err != nil {
		return Result{}, err
	}
	t, err := findTools()
	if err != nil {
		return Result{}, err
	}
	scratch, err := os.MkdirTemp("", "leakguard-vm-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(scratch)

	spec := c.spec()
	ctx, cancel := context.WithTimeout(ctx, hangGrace+hangFactor*time.Duration(spec.Lives)*spec.Timeout)
	defer cancel()
	if err := writeInitrd(ctx, scratch, spec); err != nil {
		return Result{}, err
	}
	if err := t.writeDisk(ctx, scratch, c.Program, c.Files, cmp.Or(c.Disk, defaultDisk)); err != nil {
		return Result{}, err
	}
	result, err := t.boot(ctx, scratch, c)
	if err == nil && c.Out != "" {
		err = t.copyOut(ctx, scratch, c.Out)
	}
	return result, err
}

// boot runs QEMU until init has said its last word.
func (t tools) boot(ctx context.Context, scratch string, c Config) (Result, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	icount := "shift=0"
	if c.SkipIdle {
		icount += ",sleep=off"
	}
	qemu := exec.CommandContext(running, t.qemu,
		"-accel", "tcg", "-icount", icount, "-cpu", cpuModel, "-m", fmt.Sprint(cmp.Or(c.RAM, defaultRAM)>>20),
		"-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", t.kernel, "-initrd", initrdFile, "-append", kernelArgs+" "+strings.Join(c.KernelArgs, " "),
		"-drive", "file="+diskFile+",format=raw,if=none,id=d,cache=unsafe", "-device", "nvme,drive=d,serial=d",
		"-serial", "file:"+consoleFile, "-serial", "stdio")
	qemu.Dir = scratch
	var complaints bytes.Buffer
	qemu.Stderr = &complaints
	serial, err := qemu.StdoutPipe()
	if err != nil {
		return Result{}, err
	}
	if err := qemu.Start(); err != nil {
		return Result{}, err
	}
	result, err := readResult(serial, c.Echo)
	stop()
	_ = qemu.Wait() // it was just killed
	if err != nil {
		console, _ := os.ReadFile(filepath.Join(scratch, consoleFile)) // missing if QEMU did not start
		return result, fmt.Errorf("%w\n%s%s", cmp.Or(ctx.Err(), err), &complaints, console)
	}
	return result, nil
}
