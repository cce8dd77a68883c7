package main

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
)

// assumed are the runtime's constants that are constants in the walker too.
var assumed = []struct {
	name  string
	value uint64
}{
	{"internal/runtime/gc.PageShift", layout.PageShift},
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
		value, err := p.constant(c.name)
		if err == nil && value != c.value {
			err = fmt.Errorf("%s is %d, and the walker assumes %d", c.name, value, c.value)
		}
		errs = append(errs, err)
	}
	for group, fields := range reflect.ValueOf(&l).Elem().Fields() {
		if fields.Kind() != reflect.Struct {
			continue
		}
		for field, value := range fields.Fields() {
			if err := p.fill(value, field.Tag, cmp.Or(field.Tag.Get("of"), group.Tag.Get("of"))); err != nil {
				errs = append(errs, fmt.Errorf("%s.%s: %w", group.Name, field.Name, err))
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return layout.Layout{}, fmt.Errorf("the walker must change before it can read %s on %s:\n%w", p.release, p.arch, err)
	}
	return l, nil
}

func (p *probe) fill(field reflect.Value, tag reflect.StructTag, of string) (err error) {
	var value uint64
	switch {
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
