package main

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
	"github.com/leakguard/go-leakguard/internal/heapwalk/layout/outside"
)

const pageShift = "internal/runtime/gc.PageShift"

// assumed are the runtime's constants that are constants in the walker too.
var assumed = []struct {
	name  string
	value uint64
}{
	{pageShift, layout.PageShift},
	{"runtime.logHeapArenaBytes", layout.ArenaShift},
	{"runtime.heapAddrBits", layout.AddressBits},
	{"runtime.arenaL1Bits", 0},
	{"runtime.minSizeForMallocHeader", layout.MaxSmall},
	{"runtime.mallocHeaderSize", layout.HeaderSize},
	{"runtime.maxSmallSize", layout.MaxClassSize},
	{"internal/abi.Array", uint64(reflect.Array)},
	{"internal/abi.Map", uint64(reflect.Map)},
	{"internal/abi.UnsafePointer", uint64(reflect.UnsafePointer)},
}

// layout looks up what the tags of a Layout ask for. Its error lists all that is amiss.
func (p *probe) layout() (layout.Layout, error) {
	l := layout.Layout{Release: p.release, Arch: p.arch}
	var errs []error
	for _, c := range assumed {
		if c.name == pageShift && p.isBefore("go1.25") {
			c.name = "runtime._PageShift"
		}
		value, err := p.constant(c.name)
		if err == nil && value != c.value {
			err = fmt.Errorf("%s is %d, and the walker assumes %d", c.name, value, c.value)
		}
		errs = append(errs, err)
	}
	return l, p.refuse(append(errs, p.fillGroups(&l)))
}

// outside looks up the rest, for a reader of another process.
func (p *probe) outside() (outside.Layout, error) {
	l := outside.Layout{Release: p.release, Arch: p.arch}
	errs := []error{p.fillGroups(&l)}
	for i, name := range outside.Globals {
		witnesses, err := p.code.witnesses(name, p.arch)
		l.Witnesses[i], errs = witnesses, append(errs, err)
	}
	return l, p.refuse(errs)
}

func (p *probe) refuse(errs []error) error {
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("the walker must change before it can read %s on %s:\n%w", p.release, p.arch, err)
	}
	return nil
}

// fillGroups takes a pointer to a layout of either kind.
func (p *probe) fillGroups(l any) error {
	var errs []error
	for group, fields := range reflect.ValueOf(l).Elem().Fields() {
		groupTag := p.tagOf(group.Name, group.Tag)
		if fields.Kind() != reflect.Struct || groupTag == absent {
			continue
		}
		for field, value := range fields.Fields() {
			name := group.Name + "." + field.Name
			tag := p.tagOf(name, field.Tag)
			if err := p.fill(value, tag, cmp.Or(tag.Get("of"), groupTag.Get("of"))); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", name, err))
			}
		}
	}
	return errors.Join(errs...)
}

func (p *probe) fill(field reflect.Value, tag reflect.StructTag, of string) (err error) {
	var value uint64
	switch {
	case tag == absent:
		return nil
	case tag.Get("value") != "":
		value, err = strconv.ParseUint(tag.Get("value"), 0, 64)
	case tag.Get("shape") != "":
		shape, err := p.shape(tag.Get("shape"))
		field.Set(reflect.ValueOf(shape))
		return err
	case tag.Get("const") != "":
		value, err = p.constant(tag.Get("const"))
	case tag.Get("size") != "":
		value, err = p.size(tag.Get("size"))
	default:
		bytes := int64(layout.WordSize)
		if text, ok := tag.Lookup("bytes"); ok {
			if bytes, err = strconv.ParseInt(text, 10, 64); err != nil {
				return err
			}
		}
		value, err = p.offset(of, tag.Get("offset"), bytes)
	}
	field.SetUint(value)
	return err
}
