package redact

import "reflect"

// Value returns a copy of v with the secrets in its strings replaced. It looks into exported fields,
// pointers, interfaces, slices and maps. It leaves bytes and named string types as they are, since
// those hold encoded data and constants.
func Value[T any](s Secrets, v T) T {
	if !s.Empty() {
		s.replaceIn(reflect.ValueOf(&v).Elem())
	}
	return v
}

// replaceIn redacts v. It copies whatever v refers to before it changes that.
func (s Secrets) replaceIn(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.IsZero():
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(s.Redact(v.String()))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				s.replaceIn(field)
			}
		}
	case kind == reflect.Pointer:
		v.Set(s.copyOf(v.Elem()).Addr())
	case kind == reflect.Interface && v.NumMethod() == 0:
		v.Set(s.copyOf(v.Elem()))
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			s.replaceIn(v.Index(i))
		}
	case kind == reflect.Map:
		m := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			m.SetMapIndex(s.copyOf(key), s.copyOf(value))
		}
		v.Set(m)
	}
}

func (s Secrets) copyOf(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	s.replaceIn(c)
	return c
}
