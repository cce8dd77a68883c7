//go:build amd64 || arm64

package rt

import (
	"syscall"
	"testing"
)

func TestAForeignFaultHandlerIsSeen(t *testing.T) {
	if err := CanRecoverFaults(); err != nil {
		t.Fatal(err)
	}
	const outsideGo = 1 << 40
	own, err := swapSignalAction(syscall.SIGBUS, &signalAction{handler: outsideGo})
	if err != nil {
		t.Fatal(err)
	}
	if CanRecoverFaults() == nil {
		t.Error("the handler was taken for the runtime's")
	}
	if _, err := swapSignalAction(syscall.SIGBUS, &own); err != nil {
		t.Fatal(err)
	}
}
