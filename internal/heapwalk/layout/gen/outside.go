package main

import (
	"cmp"
	"debug/elf"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
	"github.com/leakguard/go-leakguard/internal/heapwalk/layout/outside"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// maxWitnesses leaves enough, when a program lacks some of them or was built with other flags.
const maxWitnesses = 10

// code is a probe's instructions, as an [rt.Source], and its symbols.
type code struct {
	start   uint64
	text    []byte
	symbols []elf.Symbol
}

func (c *code) Window(_, _ uint64) (uint64, []byte) { return c.start, c.text }
func (*code) Expire()                               {}

func readCode(file *elf.File) (_ *code, err error) {
	text := file.Section(".text")
	c := &code{start: text.Addr}
	if c.text, err = text.Data(); err != nil {
		return nil, err
	}
	c.symbols, err = file.Symbols()
	slices.SortFunc(c.symbols, func(a, b elf.Symbol) int { return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.Name, b.Name)) })
	return c, err
}

// witnesses returns the smallest functions of the runtime that refer to a variable, since those refer to few others.
func (c *code) witnesses(variable, arch string) (list []outside.Witness, err error) {
	i := slices.IndexFunc(c.symbols, func(s elf.Symbol) bool { return s.Name == "runtime."+variable })
	if i < 0 {
		return nil, fmt.Errorf("there is no variable runtime.%s", variable)
	}
	v, r := c.symbols[i], &rt.Runtime{Process: rt.Process{Memory: rt.NewMemory(c), Layout: layout.Layout{Arch: arch}}}
	for _, s := range c.symbols {
		name, ofRuntime := strings.CutPrefix(s.Name, "runtime.")
		// Closures are numbered afresh in each patch, and a pclntab's names have no suffix for the ABI.
		unstable := strings.Contains(name, ".func") || strings.HasSuffix(name, ".abi0")
		if !ofRuntime || elf.ST_TYPE(s.Info) != elf.STT_FUNC || unstable || len(list) == maxWitnesses {
			continue
		}
		found := false
		r.Text = rt.Range{Start: s.Value, End: s.Value + s.Size}
		r.References(func() {}, func(_, target uint64) {
			if !found && target-v.Value < v.Size {
				found, list = true, append(list, outside.Witness{Function: name, Offset: target - v.Value})
			}
		})
	}
	if len(list) < 2 {
		return nil, fmt.Errorf("runtime.%s has %d witnesses, which are too few to find it by", variable, len(list))
	}
	return list, nil
}

// outsideSource is the text of outside/generated.go.
func outsideSource(layouts []outside.Layout) []byte {
	text := []byte(generatedBy + "package outside\n\nvar generated = [...]Layout{\n")
	for _, l := range layouts {
		text = append(text, "{\n"...)
		for field, value := range reflect.ValueOf(l).Fields() {
			if value.Kind() != reflect.Array {
				text = fmt.Appendf(text, "%s: %s,\n", field.Name, literal(value, ""))
			}
		}
		text = append(text, "Witnesses: [...][]Witness{\n"...)
		for i, witnesses := range l.Witnesses {
			var list []string
			for _, w := range witnesses {
				list = append(list, fmt.Sprintf("{%q, %d}", w.Function, w.Offset))
			}
			text = fmt.Appendf(text, "{%s}, // %s\n", strings.Join(list, ", "), outside.Globals[i])
		}
		text = append(text, "},\n},\n"...)
	}
	return append(text, "}\n"...)
}
