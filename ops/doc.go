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
// updates broadcast to that shape. Indices and offsets have any integer dtype.
// A negative axis counts from the end. Any view may be an input.
//
// The data of one call share a dtype, except that float32 may meet one half type,
// float16 or bfloat16. The bits are then as if the halves were cast to float32 first,
// and the result cast once at the end.
//
// # Whole jobs
//
// [Group] and [Unique] sort an index, and [Prepare] keeps its sort for many calls.
// [SGD] and [Adagrad] turn a gradient into a training step, [Tables] serves many
// tables in one call, and [Decode] reads quantised ones. With [Cast], [Concat] and
// [EmbeddingBagWeightsGrad], a job needs no trip to the host.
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
// its old values, and the next call works. Work that a device does not take is
// [device.ErrUnsupported].
package ops
