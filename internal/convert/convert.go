// Package convert copies values between the public types and their mirrors in package model.
package convert

import "reflect"

// To returns a deep copy of from as a T. The two types must have the same shape:
// the same fields in the same order, all the way down. A test in package leakguard checks that.
func To[T, From any](from From) (to T) {
	copyValue(reflect.ValueOf(&to).Elem(), reflect.ValueOf(&from).Elem())
	return to
}

func copyValue(to, from reflect.Value) {
	switch kind := from.Kind(); {
	case from.IsZero():
	case kind == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		copyValue(to.Elem(), from.Elem())
	case kind == reflect.Slice:
		to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			copyValue(to.Index(i), from.Index(i))
		}
	case kind == reflect.Struct && from.Type() != to.Type():
		for i := range from.NumField() {
			copyValue(to.Field(i), from.Field(i))
		}
	default:
		to.Set(from.Convert(to.Type()))
	}
}
