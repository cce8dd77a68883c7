package unexported

import (
	"reflect"
	"testing"
)

func TestField(t *testing.T) {
	type inner struct{ n int }
	type outer struct{ *inner }
	v := &outer{&inner{7}}
	if got := Field[int](reflect.ValueOf(v), "n"); got != &v.n {
		t.Errorf("got %p, want %p", got, &v.n)
	}
	if Field[uint](reflect.ValueOf(v), "n") != nil || Field[int](reflect.ValueOf(v), "m") != nil {
		t.Error("found a field of another type or name")
	}
	for _, v := range []any{nil, *v, (*outer)(nil), new(outer), new(int)} {
		if Field[int](reflect.ValueOf(v), "n") != nil {
			t.Errorf("found a field in %#v", v)
		}
	}
}
