package device

import (
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNeedsOfEachKernel(t *testing.T) {
	var needs []Feature
	for _, k := range tightKernels() {
		needs = append(needs, Needs(k))
	}
	assert.Equal(t, []Feature{
		0, 0, 0, 0, 0, 0,
		FeatureCast,
		FeatureEncoding | FeatureMixed,
		FeatureWeightsGrad | FeatureEncoding | FeatureWindow | FeatureTables,
		FeatureStep,
		FeatureGroup | FeatureUint64,
		FeatureGroup | FeatureUint64,
	}, needs)
	assert.Equal(t, "casts, windows, unknown work", (FeatureCast | FeatureWindow | featureUnknown).String())
}

// A value that a later release adds must not pass for one that a device knows.
func TestUnknownValuesAreNeverTaken(t *testing.T) {
	const later = Complex128 + 1
	dtypes[later] = traits{name: "later", size: 1}
	defer func() { dtypes[later] = traits{} }()
	refused := func(k Kernel) bool { return k.Validate() != nil || Needs(k)&featureUnknown != 0 }
	for i := range tightKernels() {
		for _, spoil := range []func(reflect.Value) bool{set(later), set(Mean + 1), set(BagMax + 1), set(RowAdagrad + 1), set(Uint4Codes + 1)} {
			if k := tightKernels()[i]; spoil(reflect.ValueOf(k).Elem()) {
				assert.True(t, refused(k), "%+v", k)
			}
		}
	}
	assert.False(t, Add.Takes(later))
}

// set returns a function that gives every T in a kernel the value, and reports whether there was one.
func set[T any](value T) func(reflect.Value) bool {
	return func(k reflect.Value) (found bool) {
		visit(k, func(p *T) { *p, found = value, true })
		return found
	}
}

func TestWidthAndRowBytesAreInverses(t *testing.T) {
	for f, bytes := range map[Format]int{Plain: 512, Q8_0: 544, Q4_K: 288, Q6_K: 420, Rowwise8: 520, Rowwise4: 260, Uint4Codes: 256} {
		width, err := f.Width(bytes)
		require.NoError(t, err)
		assert.Equal(t, 512, width, f)
		back, err := f.RowBytes(width)
		require.NoError(t, err)
		assert.Equal(t, bytes, back, f)
	}
	for want, call := range map[string]func() (int, error){
		"35 bytes is not whole blocks of q8_0, which hold 32 values in 34 bytes": func() (int, error) { return Q8_0.Width(35) },
		"7 bytes is too short for rowwise8":                                      func() (int, error) { return Rowwise8.Width(7) },
		"-1 bytes is too short":                                                  func() (int, error) { return E4M3.Width(-1) },
		"of uint4 has more than":                                                 func() (int, error) { return Uint4Codes.Width(math.MaxInt) },
		"of rowwise8 has more than":                                              func() (int, error) { return Rowwise8.RowBytes(math.MaxInt) },
		"33 values is not whole blocks":                                          func() (int, error) { return Q4_0.RowBytes(33) },
		"Format(99) is not a format":                                             func() (int, error) { return Format(99).Width(1) },
	} {
		_, err := call()
		assert.ErrorContains(t, err, want)
	}
}
