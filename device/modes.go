package device

import "strconv"

// A Combiner says how a scatter joins an update to the value in its place.
// The zero Combiner is not valid.
type Combiner uint8

// The combiners.
const (
	Assign Combiner = iota + 1 // the last entry wins, bit for bit
	Add
	Mul
	Min // as Go's built-in: NaN wins, and -0 is below +0
	Max // likewise
)

// String returns "assign", "add", "mul", "min" or "max".
func (c Combiner) String() string {
	if c < Assign || c > Max {
		return "Combiner(" + strconv.Itoa(int(c)) + ")"
	}
	return [...]string{"assign", "add", "mul", "min", "max"}[c-Assign]
}

// Takes reports whether c is defined on d. Assign takes every dtype, Add all but
// Bool, and the others integers and real floats.
func (c Combiner) Takes(d DType) bool {
	switch c {
	case Assign:
		return d.Size() != 0
	case Add:
		return d.Size() != 0 && d != Bool
	case Mul, Min, Max:
		return d.IsInteger() || d.IsFloat()
	}
	return false
}

// A BagMode says how the rows of a bag are reduced to one.
// The zero BagMode is not valid.
type BagMode uint8

// The modes.
const (
	BagSum BagMode = iota + 1
	BagMean
	BagMax // as Go's built-in max
)

// String returns "sum", "mean" or "max".
func (m BagMode) String() string {
	if m < BagSum || m > BagMax {
		return "BagMode(" + strconv.Itoa(int(m)) + ")"
	}
	return [...]string{"sum", "mean", "max"}[m-BagSum]
}
