package workload

import (
	"slices"

	"github.com/x448/float16"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// hostSide is a case's operands in Go memory, with the plain loops over them.
type hostSide struct {
	in, index, out []byte
	moved          int    // the fewest bytes that the work must read and write
	loop           func() // fills out as plain Go would
	expect         func() // fills out with the bits that Sheaf must give
}

func newHostSide[I integer](w *Spec, dtype device.DType, unit bool) *hostSide {
	inShape, outShape := w.dataShapes()
	h := &hostSide{
		in:  randomData(dtype, count(inShape), inputSeed, unit),
		out: randomData(dtype, count(outShape), outputSeed, unit && w.inPlace()),
	}
	var index []I
	if bounds := w.bounds(); bounds != nil {
		index = randomIndex[I](w.Dist, bounds, count(w.Index))
		h.index = view[byte](index)
	}
	h.moved = min(len(h.in), neededInput(w, index, dtype.Size(), len(h.in))) + len(h.index) + len(h.out)
	if w.inPlace() {
		h.moved += 2*distinct(index, w.X[0])*(len(h.out)/w.X[0]) - len(h.out)
	}
	switch {
	case w.adds():
		h.loop = inFloat32(dtype, h, w.inPlace(), addLoop(w, index, sumTo))
		h.expect = inFloat32(dtype, h, w.inPlace(), addLoop(w, index, sumToPairwise))
		return h
	case dtype.Size() == 1:
		h.loop = moveLoop[uint8](w, h, index)
	case dtype.Size() == 2:
		h.loop = moveLoop[uint16](w, h, index)
	case dtype.Size() == 4:
		h.loop = moveLoop[uint32](w, h, index)
	case dtype.Size() == 8:
		h.loop = moveLoop[uint64](w, h, index)
	default:
		h.loop = moveLoop[complex128](w, h, index)
	}
	h.expect = h.loop
	return h
}

// sector is the fewest bytes that one random read takes from a GPU's memory.
const sector = 32

// neededInput returns how many of the input's bytes the work cannot avoid reading.
func neededInput[I integer](w *Spec, index []I, elemSize, all int) int {
	switch {
	case w.Op == opBag, w.Op == opGather && (w.Axis == 0 || count(w.X[w.Axis+1:])*elemSize >= sector):
		return distinct(index, w.X[w.Axis]) * (all / w.X[w.Axis])
	case w.Op == opGatherND:
		return w.Index[0] * max(sector, count(w.X[w.Index[1]:])*elemSize)
	case w.Op == opIndexSample:
		return len(index) * sector
	}
	return all
}

// moveLoop returns the plain loop for work that only moves elements.
func moveLoop[T any, I integer](w *Spec, h *hostSide, index []I) func() {
	out, x, bounds := view[T](h.out), view[T](h.in), w.bounds()
	switch op, _ := w.read(); op {
	case opGather:
		width := count(w.X[w.Axis+1:])
		return func() { gather(out, x, index, bounds[0], width) }
	case opGatherND:
		width := count(w.X[len(bounds):])
		return func() { gatherND(out, x, index, bounds, width) }
	case opIndexSample:
		return func() { indexSample(out, x, index, bounds[0], w.Index[1]) }
	case opRoll:
		turns := w.turns()
		return func() { roll(out, x, turns) }
	case opBroadcast:
		groups := w.groups()
		return func() { broadcast(out, x, groups) }
	default:
		return func() { copy(out, x) }
	}
}

// addLoop returns the plain loop for work that adds.
func addLoop[I integer](w *Spec, index []I, sum func(out, grad []float32, groups []group)) func(out, in []float32) {
	bounds := w.bounds()
	switch op, _ := w.read(); op {
	case opGather:
		width := count(w.X[w.Axis+1:])
		return func(out, grad []float32) { gatherGrad(out, grad, index, bounds[0], width) }
	case opGatherND:
		width := count(w.X[len(bounds):])
		return func(out, grad []float32) { gatherNDGrad(out, grad, index, bounds, width) }
	case opIndexSample:
		return func(out, grad []float32) { indexSampleGrad(out, grad, index, bounds[0], w.Index[1]) }
	case opScatterAdd:
		return func(x, updates []float32) { scatterAdd(x, updates, index, count(w.X[1:])) }
	case opScatterMax:
		return func(x, updates []float32) { scatterMax(x, updates, index, count(w.X[1:])) }
	case opBag:
		return func(out, table []float32) { sumBags(out, table, index, w.Index[1], w.X[1]) }
	default:
		groups := w.groups()
		return func(out, grad []float32) { sum(out, grad, groups) }
	}
}

// inFloat32 runs loop on h's data. Go has no half-precision arithmetic, so such
// data is widened first and rounded afterwards, in scratch memory that is kept.
func inFloat32(dtype device.DType, h *hostSide, inPlace bool, loop func(out, in []float32)) func() {
	if dtype == device.Float32 {
		return func() { loop(view[float32](h.out), view[float32](h.in)) }
	}
	var in, out []float32
	return func() {
		if in == nil {
			in, out = make([]float32, len(h.in)/2), make([]float32, len(h.out)/2)
		}
		widen(in, h.in, dtype)
		if inPlace {
			widen(out, h.out, dtype)
		}
		loop(out, in)
		round(h.out, out, dtype)
	}
}

func widen(wide []float32, halves []byte, dtype device.DType) {
	if dtype == device.Float16 {
		for i, v := range view[float16.Float16](halves) {
			wide[i] = v.Float32()
		}
		return
	}
	for i, v := range view[tensor.BF16](halves) {
		wide[i] = v.Float32()
	}
}

func round(halves []byte, wide []float32, dtype device.DType) {
	if dtype == device.Float16 {
		out := view[float16.Float16](halves)
		for i, v := range wide {
			out[i] = float16.Fromfloat32(v)
		}
		return
	}
	out := view[tensor.BF16](halves)
	for i, v := range wide {
		out[i] = tensor.NewBF16(v)
	}
}

// turns describes a roll, or its gradient, whose axes rise.
func (w *Spec) turns() []turn {
	_, grad := w.read()
	turns := make([]turn, len(w.Axes))
	for i, axis := range w.Axes {
		n, shift := w.X[axis], w.Shifts[i]
		if grad {
			shift = -shift
		}
		inner := count(w.X[axis+1:])
		turns[i] = turn{block: n * inner, by: (shift%n + n) % n * inner}
	}
	return turns
}

// groups describes a broadcast.
func (w *Spec) groups() []group {
	x := slices.Concat(slices.Repeat([]int{1}, len(w.Full)-len(w.X)), w.X)
	groups := []group{{n: 1, repeated: true}, {n: 1}}
	for axis, n := range w.Full {
		last := &groups[len(groups)-1]
		if repeated := x[axis] != n; repeated == last.repeated || n == 1 {
			last.n *= n
		} else {
			groups = append(groups, group{n, repeated})
		}
	}
	for len(groups) > 2 && groups[0].n == 1 {
		groups = groups[1:]
	}
	return groups
}
