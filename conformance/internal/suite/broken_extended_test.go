package suite

import (
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// unstableSort swaps the first two entries that have one value, and keeps the results consistent.
func unstableSort(k *device.Group, correct launcher) error {
	err := correct(k)
	for v := range k.Index.Coords[0].Bound {
		if first := int(*at[int64](k.Offsets, v)); int(*at[int64](k.Offsets, v+1)) > first+1 {
			a, b := at[int64](k.Order, first), at[int64](k.Order, first+1)
			*a, *b = *b, *a
			*at[int64](k.Place, int(*a)), *at[int64](k.Place, int(*b)) = int64(first), int64(first+1)
			break
		}
	}
	return err
}

func scratch(dtype device.DType, elements int) device.Operand {
	return device.Operand{Buffer: device.Host(make([]byte, elements*dtype.Size())), DType: dtype}
}

// castsThrough converts a vector by way of a third dtype.
func castsThrough(dtype device.DType) fault {
	return on(func(k *device.Cast, correct launcher) error {
		between := scratch(dtype, len(positions(k.Axes)))
		if err := correct(&device.Cast{Dst: between, Src: k.Src, Axes: k.Axes}); err != nil {
			return err
		}
		return correct(&device.Cast{Dst: k.Dst, Src: between, Axes: k.Axes})
	})
}

// stepsBeforeItFails trains on the bags before a bad index, in the state or in the table alone.
func stepsBeforeItFails(inState bool) fault {
	return on(func(k *device.Step, correct launcher) error {
		err := correct(k)
		if err != nil {
			spared := &k.State.Operand
			if inState {
				spared = &k.Dst
			}
			spared.Buffer = device.Host(slices.Clone(spared.Buffer.(device.HostBuffer).Bytes()))
			k.Bags.Rows.Len, k.Bags.Index.Entries[0].Len = 1, 1
			_ = correct(k)
		}
		return err
	})
}

// flushesScales takes a subnormal scale of Q8_0 for zero.
func flushesScales(k *device.Gather, correct launcher) error {
	table := slices.Clone(k.Src.Buffer.(device.HostBuffer).Bytes()[k.Src.Offset:])
	for block := 0; block+34 <= k.Index.Coords[0].Bound*k.Index.Coords[0].Stride; block += 34 {
		if table[block+1]&0x7c == 0 {
			table[block], table[block+1] = 0, table[block+1]&0x80
		}
	}
	k.Src.Buffer, k.Src.Offset = device.Host(table), 0
	return correct(k)
}

// fusesBias rounds code*scale + bias once, for one code.
func fusesBias(k *device.Gather, _ launcher) error {
	scale, bias := *at[float32](k.Encoding.Scale.Operand, 0), *at[float32](k.Encoding.Bias.Operand, 0)
	*at[float32](k.Dst, 0) = float32(math.FMA(float64(*at[byte](k.Src, 0)), float64(scale), float64(bias)))
	return nil
}

// dotsWith runs the gradient of weights, for whole bags of float32, through add.
func dotsWith(add func(terms []float32) float32) fault {
	return on(func(k *device.BagWeightsGrad, _ launcher) error {
		b := &k.Bags
		for i, entry := range positions(b.Index.Entries) {
			bag, row := i/b.Index.Entries[1].Len, int(indexValue(&b.Index, entry.Index))
			var products []float32
			for _, column := range positions([]device.Axis{b.Columns}) {
				products = append(products, *at[float32](k.Src, row*b.Index.Coords[0].Stride+column.Src)**at[float32](k.Grad, bag*b.Rows.Dst+column.Dst))
			}
			*at[float32](k.Dst, entry.Weight) = add(products)
		}
		return nil
	})
}

// trustsPrepare leaves out a scatter whose prepared index is bad, as if Prepare's error were enough.
var trustsPrepare = fault{queued: true, launch: on(func(k *device.Scatter, correct launcher) error {
	carries := k.Index.Prepared.Buffer != nil
	if err := correct(k); !carries {
		return err
	}
	return nil
}).launch}

var brokenExtensions = []brokenDevice{
	{"has an unstable sort", on(unstableSort), "group/int32/dense", "result 0 is wrong: 2 of 131 elements differ"},
	{"counts values in an array as long as the bound", on(func(k *device.Unique, correct launcher) error {
		if k.Index.Coords[0].Bound > 1<<28 {
			return device.ErrOutOfMemory
		}
		return correct(k)
	}), "unique/int64/vast-bound", "out of memory"},

	{"rounds a cast twice, through float32", castsThrough(device.Float32), "cast/float64/vector/to-float16", "the result is wrong"},
	{"rounds a cast twice, through float64", castsThrough(device.Float64), "cast/int64/vector/to-float32", "the result is wrong"},
	{"rounds an integer twice on its way to bfloat16", castsThrough(device.Float32), "cast/int32/vector/to-bfloat16", "the result is wrong"},
	{"wraps a float that an integer cannot hold", castsThrough(device.Int64), "cast/float32/vector/to-int16", "the result is wrong"},

	{"changes a step's state before it fails", stepsBeforeItFails(true), "gather_grad/float32/rows/adagrad/bad-bound", "the state was changed by a call that failed"},
	{"changes a step's table before it fails", stepsBeforeItFails(false), "gather_grad/float32/rows/adagrad/bad-bound", "the in-place target was changed by a call that failed"},
	{"rounds a float64 step's rate to float32", on(func(k *device.Step, correct launcher) error {
		k.Rate = float64(float32(k.Rate))
		return correct(k)
	}), "gather_grad/float64/rows/sgd", "the in-place target is wrong"},
	{"is inexact, and forgets epsilon", on(func(k *device.Step, correct launcher) error {
		k.Epsilon = 0
		return correct(k)
	}).declaredInexact(), "embedding_bag_grad/float32/ragged/sum/row-adagrad", "or from"},
	{"trains after a failure", fault{queued: true, runsOnAfterError: true}, "contract/error/later-step", "between a failure and its report"},

	{"leaves the old value out of a mean", on(func(k *device.Scatter, correct launcher) error {
		k.ExcludeSelf = true
		return correct(k)
	}), "scatter/float32/rows/mean", "the result is wrong"},
	{"sums a dot product from left to right", dotsWith(leftToRight), "embedding_bag_weights_grad/float32/level/sum/i32", "the result is wrong"},
	{"is inexact, and drops a product", dotsWith(func(terms []float32) float32 { return leftToRight(terms[1:]) }).declaredInexact(),
		"embedding_bag_weights_grad/float32/level/sum/i32", "or from"},

	{"checks entries outside a window", on(func(k *device.Bag, correct launcher) error {
		if err := checkIndex(k.Bags.Index, correct); err != nil {
			return err
		}
		return correct(k)
	}), "embedding_bag/float32/ragged/sum/window", "is out of range"},
	{"lets the last table end early", on(func(k *device.Bag, correct launcher) error {
		k.Bags.Index.Coords[0].Bound = int(indexValue(&device.Index{Values: k.Bags.FirstRows}, k.Bags.Tables.Len))
		return correct(k)
	}), "embedding_bag/float32/ragged/sum/tables/bad-table-short", "want OffsetError{Op:EmbeddingBag Position:3 Value:22 Bags:3 Entries:23 Window:false Tables:true}"},
	{"reads uint64 as int64", on(func(k *device.Gather, correct launcher) error {
		k.Index.Values.DType = device.Int64
		return correct(k)
	}), "gather/float32/rows/uint64-index/bad-negative", "Value:-1 "},
	{"trusts an index that Prepare refused", trustsPrepare, "scatter/float32/rows/add/in-place/prepared/bad-bound", "with an index that Prepare had refused, a bad call gave no error"},

	{"flushes subnormal scales", on(flushesScales), "gather/float32/even-groups/q8_0/subnormal", "the result is wrong"},
	{"fuses a scale and a bias", on(fusesBias), "gather/float32/known/scale-then-bias", "the result is wrong"},

	{"says that it takes everything", fault{takes: func(device.Kernel) bool { return true }}, "contract/takes/unknown", "the device says that it takes"},
	{"frees what it borrowed", fault{queued: true, freesBorrowed: true}, "contract/borrow/never-freed", "after Free of what was borrowed"},
	{"gives a wrapped stream a queue of its own", fault{queued: true, wrapsApart: true}, "contract/wrapped/order", "bytes differ"},
	{"closes a wrapped handle", fault{queued: true, closesHandle: true}, "contract/wrapped/close", "closed"},
}
