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
	if addr < r.Types.Start || addr > r.Types.End-typeEnd || addr%WordSize != 0 {
		return 0
	}
	t, align, name := Type(addr), load8(addr+typeAlign), load32(addr+typeName)
	if kind := t.Kind(); kind == reflect.Invalid || kind > reflect.UnsafePointer {
		return 0
	}
	aligned := align != 0 && align <= WordSize && align&(align-1) == 0 && align == load8(addr+typeFieldAlign)
	if !aligned || t.Size() >= maxTypeSize || Word(addr+typePtrBytes) > t.Size() || name == 0 || name >= r.Types.Size() {
		return 0
	}
	return t
}

// ItabType returns the dynamic type of a non-empty interface whose first word is itab.
func (r *Runtime) ItabType(itab uint64) Type {
	if itab < osPage || itab%WordSize != 0 || r.TypeAt(Word(itab)).Kind() != reflect.Interface {
		return 0
	}
	t := r.TypeAt(Word(itab + itabType))
	if t == 0 {
		return 0
	}
	if hash := load32(itab + itabHash); hash != 0 && hash != load32(uint64(t)+typeHash) { // 0 if made at run time
		return 0
	}
	return t
}

// DynamicType returns the type that word names, if it is the first word of an interface of either kind.
// The word may be anything, so nothing outside the binary is read.
func (r *Runtime) DynamicType(word uint64) (t Type) {
	if !r.image.Has(word) || r.Text.Has(word) {
		return 0
	}
	if t = r.TypeAt(word); t == 0 {
		t = r.ItabType(word)
	}
	return t
}

// Kind is reflect.Invalid for the unknown type.
func (t Type) Kind() reflect.Kind {
	if t == 0 {
		return reflect.Invalid
	}
	return reflect.Kind(load8(uint64(t) + typeKind))
}

// Size is the size of a value in bytes.
func (t Type) Size() uint64 {
	if t == 0 {
		return 0
	}
	return Word(uint64(t) + typeSize)
}

// HasPointers reports whether the collector scans values of the type.
func (t Type) HasPointers() bool { return t != 0 && Word(uint64(t)+typePtrBytes) != 0 }

// Direct reports whether an interface holds the value itself, and not a pointer to a copy.
func (t Type) Direct() bool { return t.has(flagDirect) }

// Named reports whether the type was declared with a name.
func (t Type) Named() bool { return t.has(flagNamed) }

func (t Type) has(flag uint64) bool { return t != 0 && load8(uint64(t)+typeFlags)&flag != 0 }

// Len is the length of an array type.
func (t Type) Len() uint64 { return Word(uint64(t) + arrayLen) }

// HasMethods reports whether an interface type's values start with an itab, and not a type.
func (t Type) HasMethods() bool { return Word(uint64(t)+interfaceMethods) != 0 }

// Elem returns what a pointer, slice, array or channel holds, and the group type of a map.
func (r *Runtime) Elem(t Type) Type {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Chan:
		return r.TypeAt(Word(uint64(t) + typeElem))
	case reflect.Map:
		return r.TypeAt(Word(uint64(t) + mapGroup))
	}
	return 0
}

// A Field is a field of a struct type.
type Field struct {
	Type   Type
	Offset uint64
	name   name
}

// Name is the field's name.
func (f Field) Name() string { return f.name.String() }

// Fields is the number of fields, and 0 for a type that is not a struct.
func (t Type) Fields() uint64 {
	if t.Kind() != reflect.Struct {
		return 0
	}
	return min(Word(uint64(t)+structFields+WordSize), maxFields)
}

// Field returns field i of t, or the zero Field if there is none.
func (r *Runtime) Field(t Type, i uint64) Field {
	if i >= t.Fields() {
		return Field{}
	}
	at := Word(uint64(t)+structFields) + i*fieldSize
	if !r.image.Has(at) {
		return Field{}
	}
	return Field{r.TypeAt(Word(at + fieldType)), Word(at + fieldOffset), r.nameAt(Word(at + fieldName))}
}

// Name is the type as reflect prints it, and "" for the unknown type.
func (r *Runtime) Name(t Type) string { return r.typeName(t).String() }

// NameHasPrefix tests the type's name without allocating.
func (r *Runtime) NameHasPrefix(t Type, prefix string) bool { return r.typeName(t).hasPrefix(prefix) }

// Package is the import path of the package that declares a struct type, or "".
func (r *Runtime) Package(t Type) string { return r.packageName(t).String() }

// PackageID is equal for struct types whose Package is read from the same place.
func (r *Runtime) PackageID(t Type) uint64 { return r.packageName(t).Start }

func (r *Runtime) packageName(t Type) name {
	switch {
	case t.Kind() != reflect.Struct:
		return name{}
	case t.has(flagUncommon) && t.Named():
		return r.nameAt(r.Types.Start + load32(uint64(t)+structUncommon))
	}
	return r.nameAt(Word(uint64(t) + structPackage))
}

// A name is the bytes of a name in the binary.
type name Range

func (r *Runtime) typeName(t Type) name {
	if t == 0 {
		return name{}
	}
	n := r.nameAt(r.Types.Start + load32(uint64(t)+typeName))
	if t.has(flagExtraStar) && n.Start < n.End {
		n.Start++
	}
	return n
}

// nameAt reads an abi.Name: a byte of flags, a varint length, and the bytes.
func (r *Runtime) nameAt(addr uint64) name {
	if !r.image.Has(addr) {
		return name{}
	}
	var length uint64
	for shift := 0; shift < 28; shift += 7 {
		addr++
		b := load8(addr)
		length |= b & 0x7f << shift
		if b < 0x80 {
			break
		}
	}
	return name{addr + 1, addr + 1 + min(length, maxName)}
}

func (n name) String() string {
	var buffer [maxName]byte
	text := buffer[:n.End-n.Start]
	for i := range text {
		text[i] = byte(load8(n.Start + uint64(i)))
	}
	return string(text)
}

func (n name) hasPrefix(prefix string) bool {
	if n.End-n.Start < uint64(len(prefix)) {
		return false
	}
	for i := range len(prefix) {
		if byte(load8(n.Start+uint64(i))) != prefix[i] {
			return false
		}
	}
	return true
}
