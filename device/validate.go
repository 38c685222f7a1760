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
	v.require(widens(&k.Src, &k.Dst) || widens(&k.Dst, &k.Src), "Src and Dst differ in dtype")
	return v.result("Sum")
}

// Validate implements [Kernel].
func (k *Gather) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	table := v.index(&k.Index, 0)
	if k.Dst.Buffer == nil {
		v.require(k.Src.Buffer == nil && len(k.Slice) == 0, "Dst is absent, but Src or Slice is not")
		return v.result("Gather")
	}
	v.slice(k.Slice)
	v.operand("Dst", &k.Dst, v.dst)
	v.operand("Src", &k.Src, v.src+table)
	v.require(widens(&k.Src, &k.Dst), "Src and Dst differ in dtype")
	return v.result("Gather")
}

// Validate implements [Kernel].
func (k *Scatter) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	table := v.index(&k.Index, k.Src.DType)
	v.slice(k.Slice)
	v.operand("Dst", &k.Dst, v.dst+table)
	v.operand("Src", &k.Src, v.src)
	v.require(k.Src.DType == k.Dst.DType, "Src and Dst differ in dtype")
	v.require(k.Combiner.Takes(k.Dst.DType), "the combiner does not take the dtype")
	v.require(k.Combiner == Add || k.Index.Weights.Buffer == nil, "only Add takes weights")
	v.require(!k.ExcludeSelf || k.Combiner != Assign && !k.Clear, "ExcludeSelf with Assign or Clear")
	return v.result("Scatter")
}

// Validate implements [Kernel].
func (k *Bag) Validate() error {
	if k == nil {
		return errNilKernel
	}
	v := validator{emptyOK: k.Dst.Buffer == nil}
	table := v.bags(&k.Bags, k.Src.DType)
	if k.Dst.Buffer == nil {
		v.require(k.Src.Buffer == nil, "Dst is absent, but Src is not")
		return v.result("Bag")
	}
	v.operand("Dst", &k.Dst, v.dst)
	v.operand("Src", &k.Src, v.src+table)
	v.require(k.Src.DType.IsFloat(), "the dtype is not a real float")
	v.require(widens(&k.Src, &k.Dst), "Src and Dst differ in dtype")
	return v.result("Bag")
}

// Validate implements [Kernel].
func (k *BagGrad) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	table := v.bags(&k.Bags, k.Src.DType)
	v.operand("Dst", &k.Dst, v.dst+table)
	v.operand("Src", &k.Src, v.src)
	v.require(k.Src.DType.IsFloat(), "the dtype is not a real float")
	v.require(k.Src.DType == k.Dst.DType, "Src and Dst differ in dtype")
	if k.Bags.Mode == BagMax && v.fault == "" {
		v.operand("Table", &k.Table, v.loop(k.Bags.Index.Coords[0].Bound, k.TableRow)+v.loop(k.Bags.Columns.Len, k.TableColumn))
		v.require(k.Table.DType == k.Dst.DType, "Table and Dst differ in dtype")
	}
	return v.result("BagGrad")
}

// widens reports whether to has the dtype of from, or its wide form.
func widens(from, to *Operand) bool {
	return to.DType == from.DType || to.DType == from.DType.Wide()
}
