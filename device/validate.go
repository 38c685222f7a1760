package device

import "errors"

var errNilKernel = errors.New("device: nil kernel")

// Validate implements [Kernel].
func (k *Copy) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	v.walk(k.Axes)
	v.operand("Dst", &k.Dst, v.dst)
	if k.Src.Buffer != nil {
		v.operand("Src", &k.Src, v.src)
		v.require(k.Src.DType == k.Dst.DType, "Src and Dst differ in dtype")
	}
	return v.result("Copy")
}

// Validate implements [Kernel].
func (k *Cast) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	v.walk(k.Axes)
	v.operand("Dst", &k.Dst, v.dst)
	v.operand("Src", &k.Src, v.src)
	v.require(k.Src.DType.isReal() && k.Dst.DType.isReal(), "a dtype is not bool, an integer or a real float")
	v.require(k.Src.DType != k.Dst.DType, "Src and Dst have one dtype")
	return v.result("Cast")
}

// Validate implements [Kernel].
func (k *Sum) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	v.walk(k.Kept)
	v.operand("Dst", &k.Dst, v.dst)
	v.walk(k.Terms)
	v.operand("Src", &k.Src, v.src)
	v.require(Add.Takes(k.Src.DType), "the dtype has no sum")
	v.require(meet(k.Src.DType, k.Dst.DType), "Src and Dst differ in dtype")
	return v.result("Sum")
}

// Validate implements [Kernel].
func (k *Gather) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	table := v.index(&k.Index, 0)
	batches := v.src
	v.prepared(&k.Index, k.Dst.Buffer == nil)
	if k.Dst.Buffer == nil {
		v.require(k.Src.Buffer == nil && len(k.Slice) == 0, "Dst is absent, but Src or Slice is not")
		return v.result("Gather")
	}
	v.slice(k.Slice)
	v.operand("Dst", &k.Dst, v.dst)
	if k.Encoding.Format != Plain {
		v.require(len(k.Slice) == 1 && len(k.Index.Coords) == 1 && batches == 0, "an encoded Src is not read by whole rows")
	}
	v.table(&k.Src, v.src+table, &k.Encoding, k.Index.Coords, k.Slice)
	v.require(meet(k.Encoding.decoded(&k.Src), k.Dst.DType), "Src and Dst differ in dtype")
	return v.result("Gather")
}

// Validate implements [Kernel].
func (k *Scatter) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	table := v.index(&k.Index, k.Src.DType)
	v.prepared(&k.Index, v.dst == 0)
	v.slice(k.Slice)
	v.operand("Dst", &k.Dst, v.dst+table)
	v.operand("Src", &k.Src, v.src)
	v.require(meet(k.Src.DType, k.Dst.DType), "Src and Dst differ in dtype")
	v.require(k.Combiner.Takes(k.Dst.DType), "the combiner does not take the dtype")
	v.require(k.Combiner == Add || k.Index.Weights.Buffer == nil, "only Add takes weights")
	v.require(!k.ExcludeSelf || k.Combiner != Assign && !k.Clear, "ExcludeSelf with Assign or Clear")
	v.require(k.Combiner != Mean || !k.Clear, "Mean with Clear")
	return v.result("Scatter")
}

// Validate implements [Kernel].
func (k *Bag) Validate() error {
	if k == nil {
		return errNilKernel
	}
	v := validator{emptyOK: k.Dst.Buffer == nil}
	v.readBags(&k.Bags, &k.Src, &k.Encoding, "Dst", &k.Dst)
	return v.result("Bag")
}

// Validate implements [Kernel].
func (k *BagWeightsGrad) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	v.require(k.Grad.Buffer != nil, "Grad is absent")
	v.readBags(&k.Bags, &k.Src, &k.Encoding, "Grad", &k.Grad)
	v.operand("Dst", &k.Dst, v.weights)
	v.require(meet(k.Dst.DType, k.Grad.DType) && meet(k.Dst.DType, k.Encoding.decoded(&k.Src)), "Dst differs in dtype")
	v.require(k.Bags.Mode != BagMax && k.Bags.Index.Weights.Buffer == nil, "BagMax, or weights")
	return v.result("BagWeightsGrad")
}

// Validate implements [Kernel].
func (k *BagGrad) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	v.writeBags(&k.Bags, &k.Dst, &k.Src)
	if k.Bags.Mode == BagMax && v.fault == "" {
		v.matrix("Table", &Matrix{k.Table, k.TableRow, k.TableColumn}, k.Bags.Index.Coords[0].Bound, k.Bags.Columns.Len)
		v.require(meet(k.Table.DType, k.Dst.DType) && meet(k.Table.DType, k.Src.DType), "Table and Dst differ in dtype")
	}
	return v.result("BagGrad")
}

// Validate implements [Kernel].
func (k *Step) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	v.writeBags(&k.Bags, &k.Dst, &k.Src)
	v.require(k.Bags.Mode != BagMax, "BagMax")
	v.require(SGD <= k.Rule && k.Rule <= RowAdagrad, "no such rule")
	v.require(k.Rule != SGD || k.State.Buffer == nil, "SGD has no State")
	v.require(k.Rule == Adagrad || k.State.Column == 0, "only Adagrad has a State for each column")
	if k.Rule != SGD && v.fault == "" {
		v.matrix("State", &k.State, k.Bags.Index.Coords[0].Bound, k.Bags.Columns.Len)
		v.require(k.State.DType == k.Dst.DType.Wide(), "State does not have the table's wide dtype")
	}
	return v.result("Step")
}

// Validate implements [Kernel].
func (k *Group) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	entries, bound := v.keys(&k.Index)
	v.positions("Order", &k.Order, entries-1, k.Order.DType, entries)
	v.positions("Place", &k.Place, entries-1, k.Order.DType, entries)
	v.positions("Offsets", &k.Offsets, bound, k.Order.DType, entries)
	return v.result("Group")
}

// Validate implements [Kernel].
func (k *Unique) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	entries, bound := v.keys(&k.Index)
	v.positions("Values", &k.Values, min(entries, bound)-1, k.Values.DType, bound)
	v.positions("Inverse", &k.Inverse, entries-1, k.Values.DType, entries)
	v.positions("Count", &k.Count, 0, k.Values.DType, entries)
	return v.result("Unique")
}

// Validate implements [Kernel].
func (k *Prepare) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	v.keys(&k.Index)
	v.span("Dst", &k.Dst)
	return v.result("Prepare")
}

// meet reports whether a and b are equal, or one is the other's wide form.
func meet(a, b DType) bool { return a == b || a == b.Wide() || b == a.Wide() }
