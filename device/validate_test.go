package device

import (
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func exactly(dtype DType, elements int) Operand {
	return Operand{Buffer: Host(make([]byte, elements*dtype.Size())), DType: dtype}
}

// tightKernels returns one kernel of each type whose operands fill their buffers.
func tightKernels() []Kernel {
	index := func(entries ...Axis) Index {
		return Index{Values: exactly(Int32, 6), Entries: entries, Coords: []Coord{{Bound: 5, Stride: 4}}}
	}
	columns := Axis{Len: 4, Dst: 1, Src: 1}
	weighted := index(Axis{Len: 6, Src: 4, Index: 1, Weight: 1})
	weighted.Weights = exactly(Float32, 6)
	keys := Index{Values: exactly(Uint64, 6), Entries: []Axis{{Len: 6, Index: 1}}, Coords: []Coord{{Bound: 5}}}
	decoded := Axis{Len: 8, Dst: 1} // a row of Uint4Codes has 4 bytes
	scaled := Encoding{Format: Uint4Codes, Groups: 2, Scale: Matrix{exactly(Float16, 10), 2, 1}, Bias: Matrix{exactly(Float32, 5), 1, 0}}
	return []Kernel{
		&Copy{Dst: exactly(Int16, 8), Src: exactly(Int16, 4), Axes: []Axis{{Len: 2, Dst: 4}, columns}},
		&Sum{Dst: exactly(Float32, 4), Src: exactly(Float16, 12), Kept: []Axis{columns}, Terms: []Axis{{Len: 3, Src: 4}}},
		&Gather{Dst: exactly(Float32, 24), Src: exactly(BFloat16, 20), Index: index(Axis{Len: 6, Dst: 4, Index: 1}), Slice: []Axis{columns}},
		&Scatter{Dst: exactly(Float16, 20), Src: exactly(Float16, 24), Index: weighted, Slice: []Axis{columns}, Combiner: Add},
		&Bag{Dst: exactly(Float64, 8), Src: exactly(Float64, 20), Bags: Bags{
			Index: index(Axis{Len: 6, Index: 1}), Offsets: exactly(Int64, 3),
			Rows: Axis{Len: 2, Dst: 4, Index: 1}, Columns: columns, Mode: BagMean,
		}},
		&BagGrad{Dst: exactly(Float32, 20), Src: exactly(Float32, 8), Table: exactly(Float32, 20), TableRow: 4, TableColumn: 1, Bags: Bags{
			Index: index(Axis{Len: 2, Index: 3}, Axis{Len: 3, Index: 1}),
			Rows:  Axis{Len: 2, Src: 4}, Columns: columns, Mode: BagMax,
		}},
		&Cast{Dst: exactly(Int8, 4), Src: exactly(Float64, 4), Axes: []Axis{columns}},
		&Gather{Dst: exactly(Float16, 48), Src: exactly(Uint8, 20), Encoding: scaled, Index: index(Axis{Len: 6, Dst: 8, Index: 1}), Slice: []Axis{decoded}},
		&BagWeightsGrad{Dst: exactly(Float32, 6), Src: exactly(Uint8, 20), Encoding: scaled, Grad: exactly(BFloat16, 48), Bags: Bags{
			Index: index(Axis{Len: 6, Index: 1, Weight: 1}), Offsets: exactly(Int32, 7), Window: true, FirstRows: exactly(Int64, 3),
			Rows: Axis{Len: 6, Dst: 16, Index: 1}, Tables: Axis{Len: 2, Dst: 8, Index: 1}, Columns: decoded, Mode: BagSum,
		}},
		&Step{Dst: exactly(Float16, 20), Src: exactly(Float32, 8), Rule: Adagrad, State: Matrix{exactly(Float32, 20), 4, 1}, Bags: Bags{
			Index: index(Axis{Len: 2, Index: 3}, Axis{Len: 3, Index: 1}),
			Rows:  Axis{Len: 2, Src: 4}, Columns: columns, Mode: BagMean,
		}},
		&Group{Index: keys, Order: exactly(Int32, 6), Place: exactly(Int32, 6), Offsets: exactly(Int32, 6)},
		&Unique{Index: keys, Values: exactly(Int32, 5), Inverse: exactly(Int32, 6), Count: exactly(Int32, 1)},
	}
}

// visit calls f on each T inside v.
func visit[T any](v reflect.Value, f func(*T)) {
	switch p, ok := v.Addr().Interface().(*T); {
	case ok:
		f(p)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			visit(v.Field(i), f)
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			visit(v.Index(i), f)
		}
	}
}

func TestValidateKnowsEachOperandToTheByte(t *testing.T) {
	for _, k := range tightKernels() {
		require.NoError(t, k.Validate())
		visit(reflect.ValueOf(k).Elem(), func(o *Operand) {
			if o.Buffer != nil {
				o.Offset++
				assert.ErrorContains(t, k.Validate(), "reaches outside", "%T", k)
				o.Offset--
			}
		})
	}
}

func TestValidateRefusesWildNumbers(t *testing.T) {
	for _, k := range tightKernels() {
		visit(reflect.ValueOf(k).Elem(), func(n *int) {
			good := *n
			if good == 0 {
				return // may be a field that this kernel does not use
			}
			for _, *n = range []int{-1, math.MinInt, math.MaxInt, math.MaxInt/2 + 2} {
				assert.Error(t, k.Validate(), "%T with %d for %d", k, *n, good)
			}
			*n = good
		})
	}
}

// A device that followed such a stride would read beyond the index.
func TestValidateRefusesSlicesThatMoveTheIndex(t *testing.T) {
	for _, axis := range []Axis{{Len: 4, Dst: 1, Src: 1, Index: 9}, {Len: 4, Dst: 1, Src: 1, Weight: 9}} {
		gather, scatter := tightKernels()[2].(*Gather), tightKernels()[3].(*Scatter)
		gather.Slice[0], scatter.Slice[0] = axis, axis
		assert.ErrorContains(t, gather.Validate(), "an axis of Slice")
		assert.ErrorContains(t, scatter.Validate(), "an axis of Slice")
	}
}

func TestValidateRefusesNilAndZeroKernels(t *testing.T) {
	for _, k := range tightKernels() {
		pointer := reflect.TypeOf(k)
		assert.Error(t, reflect.Zero(pointer).Interface().(Kernel).Validate())
		assert.Error(t, reflect.New(pointer.Elem()).Interface().(Kernel).Validate())
	}
}

func TestValidateRefusesOtherDTypes(t *testing.T) {
	for _, k := range tightKernels() {
		visit(reflect.ValueOf(k).Elem(), func(o *Operand) {
			if good := o.DType; o.Buffer != nil {
				o.DType = Bool
				if _, ok := k.(*Cast); ok {
					o.DType = Complex64
				}
				assert.Error(t, k.Validate(), "%T with %v for %v", k, o.DType, good)
				o.DType = good
			}
		})
	}
}

func TestValidateKnowsWherePreparedStateGoes(t *testing.T) {
	state := Span{Buffer: Host(make([]byte, 2*PreparedAlignment)), Offset: PreparedAlignment, Len: PreparedAlignment}
	prepare := &Prepare{Index: tightKernels()[10].(*Group).Index, Dst: state}
	require.NoError(t, prepare.Validate())
	prepare.Dst.Len++
	assert.ErrorContains(t, prepare.Validate(), "reaches outside")

	for _, k := range tightKernels() {
		visit(reflect.ValueOf(k).Elem(), func(x *Index) {
			x.Prepared = state
			switch k.(type) {
			case *Scatter, *BagGrad, *Step:
				assert.NoError(t, k.Validate(), "%T", k)
				assert.NotZero(t, Needs(k)&FeaturePrepare, "%T", k)
			default:
				assert.ErrorContains(t, k.Validate(), "no prepared index", "%T", k)
			}
		})
	}
}
