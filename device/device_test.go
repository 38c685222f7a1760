package device

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestErrorsNameTheValueAndTheLimit(t *testing.T) {
	for want, err := range map[string]error{
		"Gather: index 3 at position 1 is out of range [0, 3)": &IndexError{Op: "Gather", Position: 1, Value: 3, Bound: 3},
		"Gather: index -1 at position 0 is out of range [0, 3); if it marks padding, use the Skip option, and if it counts from the end, FromEnd": &IndexError{Op: "Gather", Value: -1, Bound: 3},
		"Gather: index -4 at position 0 is out of range [-3, 3)":                                                                                  &IndexError{Op: "Gather", Value: -4, Bound: 3, FromEnd: true},
	} {
		assert.EqualError(t, err, want)
	}
	for want, err := range map[string]*OffsetError{
		"offsets[0] is 1, but the first offset must be 0":         {Position: 0, Value: 1, Bags: 2, Entries: 3},
		"offsets[1] is 9, but no offset may exceed":               {Position: 1, Value: 9, Bags: 2, Entries: 3},
		"offsets[1] is 2, but the last offset is the closing":     {Position: 1, Value: 2, Bags: 1, Entries: 3},
		"offsets[2] is 1, but no offset may be less than the one": {Position: 2, Value: 1, Bags: 3, Entries: 3},
		"offsets[0] is -1, but no offset may be negative":         {Value: -1, Bags: 2, Entries: 3, Window: true},
		"offsets[2] is 4, but no offset may exceed":               {Position: 2, Value: 4, Bags: 2, Entries: 3, Window: true},
		"firstRows[0] is 1, but the first boundary must be 0":     {Value: 1, Bags: 2, Entries: 3, Tables: true},
		"last table and must be the number of rows, 3":            {Position: 2, Value: 2, Bags: 2, Entries: 3, Tables: true},
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestInvalidEnumsPrintAndTakeNothing(t *testing.T) {
	assert.Equal(t, "DType(200)", DType(200).String())
	assert.Zero(t, DType(0).Size())
	assert.Equal(t, "Combiner(0)", Combiner(0).String())
	assert.False(t, Combiner(9).Takes(Float32))
	assert.False(t, Assign.Takes(0))
	assert.Equal(t, "BagMode(4)", BagMode(4).String())
}

func TestIdentities(t *testing.T) {
	for dtype, want := range map[DType][4]uint64{ // of Add, Mul, Min and Max
		Int8:      {0, 1, 0x7f, 0x80},
		Uint16:    {0, 1, 0xffff, 0},
		Uint64:    {0, 1, math.MaxUint64, 0},
		Float16:   {0x8000, 0x3c00, 0x7c00, 0xfc00},
		BFloat16:  {0x8000, 0x3f80, 0x7f80, 0xff80},
		Float32:   {0x8000 << 16, 0x3f80 << 16, 0x7f80 << 16, 0xff80 << 16},
		Float64:   {0x8000 << 48, 0x3ff0 << 48, 0x7ff0 << 48, 0xfff0 << 48},
		Complex64: {0x8000 << 16},
	} {
		assert.Equal(t, want, [4]uint64{Add.Identity(dtype), Mul.Identity(dtype), Min.Identity(dtype), Max.Identity(dtype)}, dtype)
	}
	assert.Equal(t, Add.Identity(Float32), Mean.Identity(Float32))
}

type absentDriver struct{}

func (absentDriver) Names() []string                  { return []string{"absent"} }
func (absentDriver) Open(name string) (Device, error) { return nil, errors.New("opened " + name) }

func TestRegistry(t *testing.T) {
	t.Cleanup(func() { delete(drivers, "absent") })
	require.NoError(t, Register("absent", absentDriver{}))
	assert.ErrorContains(t, Register("absent", absentDriver{}), "already registered")
	assert.Error(t, Register("a:b", absentDriver{}))
	assert.Error(t, Register("other", nil))
	assert.Equal(t, []string{"absent"}, Names())

	_, err := Open("absent:1")
	assert.EqualError(t, err, "opened absent:1")
	_, err = Open("tpu")
	assert.ErrorIs(t, err, ErrUnavailable)
	assert.ErrorContains(t, err, `["absent"]`)
}

func TestValidateCopy(t *testing.T) {
	data := make([]byte, 16)
	whole, tail := Host(data), Host(data[8:])
	assert.NoError(t, ValidateCopy(Span{whole, 0, 8}, Span{tail, 0, 8}))
	assert.NoError(t, ValidateCopy(Span{whole, 16, 0}, Span{whole, 16, 0}))
	for want, spans := range map[string][2]Span{
		"nil buffer":     {{whole, 0, 1}, {nil, 0, 1}},
		"1 bytes into 2": {{whole, 0, 2}, {tail, 0, 1}},
		"buffer of 8":    {{whole, 0, 2}, {tail, 7, 2}},
		"offset -1":      {{whole, -1, 2}, {tail, 0, 2}},
		"buffer of 16":   {{whole, 1, math.MaxInt}, {tail, 0, 2}},
		"overlapping":    {{whole, 1, 8}, {tail, 0, 8}},
	} {
		assert.ErrorContains(t, ValidateCopy(spans[0], spans[1]), want)
	}
}
