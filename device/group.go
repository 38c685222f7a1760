package device

// Group sorts the entries of an index by value, stably. It needs [FeatureGroup].
//
// Index has N entries, with only Index strides, and one coordinate, with a Bound
// above 0 and no stride. The results are dense, and all Int64 or all Int32.
type Group struct {
	Index Index

	Order   Operand // N: the entries by rising value and then position; then -1 for each that is skipped
	Place   Operand // N: where in Order each entry went, or -1
	Offsets Operand // Bound+1: where in Order the entries of each value start
}

// Unique finds the distinct values of an index. Its time and memory follow N, never
// the Bound. Index and the results are as for a [Group], whose feature it needs.
type Unique struct {
	Index Index

	Values  Operand // min(N, Bound): the distinct values, rising; then -1
	Inverse Operand // N: where in Values each entry is, or -1 if it is skipped
	Count   Operand // 1: how many are distinct
}

// Prepare checks and sorts an index once, for later kernels that carry Dst in
// [Index.Prepared]. Its time and memory follow N, never the Bound. Index is as for
// a [Group]. It needs [FeaturePrepare], and a device that is a [Preparer].
//
// The device alone knows what it writes to Dst. That must not point elsewhere,
// and is only read afterwards, perhaps by several streams at once. If the check
// fails after Launch has returned, every kernel that carries Dst fails too.
type Prepare struct {
	Dst   Span // of PreparedBytes, at a multiple of PreparedAlignment
	Index Index
}

// PreparedAlignment divides the offset of the state that [Prepare] writes.
const PreparedAlignment = 256

// A Preparer is a [Taker] that runs [Prepare].
type Preparer interface {
	Taker

	// PreparedBytes returns the size of Prepare's Dst for an index of so many entries.
	PreparedBytes(entries, bound int) int
}
