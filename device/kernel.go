package device

// MaxRank is the most axes that a tensor, or a list in a kernel, may have.
const MaxRank = 12

// A Kernel is work described as plain data. Every device is handed *[Copy],
// *[Gather], *[Scatter], *[Sum], *[Bag] and *[BagGrad]. The other types, and
// whatever is marked with a [Feature], reach only a [Taker] that asks for them.
//
// A kernel walks lists of axes. Package ops has dropped the axes of length 1 and
// merged neighbours where every operand allows, so an empty list is one
// position. No axis is empty, except where a kernel says so. Dst overlaps no
// other operand and has no element twice; that much is the caller's duty.
//
// Arithmetic is done in [DType.Wide] and rounded once, at the end, to nearest
// even. Integers wrap, subnormals are kept, and nothing is fused. Quotients and
// square roots are correctly rounded. A NaN that comes out of arithmetic, or of a
// conversion, may have any sign and payload.
type Kernel interface {
	// Validate reports whether the description is malformed or reaches outside
	// its buffers. It does not read them.
	Validate() error

	kernel()
}

func (*Copy) kernel()           {}
func (*Cast) kernel()           {}
func (*Sum) kernel()            {}
func (*Gather) kernel()         {}
func (*Scatter) kernel()        {}
func (*Bag) kernel()            {}
func (*BagGrad) kernel()        {}
func (*BagWeightsGrad) kernel() {}
func (*Step) kernel()           {}
func (*Group) kernel()          {}
func (*Unique) kernel()         {}
func (*Prepare) kernel()        {}

// An Operand locates the first element of an array. It is absent if Buffer is nil.
type Operand struct {
	Buffer Buffer
	Offset int // in bytes; a multiple of the element's size, except in a HostBuffer
	DType  DType
}

// A Matrix is an operand with the strides, in elements, of its two axes.
type Matrix struct {
	Operand
	Row, Column int
}

// An Axis is one loop of a kernel. Its strides count the elements of the operand
// that they are named for. They are never negative, and 0 repeats an element.
// A field that a kernel does not mention is 0.
type Axis struct {
	Len    int
	Dst    int
	Src    int
	Index  int
	Weight int
	Shift  int // in [0, Len): position i of Src goes to (i+Shift) % Len of Dst
}

// Copy moves every element of Src to Dst, bit for bit, so only the size of the
// dtype matters. With shifts it is a roll, and with Src strides of 0 a broadcast.
// If Src is absent it writes zeros.
type Copy struct {
	Dst, Src Operand
	Axes     []Axis // Dst, Src and Shift; by falling Dst stride
}

// Cast converts every element of Src to the dtype of Dst. The dtypes differ, and
// neither is complex. It needs [FeatureCast].
//
// To a float it rounds once, to nearest even, straight from the source. Between
// integers it wraps. From a float to an integer it truncates and saturates, and
// NaN gives 0. To Bool it is x != 0, and from Bool any byte but 0 is 1.
type Cast struct {
	Dst, Src Operand
	Axes     []Axis // Dst and Src; by falling Dst stride
}

// Sum adds the terms for each position of Kept, pairwise: terms 0 and 1, 2 and
// 3, and so on, with an odd last term carried up unchanged, until one is left.
//
// The dtypes are equal, or one is the other's [DType.Wide]. Bool has no sum.
type Sum struct {
	Dst, Src Operand
	Kept     []Axis // Dst and Src
	Terms    []Axis // Src; one run of terms, numbered in row-major order
}
