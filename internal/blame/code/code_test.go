package code

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/target/self"
)

const guardModule = "github.com/leakguard/go-leakguard"

func testMap() *Map {
	return &Map{
		callers: map[string]string{},
		main:    "example.com/op", named: []string{"example.com/kit/net"}, self: guardModule, goroot: "/go/src/",
		deps:  []string{guardModule, "example.com/op/api", "example.com/kit", "k8s.io/client-go", "github.com/Big/lib"},
		known: make(map[string]Owner),
	}
}

func TestOwner(t *testing.T) {
	for _, c := range []struct {
		function, file string
		want           Owner
	}{
		{"main.main", "/src/main.go", User},
		{"example.com/op/ctl.(*R[...]).Run.func1", "example.com/op/ctl/r.go", User},
		{"example.com/op_test.TestX", "/src/x_test.go", User},
		{"example.com/op.F", "/mod/example.com/op@v1.0.0/f.go", User},
		{"example.com/kit/net.Dial", "/mod/example.com/kit@v1.0.0/net/dial.go", User},
		{"example.com/kit/netx.Dial", "/mod/example.com/kit@v1.0.0/netx/dial.go", Library},
		{"example.com/op/api.New", "/mod/example.com/op/api@v1.0.0/new.go", Library},
		{"example.com/operator.F", "f.go", Library},
		{"gopkg.in/yaml%2ev3.Unmarshal", "y.go", Library},
		{"main.run.Retry.func1", "/mod/github.com/!big/lib@v1.0.0/retry.go", Library},
		{"main.run.OnceFunc.func1", "/go/src/sync/oncefunc.go", Standard},
		{"main._Cfunc_free", "_cgo_gotypes.go", Standard},
		{"net/http.Get", "/go/src/net/http/client.go", Standard},
		{"vendor/golang.org/x/net/idna.F", "f.go", Standard},
		{guardModule + "/leakguard.Start", "guard.go", Guard},
		{guardModule + "/internal/testrig/zoo/cases.probe", "probe.go", Guard},
		{guardModule + "/leakguard.TestX", "guard_test.go", Guard},
	} {
		if got := testMap().Owner(Frame{Function: c.function, File: c.file}); got != c.want {
			t.Errorf("%s: got %d, want %d", c.function, got, c.want)
		}
	}
}

func TestOnlyANarrowPrefixNamesPartOfTheGuardsModule(t *testing.T) {
	m := NewMap(self.Binary{}, []string{"github.com", guardModule + "/internal/testrig/zoo"})
	for function, want := range map[string]Owner{
		guardModule + "/internal/testrig/zoo/cases.probe": User,
		guardModule + "/internal/blame.New":               Guard,
		"github.com/other/lib.F":                          User,
	} {
		if got := m.Owner(Frame{Function: function}); got != want {
			t.Errorf("%s: got %d, want %d", function, got, want)
		}
	}
}

func TestSite(t *testing.T) {
	const std, library, user, guard = "net/http.Get", "k8s.io/client-go/rest.Do", "main.check", guardModule + "/leakguard.run"
	for _, c := range []struct {
		functions []string
		want      string
	}{
		{[]string{std, library, user, "main.main"}, user},
		{[]string{std, library, "k8s.io/client-go/cache.Run"}, library},
		{[]string{std}, ""},
		{[]string{std, user, guard}, user},
		{[]string{library, guard, user}, ""},
	} {
		var frames []Frame
		for _, function := range c.functions {
			frames = append(frames, Frame{Function: function})
		}
		s := testMap().Stack(frames)
		if _, owner := testMap().Key(frames); s.Site().Function != c.want || owner != s.Owner {
			t.Errorf("%v: the site is %q, want %q; the owners are %d and %d", c.functions, s.Site().Function, c.want, s.Owner, owner)
		}
	}
}

func TestADeepSiteIsKept(t *testing.T) {
	var frames []Frame
	for i := range 100 {
		frames = append(frames, Frame{Function: fmt.Sprint("encoding/json.f", i)})
	}
	s := testMap().Stack(append(frames, Frame{Function: "main.load"}))
	if inner := s.Inner(); s.Site().Function != "main.load" || len(s.Frames) > maxFrames || inner[0] != frames[0] || inner[len(inner)-1] != frames[99] {
		t.Errorf("got %v", s.Frames)
	}
}

func TestTheModuleUnderTestIsKnown(t *testing.T) {
	if m := NewMap(self.Binary{}, nil); m.main != guardModule || m.self != guardModule {
		t.Errorf("the main module is %q and the guard's %q", m.main, m.self)
	}
}

func TestGeneratedCodeIsPassedOver(t *testing.T) {
	const library, reconcile = "k8s.io/client-go/tools/cache.decode decode.go", "example.com/op/ctl.Reconcile /src/generated/ctl/r.go"
	const deepCopy, unmarshal = "example.com/op/v1.DeepCopyInto /src/v1/zz_generated.deepcopy.go", "k8s.io/client-go/v1.Unmarshal generated.pb.go"
	for _, c := range []struct {
		calls []string
		want  string
	}{
		{[]string{deepCopy, library, reconcile}, reconcile},
		{[]string{"example.com/op/pb.Get api_grpc.pb.go", "example.com/op/client/listers/v1.List set.go", reconcile}, reconcile},
		{[]string{unmarshal, deepCopy, library, "k8s.io/client-go/tools/cache.Run run.go"}, library},
		{[]string{deepCopy, unmarshal}, deepCopy},
	} {
		var frames []Frame
		for _, call := range c.calls {
			function, file, _ := strings.Cut(call, " ")
			frames = append(frames, Frame{Function: function, File: file})
		}
		site := testMap().Stack(frames).Site()
		key, _ := testMap().Key(frames)
		fromSite, _ := testMap().Key(frames[slices.Index(frames, site):])
		if site.Function+" "+site.File != c.want || key != fromSite {
			t.Errorf("%q: the site is %v, and the keys %x and %x", c.calls, site, key, fromSite)
		}
	}
}
