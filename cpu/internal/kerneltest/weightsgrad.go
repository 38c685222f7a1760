package kerneltest

import "github.com/sheaf/sheaf/device"

// PerEntry draws an output with an element for each entry of x, at its Weight strides.
func (d *Rand) PerEntry(dtype device.DType, x *device.Index) device.Operand {
	return d.Operand(dtype, false, dims(x.Entries, weightOf)...)
}

func naiveWeightsGrad(k *device.BagWeightsGrad) error {
	b := new(k.Bags)
	table := decodeAll(k.Src, &k.Encoding, &b.Index, &b.Columns)
	bags, err := membersOf(b)
	if err != nil {
		return err
	}
	each(b.Index.Entries, device.Axis{}, func(at device.Axis) { Put(k.Dst, at.Weight, Value{}) })
	products := make([]float64, b.Columns.Len)
	for bag, members := range bags {
		for _, e := range members {
			for c := range products {
				products[c] = rounded(table.DType, Get(table, e.place+c*b.Columns.Src).Re*Get(k.Grad, rowOf(b, bag, DstOf)+c*b.Columns.Dst).Re)
			}
			sum := sumInPairs(table.DType, products)
			if b.Mode == device.BagMean {
				sum = rounded(table.DType, sum/float64(len(members)))
			}
			Put(k.Dst, e.at.Weight, Value{Re: sum})
		}
	}
	return nil
}
