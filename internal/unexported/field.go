// Package unexported reads fields that another project's library does not export,
// where its API would copy what is only to be counted. A field is found by its name
// and checked by its type, so each caller can fall back on the API if it has changed.
package unexported

import "reflect"

// Value returns the named field of the struct that v points to, which may be a field of
// an embedded struct. The result is not valid if there is none.
func Value(v reflect.Value, name string) reflect.Value {
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return reflect.Value{}
	}
	field, ok := v.Elem().Type().FieldByName(name)
	if !ok {
		return reflect.Value{}
	}
	value, _ := v.Elem().FieldByIndexErr(field.Index) // not valid behind a nil pointer
	return value
}

// Field returns the address of the field that [Value] finds, or nil unless it is a T.
func Field[T any](v reflect.Value, name string) *T { return Address[T](Value(v, name)) }

// Address returns the address of a field, or nil unless it is a T.
func Address[T any](field reflect.Value) *T {
	if !field.CanAddr() || field.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(field.Addr().UnsafePointer())
}
