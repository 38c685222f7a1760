// Package ops provides tensor indexing operations and their gradients on any device.
//
// Every op takes a stream first and options last. It returns new, dense storage
// unless it is given [Into]; then a small call on the CPU allocates nothing.
//
//	reads               gradient                 writes
//	Gather              GatherGrad               Scatter
//	GatherND            GatherNDGrad             ScatterND
//	TakeAlongAxis       TakeAlongAxisGrad        PutAlongAxis
//	IndexSample         IndexSampleGrad
//	EmbeddingBag        EmbeddingBagGrad
//	Roll                RollGrad
//	BroadcastTo         SumTo
//	BroadcastTensors    BroadcastTensorsGrad
//
// A gradient's grad has exactly the shape that the read gives, and a write's
// updates broadcast to that shape. Indices and offsets are int32 or int64.
// A negative axis counts from the end. Any view may be an input.
//
// # Arithmetic
//
// One input gives the same bits on every CPU and GPU. Scatters, gradients of
// gathers, and bags combine in the row-major order of the index, one entry after
// another. Sums over axes are pairwise. Float16 and bfloat16 are computed in
// float32 and rounded once. Only the sign and payload of a computed NaN may differ.
//
// # Errors
//
// Wrong shapes, dtypes, axes and options fail at the call. An index out of range is
// a [*device.IndexError], from the call or, on a device that queues work, from the
// stream's next wait. The result is then unspecified, but an in-place target keeps
// its old values, and the next call works.
package ops
