package device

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
//
// Uint64 values need [FeatureUint64], and come without FromEnd or a negative
// Skip. A device may thus read them as Int64, and report a negative one as
// [math.MaxInt64]. The same holds for the boundaries of [Bags].
type Index struct {
	Op     string  // for errors
	Values Operand // Int32, Int64 or Uint64

	Entries     []Axis  // Dst, Src, Index and Weight
	Coords      []Coord // at least one
	CoordStride int     // elements of Values between the values of one entry

	// Weights, if present, holds a factor for each entry. It has the dtype of
	// the kernel's Src, which is a real float, or that dtype's Wide.
	Weights Operand

	// With HasSkip, there is one coordinate, and entries equal to Skip read as
	// zero, write nothing and are not counted. That is tested before FromEnd.
	Skip    int64
	HasSkip bool

	FromEnd bool // a value in [-Bound, -1] counts from the end

	// Prepared, if its Buffer is not nil, is what [Prepare] wrote for the same values in
	// the same order, with the same Bound, Skip and FromEnd. It did so on this device or,
	// in host memory, on another of its type and Name. It changes only the speed, and
	// needs [FeaturePrepare]. Only Scatter, BagGrad, Step and a Gather that only checks
	// have it, and never beside a batch axis, Window or FirstRows.
	Prepared Span
}

// A Coord is an axis of a table that an index chooses along.
type Coord struct {
	Bound  int // the axis's length
	Stride int // in elements of the table
}

// Gather copies, for each entry of Index, the slice at its place in the table
// Src to Dst. Where the dtypes are equal, only their size matters. Otherwise one is
// Float32 and the other a half, and each element is converted; rounding to a half
// needs [FeatureMixed]. Index has no weights.
//
// With an Encoding, Index has one coordinate and no batch axis, and Slice is
// exactly one axis: the decoded columns.
//
// If Dst is absent, so are Src and Slice, a Bound may be 0, and the kernel only
// checks the index.
type Gather struct {
	Dst, Src Operand
	Index    Index
	Slice    []Axis // Dst and Src: the axes along which the entry does not change

	Encoding Encoding // of Src
}

// Scatter combines, for each entry of Index in row-major order, its slice of Src
// into its place in the table Dst. Only Add takes weights: each term is
// multiplied, rounded, then added.
//
// The table is all that the batch axes, Coords and Slice can reach. With Clear it
// starts from zeros. Without, only indexed elements are touched, the cost follows
// the index rather than the table, and a failure leaves the table as it was.
//
// The dtypes are equal or, with [FeatureMixed], one is Float32 and the other a half.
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
