package rt

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func locate(t *testing.T) *Runtime {
	t.Helper()
	if err := Supported(); err != nil {
		t.Skip(err)
	}
	debug.SetPanicOnFault(true) // for the test's goroutine
	r, err := Locate(Memory{}, func() {})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestSelfTestRefusesWrongTables(t *testing.T) {
	right, objects := locate(t), newKnownObjects()
	defer runtime.KeepAlive(objects)
	for name, spoil := range map[string]func(*Runtime){
		"types":                    func(r *Runtime) { r.Types.Start += WordSize },
		"bitmaps":                  func(r *Runtime) { r.BitmapStart = 0 },
		"arenas":                   func(r *Runtime) { r.Arenas += osPage },
		"offset of a span's size":  func(r *Runtime) { r.Layout.Span.ObjectSize += WordSize },
		"offset of a map's length": func(r *Runtime) { r.Layout.Map.Used += WordSize },
		"goroutines":               func(r *Runtime) { r.AllGs += WordSize },
	} {
		r := *right
		spoil(&r)
		var err error
		if Try(func() { err = r.selfTest(objects) }) && err == nil {
			t.Errorf("the self-test passed with the wrong %s", name)
		}
	}
}

func TestTryRecoversOnlyFaults(t *testing.T) {
	locate(t)
	if Try(func() { t.Log(Memory{}.Word(1 << 62)) }) {
		t.Error("a load from outside the address space succeeded")
	}
	defer func() {
		if r := recover(); r != "other" {
			t.Errorf("recovered %v, want the other panic", r)
		}
	}()
	Try(func() { panic("other") })
}
