package heapwalk

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A label is one element of a holder's path.
type label struct {
	text     string
	user     bool
	declared bool // it is the name of a field or a variable, and not of a function that has one
	guard    bool
}

// name returns the names of a node that has gained some entries.
func (d *describer) name(id mark.NodeID, entries float64) model.Holder {
	var path []*mark.Node
	for at := id; at != mark.Root; at = d.Nodes[at].Parent {
		path = append(path, &d.Nodes[at])
	}
	slices.Reverse(path)
	labels, own := []label(nil), 0
	var declaredType rt.Type
	for i := range path {
		before := len(labels)
		if labels, declaredType = d.appendLabels(labels, path[i:]); len(labels) > before {
			own = before
		}
	}
	if len(labels) == 0 {
		labels = []label{{text: "the runtime"}}
	}
	// The field that has a library's ring or set in it says more than that one's own field.
	h := model.Holder{Name: labels[own].text, Type: cmp.Or(d.rt.Name(declaredType), d.containerType(&d.Nodes[id])), Entries: entries}
	for i, l := range labels {
		if h.Path = append(h.Path, l.text); l.user && l.declared {
			h.Name = l.text
		}
		if l.guard && i < own { // it was given what comes next, by the user's code
			h.Path = nil
		}
	}
	return h
}

// appendLabels adds those of the first node of a path. It also returns the declared type, if that is a field.
func (d *describer) appendLabels(labels []label, path []*mark.Node) ([]label, rt.Type) {
	n := path[0]
	switch addr := n.Edge.Address(d.rt); n.Edge.Step() {
	case mark.StepVariable:
		if len(path) > 1 {
			addr += path[1].Edge.Offset()
		}
		return append(labels, d.variable(n.Edge.Address(d.rt), addr)...), 0
	case mark.StepFrame, mark.StepClosure:
		name := d.rt.FuncName(addr)
		l := d.newLabel(d.funcName(addr), rt.PackageOf(name))
		if len(path) == 1 && n.Kind == mark.Frame { // as the goroutines' stacks have it
			l.text = rt.ShortName(name)
		}
		return append(labels, l), 0
	case mark.StepRoot:
		return append(labels, label{text: d.rootName(n)}), 0
	case mark.StepField:
		return d.appendFields(labels, d.subjectType(n), n.Edge.Offset())
	}
	return labels, 0
}

func (d *describer) newLabel(text, pkgPath string) label {
	user := d.isUser(pkgPath)
	return label{text: text, user: user, guard: !user && isGuard(pkgPath)}
}

func (d *describer) declaredLabel(text, pkgPath string) label {
	l := d.newLabel(text, pkgPath)
	l.declared = true
	return l
}

func (d *describer) rootName(n *mark.Node) string {
	switch n.Edge.Root() {
	case model.Timers:
		return "the runtime's timers"
	case model.FinalizerCycles:
		return "the finalizer " + d.funcName(n.Edge.Address(d.rt))
	case model.CleanupCycles, model.RepeatedCleanups:
		return "the cleanup " + d.funcName(n.Edge.Address(d.rt))
	default:
		return "the runtime's queue of finalizers and cleanups"
	}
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
			labels = append(labels, d.declaredLabel(text, d.rt.Package(t)))
		} else if named {
			labels[len(labels)-1].text += "." + d.rt.FieldName(f)
		}
		t, declared, offset = f.Type, f.Type, offset-f.Offset
	}
	return labels, declared
}

func (d *describer) isOpaque(t rt.Type) bool {
	return d.rt.Named(t) && isOpaque(d.rt.Package(t), d.rt.Name(t))
}

func isOpaque(pkgPath, name string) bool {
	return pkgPath == "sync/atomic" || pkgPath == "internal/sync" || name == "sync.Map"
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
