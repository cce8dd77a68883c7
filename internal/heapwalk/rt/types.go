package rt

import "reflect"

// A Type is the address of a type descriptor in the binary, or 0 for an unknown type.
type Type uint64

const (
	maxTypeSize = 1 << 32
	maxFields   = 4096
	maxName     = 240 // longer names are cut
)

// TypeAt returns the type described at addr, or 0 if it does not look like a descriptor.
func (r *Runtime) TypeAt(addr uint64) Type {
	l := &r.Layout.Type
	if addr < r.Types.Start || addr > r.Types.End-l.End || addr%WordSize != 0 {
		return 0
	}
	if kind := reflect.Kind(r.Uint8(addr+l.Kind) &^ l.KindFlags); kind == reflect.Invalid || kind > reflect.UnsafePointer {
		return 0
	}
	size, align, name := r.Word(addr+l.Size), r.Uint8(addr+l.Align), r.Uint32(addr+l.Name)
	aligned := align != 0 && align <= WordSize && align&(align-1) == 0 && align == r.Uint8(addr+l.FieldAlign)
	if !aligned || size >= maxTypeSize || r.Word(addr+l.PtrBytes) > size || name == 0 || name >= r.Types.Size() {
		return 0
	}
	return Type(addr)
}

// ItabType returns the dynamic type of a non-empty interface whose first word is itab.
func (r *Runtime) ItabType(itab uint64) Type {
	if itab < osPage || itab%WordSize != 0 || r.Kind(r.ItabInterface(itab)) != reflect.Interface {
		return 0
	}
	t := r.TypeAt(r.Word(itab + r.Layout.Itab.Type))
	if t == 0 {
		return 0
	}
	if hash := r.Uint32(itab + r.Layout.Itab.Hash); hash != 0 && hash != r.Uint32(uint64(t)+r.Layout.Type.Hash) { // 0 if made at run time
		return 0
	}
	return t
}

// ItabInterface returns the interface type that an itab is for.
func (r *Runtime) ItabInterface(itab uint64) Type {
	return r.TypeAt(r.Word(itab + r.Layout.Itab.Interface))
}

// DynamicType returns the type that word names, if it is the first word of an interface of either kind.
// The word may be anything, so nothing outside the binary is read.
func (r *Runtime) DynamicType(word uint64) (t Type) {
	if !r.inImage(word) || r.Text.Has(word) {
		return 0
	}
	if t = r.TypeAt(word); t == 0 {
		t = r.ItabType(word)
	}
	return t
}

// Kind is reflect.Invalid for the unknown type.
func (r *Runtime) Kind(t Type) reflect.Kind {
	if t == 0 {
		return reflect.Invalid
	}
	return reflect.Kind(r.Uint8(uint64(t)+r.Layout.Type.Kind) &^ r.Layout.Type.KindFlags)
}

// Size is the size of a value in bytes.
func (r *Runtime) Size(t Type) uint64 {
	if t == 0 {
		return 0
	}
	return r.Word(uint64(t) + r.Layout.Type.Size)
}

// HasPointers reports whether the collector scans values of the type.
func (r *Runtime) HasPointers(t Type) bool {
	return t != 0 && r.Word(uint64(t)+r.Layout.Type.PtrBytes) != 0
}

// Direct reports whether an interface holds the value itself, and not a pointer to a copy.
func (r *Runtime) Direct(t Type) bool {
	l := &r.Layout.Type
	return r.hasFlag(t, l.FlagDirect) || (t != 0 && r.Uint8(uint64(t)+l.Kind)&l.KindDirect != 0)
}

// Named reports whether the type was declared with a name.
func (r *Runtime) Named(t Type) bool { return r.hasFlag(t, r.Layout.Type.FlagNamed) }

func (r *Runtime) hasFlag(t Type, flag uint64) bool {
	return t != 0 && r.Uint8(uint64(t)+r.Layout.Type.Flags)&flag != 0
}

// Len is the length of an array type.
func (r *Runtime) Len(t Type) uint64 { return r.Word(uint64(t) + r.Layout.Type.ArrayLen) }

// HasMethods reports whether an interface type's values start with an itab, and not a type.
func (r *Runtime) HasMethods(t Type) bool { return r.Word(uint64(t)+r.Layout.Type.Methods) != 0 }

// Elem returns what a pointer, slice, array or channel holds, and the group type of a map.
func (r *Runtime) Elem(t Type) Type {
	var offset uint64
	switch l := &r.Layout.Type; r.Kind(t) {
	case reflect.Pointer:
		offset = l.PointerElem
	case reflect.Slice:
		offset = l.SliceElem
	case reflect.Array:
		offset = l.ArrayElem
	case reflect.Chan:
		offset = l.ChanElem
	case reflect.Map:
		offset = l.MapGroup
	default:
		return 0
	}
	return r.TypeAt(r.Word(uint64(t) + offset))
}

// A Field is a field of a struct type.
type Field struct {
	Type   Type
	Offset uint64
	name   name
}

// FieldName is the field's name.
func (r *Runtime) FieldName(f Field) string { return r.text(f.name) }

// Fields is the number of fields, and 0 for a type that is not a struct.
func (r *Runtime) Fields(t Type) uint64 {
	if r.Kind(t) != reflect.Struct {
		return 0
	}
	return min(r.Word(uint64(t)+r.Layout.Struct.FieldCount), maxFields)
}

// Field returns field i of t, or the zero Field if there is none.
func (r *Runtime) Field(t Type, i uint64) Field {
	if i >= r.Fields(t) {
		return Field{}
	}
	l := &r.Layout.Field
	at := r.Word(uint64(t)+r.Layout.Struct.Fields) + i*l.Size
	if !r.inImage(at) {
		return Field{}
	}
	return Field{r.TypeAt(r.Word(at + l.Type)), r.Word(at + l.Offset), r.nameAt(r.Word(at + l.Name))}
}

// Name is the type as reflect prints it, and "" for the unknown type.
func (r *Runtime) Name(t Type) string { return r.text(r.typeName(t)) }

// NameHasPrefix tests the type's name without allocating.
func (r *Runtime) NameHasPrefix(t Type, prefix string) bool {
	return r.hasPrefix(r.typeName(t), prefix)
}

// Package is the import path of the package that declares a struct type, or "".
func (r *Runtime) Package(t Type) string { return r.text(r.packageName(t)) }

// PackageID is equal for struct types whose Package is read from the same place.
func (r *Runtime) PackageID(t Type) uint64 { return r.packageName(t).Start }

func (r *Runtime) packageName(t Type) name {
	switch {
	case r.Kind(t) != reflect.Struct:
		return name{}
	case r.hasFlag(t, r.Layout.Type.FlagUncommon) && r.Named(t):
		return r.nameAt(r.Types.Start + r.Uint32(uint64(t)+r.Layout.Struct.End+r.Layout.Struct.UncommonPackage))
	}
	return r.nameAt(r.Word(uint64(t) + r.Layout.Struct.Package))
}

// A name is the bytes of a name in the binary.
type name Range

func (r *Runtime) typeName(t Type) name {
	if t == 0 {
		return name{}
	}
	n := r.nameAt(r.Types.Start + r.Uint32(uint64(t)+r.Layout.Type.Name))
	if r.hasFlag(t, r.Layout.Type.FlagExtraStar) && n.Start < n.End {
		n.Start++
	}
	return n
}

// nameAt reads an abi.Name: a byte of flags, a varint length, and the bytes.
func (r *Runtime) nameAt(addr uint64) name {
	if !r.inImage(addr) {
		return name{}
	}
	var length uint64
	for shift := 0; shift < 28; shift += 7 {
		addr++
		b := r.Uint8(addr)
		length |= b & 0x7f << shift
		if b < 0x80 {
			break
		}
	}
	return name{addr + 1, addr + 1 + min(length, maxName)}
}

func (r *Runtime) text(n name) string {
	var buffer [maxName]byte
	text := buffer[:n.End-n.Start]
	for i := range text {
		text[i] = byte(r.Uint8(n.Start + uint64(i)))
	}
	return string(text)
}

func (r *Runtime) hasPrefix(n name, prefix string) bool {
	if n.End-n.Start < uint64(len(prefix)) {
		return false
	}
	for i := range len(prefix) {
		if byte(r.Uint8(n.Start+uint64(i))) != prefix[i] {
			return false
		}
	}
	return true
}

func (r *Runtime) contains(n name, text string) bool {
	for ; n.Start < n.End; n.Start++ {
		if r.hasPrefix(n, text) {
			return true
		}
	}
	return false
}
