package heapwalk

import (
	"reflect"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// An Exemption says how far it reaches from a field.
type Exemption uint8

// The exemptions.
const (
	NotExempt Exemption = iota
	// ExemptBuffer ends at an interface, a closure, or anything of unknown type.
	ExemptBuffer
	// ExemptCache ends at a closure, and at a map, slice or channel that the user's code declares, which can grow inside one entry.
	ExemptCache
	exemptByName
)

// A Field is one of a named struct.
type Field struct {
	// Struct is as in the source of another package, such as "bytes.Buffer".
	Package, Struct, Name string
	// User says that the user's code declares it.
	User bool

	rt    *rt.Runtime
	owner rt.Type
	base  uint64
}

// Int returns the value of an int field of the same struct, or 0. It is valid only while the field is being judged.
func (f Field) Int(name string) int {
	for i := range f.rt.Fields(f.owner) {
		if other := f.rt.Field(f.owner, i); f.rt.Kind(other.Type) == reflect.Int && f.rt.FieldName(other) == name {
			return int(f.rt.Word(f.base + other.Offset))
		}
	}
	return 0
}

// exemption judges each named struct on the way to a node's pointer.
func (s *Survey) exemption(d *describer, n *mark.Node, e Exemption) Exemption {
	if n.Edge.Step() != mark.StepField {
		if e == ExemptBuffer || n.Edge.Step() == mark.StepClosure {
			return NotExempt
		}
		return e
	}
	if e == ExemptCache && n.User && n.Kind.IsContainer() && n.Kind != mark.Bytes {
		e = NotExempt
	}
	for t, offset := d.subjectType(n), n.Edge.Offset(); d.rt.Kind(t) == reflect.Struct; {
		f := d.fieldAt(t, offset)
		if d.rt.Named(t) {
			pkg := d.rt.Package(t)
			e = s.rules.Field(Field{pkg, withoutTypeArguments(d.rt.Name(t)), d.rt.FieldName(f), d.isUser(pkg), d.rt, t, n.Slot - offset}, e)
		}
		t, offset = f.Type, offset-f.Offset
	}
	return e
}
