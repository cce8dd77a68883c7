package heapwalk

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A label is one element of a holder's path.
type label struct {
	text     string
	user     bool
	declared bool // it is the name of a field or a variable, and not of a function that has one
}

// name sets the holder's Name, Type and Path.
func (d *describer) name(h *Holder, id mark.NodeID) {
	var path []mark.NodeID
	for at := id; at != mark.Root; at = d.Nodes[at].Parent {
		path = append(path, at)
	}
	var labels []label
	for _, at := range slices.Backward(path) {
		var declaredType rt.Type
		labels, declaredType = d.appendLabels(labels, &d.Nodes[at])
		h.Type = d.rt.Name(declaredType)
	}
	h.Type = cmp.Or(h.Type, d.containerType(&d.Nodes[id]))
	if len(labels) == 0 {
		labels = []label{{text: "the runtime"}}
	}
	for _, l := range labels {
		h.Path = append(h.Path, l.text)
	}
	chosen := labels[len(labels)-1]
	for _, l := range labels {
		if l.user && l.declared {
			chosen = l
		}
	}
	h.Name = chosen.text
}

// appendLabels also returns the declared type, if the node is a field.
func (d *describer) appendLabels(labels []label, n *mark.Node) ([]label, rt.Type) {
	switch addr := n.Edge.Address(d.rt); n.Edge.Step() {
	case mark.StepVariable:
		return append(labels, d.variable(addr)), 0
	case mark.StepFrame, mark.StepClosure:
		name := d.rt.FuncName(addr)
		return append(labels, label{text: shortName(name), user: d.isUser(packageOf(name))}), 0
	case mark.StepField:
		return d.appendFields(labels, d.subjectType(n), n.Edge.Offset())
	}
	return labels, 0
}

// appendFields adds a label for each named struct on the way to the pointer at offset in t.
// It returns the type of the innermost field, and stops at a type whose fields mean nothing to its user.
func (d *describer) appendFields(labels []label, t rt.Type, offset uint64) ([]label, rt.Type) {
	const maxNesting = 24
	var declared rt.Type
	named := false
	for range maxNesting {
		if d.rt.Kind(t) == reflect.Array {
			t = d.rt.Elem(t)
			continue
		}
		if d.rt.Kind(t) != reflect.Struct || d.isOpaque(t) {
			break
		}
		f := d.fieldAt(t, offset)
		if d.rt.Named(t) {
			named = true
			text := withoutTypeArguments(d.rt.Name(t)) + "." + d.rt.FieldName(f)
			labels = append(labels, label{text, d.isUser(d.rt.Package(t)), true})
		} else if named {
			labels[len(labels)-1].text += "." + d.rt.FieldName(f)
		}
		t, declared, offset = f.Type, f.Type, offset-f.Offset
	}
	return labels, declared
}

func (d *describer) isOpaque(t rt.Type) bool {
	pkg := d.rt.Package(t)
	return d.rt.Named(t) && (pkg == "sync/atomic" || pkg == "internal/sync" || d.rt.Name(t) == "sync.Map")
}

func (d *describer) fieldAt(t rt.Type, offset uint64) rt.Field {
	for i := range d.rt.Fields(t) {
		if f := d.rt.Field(t, i); offset-f.Offset < d.rt.Size(f.Type) {
			return f
		}
	}
	return rt.Field{}
}

// withoutTypeArguments turns pkg.T[K,V] into pkg.T.
func withoutTypeArguments(name string) string {
	name, _, _ = strings.Cut(name, "[")
	return name
}

// shortName drops the directories from the name of a function or a variable.
func shortName(symbol string) string {
	return symbol[strings.LastIndexByte(withoutTypeArguments(symbol), '/')+1:]
}

// packageOf returns the import path in the name of a function or a variable.
func packageOf(symbol string) string {
	short := shortName(symbol)
	pkg, _, _ := strings.Cut(short, ".")
	return strings.ReplaceAll(symbol[:len(symbol)-len(short)]+pkg, "%2e", ".")
}
