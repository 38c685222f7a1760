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

	// Mean is the sum of Add, before it is rounded to a half, divided by the number
	// of terms. The old value is one, unless ExcludeSelf. It needs [FeatureMean].
	Mean
)

// String returns "assign", "add", "mul", "min", "max" or "mean".
func (c Combiner) String() string {
	if c < Assign || c > Mean {
		return "Combiner(" + strconv.Itoa(int(c)) + ")"
	}
	return [...]string{"assign", "add", "mul", "min", "max", "mean"}[c-Assign]
}

// Takes reports whether c is defined on d. Assign takes every dtype, Add all but
// Bool, Mean real floats, and the others integers and real floats.
func (c Combiner) Takes(d DType) bool {
	switch c {
	case Assign:
		return d.Size() != 0
	case Add:
		return d.IsInteger() || d.IsFloat() || dtypes[d].kind == complexFloat
	case Mul, Min, Max:
		return d.IsInteger() || d.IsFloat()
	case Mean:
		return d.IsFloat()
	}
	return false
}

// Identity returns the bits of the value of d that c joins with any other to give
// that other: -0 for a sum of floats, and infinity for their minimum. For a
// complex dtype they are the bits of each part. Assign has none, and gets 0.
func (c Combiner) Identity(d DType) uint64 {
	if c == Assign || !c.Takes(d) {
		return 0
	}
	t := &dtypes[d]
	bits := 8 * t.size
	if t.kind == complexFloat {
		bits /= 2
	}
	sign := uint64(1) << (bits - 1)
	zero, one, lowest, highest := uint64(0), uint64(1), uint64(0), sign|(sign-1)
	switch t.kind {
	case signed:
		lowest, highest = sign, sign-1
	case float, complexFloat:
		infinity := sign - sign>>t.exponent
		zero, one, lowest, highest = sign, infinity&(infinity>>1), sign|infinity, infinity
	}
	return [...]uint64{Add: zero, Mean: zero, Mul: one, Min: highest, Max: lowest}[c]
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

// A Rule says how a [Step] updates a row w of a table, and its state h, from the
// row's gradient g. Each operation is rounded, in the order written.
// The zero Rule is not valid.
type Rule uint8

// The rules.
const (
	SGD        Rule = iota + 1 // w -= rate*g
	Adagrad                    // h += g*g; w -= (rate*g) / (sqrt(h) + epsilon)
	RowAdagrad                 // h += pairwise(g*g) / width; w -= (rate / (sqrt(h) + epsilon)) * g
)
