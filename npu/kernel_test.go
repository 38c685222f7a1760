//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/standintest"
)

func appendNumber(data []byte, dtype device.DType, n int) []byte {
	bits := uint64(n)
	switch lane(dtype) {
	case device.Float16:
		bits = uint64(float16.Fromfloat32(float32(n)).Bits())
	case device.BFloat16:
		bits = uint64(math.Float32bits(float32(n)) >> 16)
	case device.Float32:
		bits = uint64(math.Float32bits(float32(n)))
	case device.Float64:
		bits = math.Float64bits(float64(n))
	}
	return append(data, binary.LittleEndian.AppendUint64(nil, bits)[:lane(dtype).Size()]...)
}

// A maker draws a kernel and its buffers on one device. Equal seeds draw equal kernels.
// Floats are small integers, whose sums are exact in any order.
type maker struct {
	*rand.Rand
	s       device.Stream
	buffers []device.Buffer
	finite  bool // whether no float may overflow, for a chip that saturates
}

func oneOf[T any](m *maker, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m *maker) oneIn(n int) bool { return m.IntN(n) == 0 }

func (m *maker) dtype(takes func(device.DType) bool) device.DType {
	for {
		if d := device.Bool + device.DType(m.IntN(int(device.Complex128))); takes(d) {
			return d
		}
	}
}

func (m *maker) axes(most int) []device.Axis {
	axes := make([]device.Axis, m.IntN(most+1))
	for i := range axes {
		if axes[i].Len = 2; len(axes) <= 3 {
			axes[i].Len = oneOf(m, 2, 3, 4, 5, 8)
		}
	}
	return axes
}

// A slot is a length, and the place for the stride that goes with it.
type slot struct {
	len    int
	stride *int
}

func slots(stride func(*device.Axis) *int, lists ...[]device.Axis) (all []slot) {
	for _, axes := range lists {
		for i := range axes {
			all = append(all, slot{axes[i].Len, stride(&axes[i])})
		}
	}
	return all
}

func dstOf(a *device.Axis) *int    { return &a.Dst }
func srcOf(a *device.Axis) *int    { return &a.Src }
func indexOf(a *device.Axis) *int  { return &a.Index }
func weightOf(a *device.Axis) *int { return &a.Weight }

// operand lays out the slots: dense, or permuted with gaps and, for an input, repeats.
func (m *maker) operand(dtype device.DType, input bool, all []slot, element func() int) device.Operand {
	plain, span := m.oneIn(2), 1
	if all = slices.Clone(all); !plain {
		m.Shuffle(len(all), func(a, b int) { all[a], all[b] = all[b], all[a] })
	}
	for _, s := range slices.Backward(all) {
		if plain || !input || !m.oneIn(5) {
			if !plain && m.oneIn(3) {
				span++
			}
			*s.stride, span = span, span*s.len
		}
	}
	before := oneOf(m, 0, 0, 1, 3, 64, 67)
	var data []byte
	for len(data) < (before+span)*dtype.Size() {
		data = appendNumber(data, dtype, element())
	}
	data = append(data, make([]byte, oneOf(m, 0, 0, 1, 100))...)
	b := must(m.s.Device().Alloc(len(data)))
	must(0, m.s.Device().Copy(m.s, device.Span{Buffer: b, Len: len(data)}, device.Span{Buffer: device.Host(data), Len: len(data)}))
	m.buffers = append(m.buffers, b)
	if sharer, ok := m.s.Device().(device.MemorySharer); m.oneIn(4) && ok { // borrowed, with neighbours on both sides
		address := b.(device.AddressedBuffer).Address() + uintptr(before*dtype.Size())
		return device.Operand{Buffer: must(sharer.Borrow(address, span*dtype.Size())), DType: dtype}
	}
	return device.Operand{Buffer: b, Offset: before * dtype.Size(), DType: dtype}
}

func (m *maker) data(dtype device.DType, input bool, all []slot) device.Operand {
	return m.operand(dtype, input, all, func() int {
		if dtype.IsInteger() {
			return m.Int()
		}
		return 1 + m.IntN(50)
	})
}

// index draws an index, and returns with it the slots of its table that tableOf names.
func (m *maker) index(entries []device.Axis, coords int, tableOf func(*device.Axis) *int) (device.Index, []slot) {
	x := device.Index{Op: "op", Entries: entries, Coords: make([]device.Coord, coords), FromEnd: m.oneIn(3)}
	x.HasSkip, x.Skip = coords == 1 && m.oneIn(3), oneOf[int64](m, 0, -1, 1<<40)
	var table []slot
	if tableOf != nil {
		table = slices.DeleteFunc(slots(tableOf, entries), func(slot) bool { return m.oneIn(2) })
	}
	least, faulty := math.MaxInt, m.oneIn(8)
	for c := range x.Coords {
		x.Coords[c].Bound = oneOf(m, 1, 2, 3, 7)
		table, least = append(table, slot{x.Coords[c].Bound, &x.Coords[c].Stride}), min(least, x.Coords[c].Bound)
	}
	layout := append(slots(indexOf, entries), slot{coords, &x.CoordStride})
	x.Values = m.operand(oneOf(m, device.Int32, device.Int64), true, layout, func() int {
		switch {
		case faulty && m.oneIn(6):
			return oneOf(m, least, -least-1, 100)
		case x.FromEnd:
			return m.IntN(2*least) - least
		}
		return m.IntN(least)
	})
	return x, table
}

func (m *maker) weigh(x *device.Index, dtype device.DType) {
	if dtype.IsFloat() && m.oneIn(2) {
		x.Weights = m.data(oneOf(m, dtype, dtype.Wide()), true, slots(weightOf, x.Entries))
	}
}

func (m *maker) copy() device.Kernel {
	k, dtype := &device.Copy{Axes: m.axes(device.MaxRank)}, m.dtype(device.Assign.Takes)
	k.Dst = m.data(dtype, false, slots(dstOf, k.Axes))
	if !m.oneIn(5) {
		k.Src = m.data(dtype, true, slots(srcOf, k.Axes))
		for i, a := range k.Axes {
			k.Axes[i].Shift = oneOf(m, 0, 0, m.IntN(a.Len))
		}
	}
	slices.SortFunc(k.Axes, func(a, b device.Axis) int { return b.Dst - a.Dst })
	return k
}

func (m *maker) sum() device.Kernel {
	k, dtype := &device.Sum{Kept: m.axes(3), Terms: m.axes(2)}, m.dtype(device.Add.Takes)
	k.Dst = m.data(oneOf(m, dtype, dtype.Wide()), false, slots(dstOf, k.Kept))
	k.Src = m.data(oneOf(m, dtype, dtype.Wide()), true, slots(srcOf, k.Kept, k.Terms))
	return k
}

func (m *maker) gather() device.Kernel {
	k, dtype := &device.Gather{Slice: m.axes(2)}, m.dtype(device.Assign.Takes)
	var table []slot
	k.Index, table = m.index(m.axes(2), oneOf(m, 1, 1, 2, 3), srcOf)
	k.Src = m.data(dtype, true, append(table, slots(srcOf, k.Slice)...))
	k.Dst = m.data(oneOf(m, dtype, dtype.Wide()), false, slots(dstOf, k.Index.Entries, k.Slice))
	return k
}

func (m *maker) scatter() device.Kernel {
	k := &device.Scatter{Slice: m.axes(2), Combiner: oneOf(m, device.Add, device.Assign+device.Combiner(m.IntN(int(device.Mean))))}
	k.Clear = k.Combiner <= device.Add && m.oneIn(3)
	dtype := m.dtype(func(d device.DType) bool {
		return k.Combiner.Takes(d) && (!m.finite || k.Combiner != device.Mul || d.IsInteger())
	})
	var table []slot
	k.Index, table = m.index(m.axes(2), oneOf(m, 1, 1, 2, 3), dstOf)
	k.Dst = m.data(dtype, false, append(table, slots(dstOf, k.Slice)...))
	k.Src = m.data(dtype, true, slots(srcOf, k.Index.Entries, k.Slice))
	if k.ExcludeSelf = k.Combiner != device.Assign && !k.Clear && m.oneIn(3); k.Combiner == device.Add {
		m.weigh(&k.Index, dtype)
	}
	return k
}

// bags fills in b, and returns its table and its matrix of bags.
func (m *maker) bags(b *device.Bags, tableOf, matrixOf func(*device.Axis) *int, readsTable bool, modes ...device.BagMode) (table, matrix device.Operand) {
	b.Mode, b.Rows.Len, b.Columns.Len = oneOf(m, modes...), oneOf(m, 1, 2, 5), oneOf(m, 1, 3, 8)
	entries := []device.Axis{{Len: b.Rows.Len}, {Len: oneOf(m, 1, 4, 9)}}
	if m.oneIn(2) {
		entries = entries[1:]
		b.Offsets, b.Rows.Index = m.offsets(b.Rows.Len, entries[0].Len), 1
	}
	var rows []slot
	b.Index, rows = m.index(entries, 1, nil)
	dtype := m.dtype(device.DType.IsFloat)
	if b.Mode != device.BagMax {
		m.weigh(&b.Index, dtype)
	}
	return m.data(dtype, readsTable, append(rows, slot{b.Columns.Len, tableOf(&b.Columns)})),
		m.data(dtype, !readsTable, []slot{{b.Rows.Len, matrixOf(&b.Rows)}, {b.Columns.Len, matrixOf(&b.Columns)}})
}

func (m *maker) offsets(bags, entries int) device.Operand {
	values := []int{0, entries}
	for len(values) <= bags {
		values = append(values, m.IntN(entries+1))
	}
	if slices.Sort(values); m.oneIn(4) {
		values[m.IntN(len(values))] += oneOf(m, -1, 1, entries)
	}
	// The values repeat through the whole buffer, and the operand starts with it.
	next := 0
	offsets := m.operand(oneOf(m, device.Int32, device.Int64), false, []slot{{len(values), new(int)}}, func() int {
		next++
		return values[(next-1)%len(values)]
	})
	offsets.Buffer, offsets.Offset = m.buffers[len(m.buffers)-1], 0
	return offsets
}

func (m *maker) bag() device.Kernel {
	k := new(device.Bag)
	k.Src, k.Dst = m.bags(&k.Bags, srcOf, dstOf, true, device.BagSum, device.BagMean, device.BagMax)
	return k
}

func (m *maker) bagGrad() device.Kernel {
	k := &device.BagGrad{Clear: m.oneIn(2)}
	k.Dst, k.Src = m.bags(&k.Bags, dstOf, srcOf, false, device.BagSum, device.BagMax)
	if k.Bags.Mode == device.BagMax {
		k.Table = m.data(k.Dst.DType, true, []slot{{k.Bags.Index.Coords[0].Bound, &k.TableRow}, {k.Bags.Columns.Len, &k.TableColumn}})
	}
	return k
}

func (m *maker) step() device.Kernel {
	k := &device.Step{Rule: oneOf(m, device.SGD, device.Adagrad), Rate: 0.3, Epsilon: 1e-3}
	k.Dst, k.Src = m.bags(&k.Bags, dstOf, srcOf, false, device.BagSum)
	if k.Rule == device.Adagrad {
		k.State.Operand = m.data(k.Dst.DType.Wide(), false, []slot{{k.Bags.Index.Coords[0].Bound, &k.State.Row}, {k.Bags.Columns.Len, &k.State.Column}})
	}
	return k
}

func (m *maker) cast() device.Kernel {
	k, from := &device.Cast{Axes: m.axes(4)}, m.dtype(device.Mul.Takes)
	to := m.dtype(func(d device.DType) bool {
		return d != from && device.Mul.Takes(d) && (!m.finite || d != device.Float16)
	})
	k.Dst = m.data(to, false, slots(dstOf, k.Axes))
	k.Src = m.data(from, true, slots(srcOf, k.Axes))
	return k
}

// outcome runs a drawn kernel on s, and returns every byte of its buffers.
func outcome(t *testing.T, s device.Stream, draw func(*maker) device.Kernel, seed uint64, finite bool) (memory [][]byte, err error) {
	m := &maker{Rand: rand.New(rand.NewPCG(seed, 0)), s: s, finite: finite}
	k := draw(m)
	require.NoError(t, k.Validate())
	err = s.Device().Launch(s, k)
	for _, b := range m.buffers {
		data := make([]byte, b.Len())
		require.NoError(t, s.Device().Copy(s, device.Span{Buffer: device.Host(data), Len: len(data)}, device.Span{Buffer: b, Len: len(data)}))
		memory = append(memory, data)
		b.Free()
	}
	require.NoError(t, s.Sync())
	return memory, err
}

var kernels = map[string]func(*maker) device.Kernel{
	"Copy": (*maker).copy, "Sum": (*maker).sum, "Gather": (*maker).gather,
	"Scatter": (*maker).scatter, "Bag": (*maker).bag, "BagGrad": (*maker).bagGrad,
	"Step": (*maker).step, "Cast": (*maker).cast,
}

func TestKernelsMatchTheCPU(t *testing.T) {
	seeds := uint64(100)
	if testing.Short() {
		seeds = 8
	}
	t.Setenv(saturationVariable, "accept")
	small := limits{tile: 12, slab: 100}
	for i, machine := range []struct {
		standintest.Config
		limits
	}{
		{standintest.Config{}, defaultLimits},
		{aclnn, defaultLimits},
		{aclnn, small},
		{aclop, defaultLimits},
		{aclop, small},
		{standintest.Config{Chip: "910"}, defaultLimits},
		{standintest.Config{Chip: "310P"}, defaultLimits},
	} {
		for name, draw := range kernels {
			t.Run(fmt.Sprintf("%v/tile-%d/%s", machine.Config, machine.tile, name), func(t *testing.T) {
				s := open(t, machine.Config)
				dev := s.Device().(*accelerator)
				dev.limits = machine.limits
				for seed := uint64(i) * seeds; seed < uint64(i+1)*seeds; seed++ {
					want, wantErr := outcome(t, cpu.Stream(), draw, seed, dev.context.Saturates)
					got, err := outcome(t, s, draw, seed, dev.context.Saturates)
					require.Equal(t, wantErr, err, "seed %d", seed)
					if err == nil {
						require.Equal(t, want, got, "seed %d", seed)
					}
				}
			})
		}
	}
}
