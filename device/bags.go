package device

// Bags divides the entries of an index into runs, each of which picks rows of a
// table. The index has one coordinate. BagMax takes no weights, and BagMean takes
// them with [FeatureMean].
//
// With Offsets, Index.Entries has exactly one axis, and bag b is the entries from
// Offsets[b] up to Offsets[b+1]. Without, Index.Entries has exactly two axes, bags
// and their members. Either way these axes have only Index and Weight strides.
//
// A kernel checks FirstRows, then Offsets, then the index. The first two fail
// with an [OffsetError].
type Bags struct {
	Index   Index
	Offsets Operand // Int32, Int64 or Uint64; Rows.Len+1 of them
	Rows    Axis    // one per bag; Index is the stride of Offsets, and Dst or Src that of the bags' matrix
	Columns Axis    // Dst and Src
	Mode    BagMode

	// With Window, Offsets may start above 0 and end below the number of entries.
	// The entries outside are ignored and not checked, but still count towards the
	// position in an IndexError. It needs [FeatureWindow].
	Window bool

	// FirstRows, if present, cuts the table into Tables.Len tables: it holds their
	// boundaries, from 0 to the coordinate's Bound and never falling, in a dtype that
	// Offsets could have. It needs [FeatureTables].
	//
	// Each table has B = Rows.Len/Tables.Len bags. The entries of bag t*B+b count from
	// FirstRows[t], and their bound, also for FromEnd and in an IndexError, is that
	// table's rows. In the bags' matrix it lies b steps along Rows and t along Tables.
	FirstRows Operand
	Tables    Axis // Index is the stride of FirstRows, and Dst or Src that of the bags' matrix
}

// Bag reduces the rows of the table Src that each bag picks to one row of Dst, in
// the order of the index. A sum starts from +0 and a maximum from the first row.
// A mean divides the sum, weights included, by the count. An empty bag gives +0.
//
// Src is a real float. Dst has its dtype or that dtype's Wide or, with
// [FeatureMixed], is a half beside Float32.
//
// If Dst is absent, so is Src, any length but that of Tables may be 0, as may the
// Bound, and the kernel only checks the boundaries and the index.
type Bag struct {
	Dst, Src Operand
	Bags     Bags
	Encoding Encoding // of Src
}

// BagGrad adds each bag's row of Src to the rows of the table Dst that the bag
// picks, like a [Scatter] with Add and the same Clear. BagMean first divides the
// row by the count, and then applies any weight. BagMax adds each element only to
// the first entry whose element of Table is largest, where NaN is largest and +0
// beats -0.
//
// The dtypes are equal or, with [FeatureMixed], each is Float32 or one half type.
type BagGrad struct {
	Dst, Src Operand
	Bags     Bags
	Clear    bool

	Table                 Operand // present only with BagMax
	TableRow, TableColumn int     // its strides
}

// BagWeightsGrad writes to Dst, for each entry, the dot product of its row of the
// table Src and its bag's row of Grad: each product is rounded, and they are
// summed pairwise. BagMean then divides by the count. An entry that is skipped or
// ignored gets +0. It needs [FeatureWeightsGrad].
//
// Bags is as for a [Bag], without weights or BagMax. Grad is the bags' matrix and
// has its Dst strides, while Dst has the Weight strides of the entries. The dtypes
// are one real float, or each is Float32 or one half type.
type BagWeightsGrad struct {
	Dst, Src Operand
	Grad     Operand
	Bags     Bags
	Encoding Encoding // of Src
}

// Step trains the table Dst in place. For each row that some entry names, it works
// out the gradient that a [BagGrad] with Clear would write, never rounded to a
// half, and applies Rule once. Other rows and their state are not touched, the
// cost follows the index rather than the table, and a failure changes nothing.
// It needs [FeatureStep].
//
// Src, Bags and the dtypes are as for a BagGrad, without BagMax. The step for a
// plain gather has bags of one member.
type Step struct {
	Dst, Src Operand
	Bags     Bags

	Rule          Rule
	Rate, Epsilon float64 // rounded to the table's wide dtype before use

	// State has the table's wide dtype, and an element for each of the table's with
	// Adagrad, or for each row, and no Column stride, with RowAdagrad. SGD has none.
	State Matrix
}
