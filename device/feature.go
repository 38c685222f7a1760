package device

import (
	"math/bits"
	"strings"
)

// A Taker is a device that runs more than the work that every device is handed.
// No other device ever sees a kernel for which [Needs] is not 0, so none can
// misread a field, a dtype or a combiner that is newer than itself.
//
// A wrapper that embeds a Device is no Taker unless it has this method itself.
type Taker interface {
	Device

	// Takes reports whether the device knows all that k asks for. It must be cheap.
	// The usual answer, which also refuses what later releases add, is
	//
	//	device.Needs(k)&^supported == 0
	Takes(k Kernel) bool
}

// A Feature is a set of abilities that a device need not have.
type Feature uint64

// The features. A kernel's own feature covers the dtypes that it lists.
const (
	FeatureCast        Feature = 1 << iota // the kernel Cast
	FeatureGroup                           // the kernels Group and Unique
	FeaturePrepare                         // the kernel Prepare, and Index.Prepared
	FeatureWeightsGrad                     // the kernel BagWeightsGrad
	FeatureStep                            // the kernel Step
	FeatureMean                            // the combiner Mean, and BagMean with weights
	FeatureMixed                           // Float32 beside a half, where a kernel says so
	FeatureUint64                          // an index or boundaries of Uint64
	FeatureWindow                          // Bags.Window
	FeatureTables                          // Bags.FirstRows
	FeatureEncoding                        // an Encoding, in every format from Q8_0 to Uint4Codes

	// featureUnknown is needed by work that no feature covers, so no device takes it.
	featureUnknown Feature = 1 << 63
)

var featureNames = [...]string{
	"casts", "sorting", "prepared indices", "the gradient of weights", "training steps", "means",
	"float32 beside a half", "uint64 indices", "windows", "tables", "quantised rows",
}

// String lists the features in words, for errors.
func (f Feature) String() string {
	var names []string
	for ; f != 0; f &= f - 1 {
		if i := bits.TrailingZeros64(uint64(f)); i < len(featureNames) {
			names = append(names, featureNames[i])
		} else {
			names = append(names, "unknown work")
			break
		}
	}
	return strings.Join(names, ", ")
}

// Needs returns the features that k, which is not nil, asks of a device.
func Needs(k Kernel) Feature {
	switch k := k.(type) {
	case *Copy:
		return dtypeNeeds(&k.Dst, &k.Src)
	case *Cast:
		return FeatureCast | dtypeNeeds(&k.Dst, &k.Src)
	case *Sum:
		return dtypeNeeds(&k.Dst, &k.Src)
	case *Gather:
		return k.Index.needs() | readNeeds(&k.Dst, &k.Src, &k.Encoding)
	case *Scatter:
		return k.Index.needs() | writeNeeds(&k.Dst, &k.Src) |
			FeatureMean.when(k.Combiner == Mean) | featureUnknown.when(k.Combiner > Mean)
	case *Bag:
		return k.Bags.needs() | readNeeds(&k.Dst, &k.Src, &k.Encoding)
	case *BagGrad:
		return k.Bags.needs() | writeNeeds(&k.Dst, &k.Src) |
			FeatureMixed.when(k.Bags.Mode == BagMax && k.Table.DType != k.Dst.DType)
	case *BagWeightsGrad:
		return FeatureWeightsGrad | k.Bags.needs() | k.Encoding.needs() | dtypeNeeds(&k.Dst, &k.Src) | dtypeNeeds(&k.Dst, &k.Grad)
	case *Step:
		return FeatureStep | k.Bags.needs() | dtypeNeeds(&k.Dst, &k.Src) | featureUnknown.when(k.Rule > RowAdagrad)
	case *Group:
		return FeatureGroup | k.Index.needs()
	case *Unique:
		return FeatureGroup | k.Index.needs()
	case *Prepare:
		return FeaturePrepare | k.Index.needs()
	}
	return featureUnknown
}

func (f Feature) when(needed bool) Feature {
	if needed {
		return f
	}
	return 0
}

func dtypeNeeds(dst, src *Operand) Feature {
	return featureUnknown.when(max(dst.DType, src.DType) > Complex128)
}

// readNeeds is for a kernel that may widen its table on every device, but not narrow it.
func readNeeds(dst, src *Operand, e *Encoding) Feature {
	data := e.decoded(src)
	return dtypeNeeds(dst, src) | e.needs() | FeatureMixed.when(dst.DType != data && dst.DType != data.Wide())
}

func writeNeeds(dst, src *Operand) Feature {
	return dtypeNeeds(dst, src) | FeatureMixed.when(dst.DType != src.DType)
}

func (x *Index) needs() Feature {
	return FeatureUint64.when(x.Values.DType == Uint64) | FeaturePrepare.when(x.Prepared.Buffer != nil)
}

func (b *Bags) needs() Feature {
	return b.Index.needs() |
		FeatureUint64.when(b.Offsets.DType == Uint64 || b.FirstRows.DType == Uint64) |
		FeatureMean.when(b.Mode == BagMean && b.Index.Weights.Buffer != nil) |
		FeatureWindow.when(b.Window) |
		FeatureTables.when(b.FirstRows.Buffer != nil) |
		featureUnknown.when(b.Mode > BagMax)
}

func (e *Encoding) needs() Feature {
	return FeatureEncoding.when(e.Format != Plain) | featureUnknown.when(e.Format > Uint4Codes)
}
