package device

// MaxRank is the most axes that a tensor, or a list in a kernel, may have.
const MaxRank = 12

// A Kernel is work described as plain data: one of *[Copy], *[Gather],
// *[Scatter], *[Sum], *[Bag] and *[BagGrad]. New behaviour arrives as a new
// type, never as a field that changes results.
//
// A kernel walks lists of axes. Package ops has dropped the axes of length 1 and
// merged neighbours where every operand allows, so an empty list is one
// position. No axis is empty, except where a kernel says so. Dst overlaps no
// other operand and has no element twice; that much is the caller's duty.
//
// Arithmetic is done in [DType.Wide] and rounded once, at the end, to nearest
// even. Integers wrap, subnormals are kept, and nothing is fused. A NaN that
// comes out of arithmetic may have any sign and payload.
type Kernel interface {
	// Validate reports whether the description is malformed or reaches outside
	// its buffers. It does not read them.
	Validate() error

	kernel()
}

func (*Copy) kernel()    {}
func (*Gather) kernel()  {}
func (*Scatter) kernel() {}
func (*Sum) kernel()     {}
func (*Bag) kernel()     {}
func (*BagGrad) kernel() {}

// An Operand locates the first element of an array. It is absent if Buffer is nil.
type Operand struct {
	Buffer Buffer
	Offset int // in bytes; a multiple of the element's size, except in a HostBuffer
	DType  DType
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

// Sum adds the terms for each position of Kept, pairwise: terms 0 and 1, 2 and
// 3, and so on, with an odd last term carried up unchanged, until one is left.
//
// The dtypes are equal, or one is the other's [DType.Wide]. Bool has no sum.
type Sum struct {
	Dst, Src Operand
	Kept     []Axis // Dst and Src
	Terms    []Axis // Src; one run of terms, numbered in row-major order
}

// An Index picks places in a table, which is a kernel's Src when it reads and its
// Dst when it writes.
//
// It has an entry for each position of Entries, and an entry has one value for
// each of Coords. The entry's place is the sum of its values times their
// strides, plus its own position times the table's strides in Entries. An axis
// of Entries on which the table has a stride is thus a batch axis.
//
// A kernel checks every value, and fails with an [IndexError] for the first that
// is out of range. Value c of entry e, in row-major order, is at position
// e*len(Coords) + c.
type Index struct {
	Op     string  // for errors
	Values Operand // Int32 or Int64

	Entries     []Axis  // Dst, Src, Index and Weight
	Coords      []Coord // at least one
	CoordStride int     // elements of Values between the values of one entry

	// Weights, if present, holds a factor for each entry. It has the data's
	// dtype, which is a real float, or that dtype's Wide.
	Weights Operand

	// With HasSkip, there is one coordinate, and entries equal to Skip read as
	// zero, write nothing and are not counted. That is tested before FromEnd.
	Skip    int64
	HasSkip bool

	FromEnd bool // a value in [-Bound, -1] counts from the end
}

// A Coord is an axis of a table that an index chooses along.
type Coord struct {
	Bound  int // the axis's length
	Stride int // in elements of the table
}

// Gather copies, for each entry of Index, the slice at its place in the table
// Src to Dst. Only the size of the dtype matters, unless Dst is Float32 and Src
// is Float16 or BFloat16: then each element is widened. Index has no weights.
//
// If Dst is absent, so are Src and Slice, a Bound may be 0, and the kernel only
// checks the index.
type Gather struct {
	Dst, Src Operand
	Index    Index
	Slice    []Axis // Dst and Src: the axes along which the entry does not change
}

// Scatter combines, for each entry of Index in row-major order, its slice of Src
// into its place in the table Dst. Only Add takes weights: each term is
// multiplied, rounded, then added.
//
// The table is all that the batch axes, Coords and Slice can reach. With Clear it
// starts from zeros. Without, only indexed elements are touched, the cost follows
// the index rather than the table, and a failure leaves the table as it was.
type Scatter struct {
	Dst, Src Operand
	Index    Index
	Slice    []Axis // Dst and Src: the axes along which the entry does not change
	Combiner Combiner
	Clear    bool

	// ExcludeSelf makes the first term of each indexed element its start, in
	// place of the old value. It is set with neither Assign nor Clear.
	ExcludeSelf bool
}

// Bags divides the entries of an index into runs, each of which picks rows of a
// matrix. The index has one coordinate, and only BagSum takes weights.
//
// With Offsets, Index.Entries has exactly one axis, and bag b is the entries from
// Offsets[b] up to Offsets[b+1]. They are checked before the index, and fail with
// an [OffsetError]. Without, Index.Entries has exactly two axes, bags and their
// members. Either way these axes have only Index and Weight strides.
type Bags struct {
	Index   Index
	Offsets Operand // Int32 or Int64; Rows.Len+1 of them
	Rows    Axis    // one per bag; Index is the stride of Offsets, and Dst or Src that of the bags' matrix
	Columns Axis    // Dst and Src
	Mode    BagMode
}

// Bag reduces the rows of the table Src that each bag picks to one row of Dst, in
// the order of the index. A sum starts from +0 and a maximum from the first row.
// A mean divides the sum by the count. An empty bag gives +0. Src is a real
// float, and Dst has its dtype or that dtype's Wide.
//
// If Dst is absent, so is Src, any length or the Bound may be 0, and the kernel
// only checks the offsets and the index.
type Bag struct {
	Dst, Src Operand
	Bags     Bags
}

// BagGrad adds each bag's row of Src to the rows of the table Dst that the bag
// picks, like a [Scatter] with Add and the same Clear. BagMean first divides the
// row by the count. BagMax adds each element only to the first entry whose
// element of Table is largest, where NaN is largest and +0 beats -0.
type BagGrad struct {
	Dst, Src Operand
	Bags     Bags
	Clear    bool

	Table                 Operand // present only with BagMax
	TableRow, TableColumn int     // its strides
}
