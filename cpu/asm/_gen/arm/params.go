package arm

// SliceBase is like Arg, for the address of a slice's first element.
func SliceBase(name string) R {
	r := NewR()
	I("MOVD %s, %s", slot(current.Params().Lookup(name).Base()), r)
	return r
}

// SliceLen is like Arg, for the length of a slice.
func SliceLen(name string) R {
	r := NewR()
	I("MOVD %s, %s", slot(current.Params().Lookup(name).Len()), r)
	return r
}

// Slot returns the operand that names a parameter of a basic type.
func Slot(name string) string { return slot(current.Params().Lookup(name)) }

// FieldSlot is like Slot, for a field of a struct.
func FieldSlot(param, name string) string { return slot(current.Params().Lookup(param).Field(name)) }

// ResultSlot is like Slot, for the routine's i'th result.
func ResultSlot(i int) string { return slot(current.Results().At(i)) }
