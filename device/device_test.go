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
		"Gather: index 3 at position 1 is out of range [0, 3)":                                             &IndexError{Op: "Gather", Position: 1, Value: 3, Bound: 3},
		"Gather: index -1 at position 0 is out of range [0, 3); a negative index needs the FromEnd option": &IndexError{Op: "Gather", Value: -1, Bound: 3},
		"Gather: index -4 at position 0 is out of range [-3, 3)":                                           &IndexError{Op: "Gather", Value: -4, Bound: 3, FromEnd: true},
	} {
		assert.EqualError(t, err, want)
	}
	for want, err := range map[string]*OffsetError{
		"offsets[0] is 1, but the first offset must be 0":         {Position: 0, Value: 1, Bags: 2, Entries: 3},
		"offsets[1] is 9, but no offset may exceed":               {Position: 1, Value: 9, Bags: 2, Entries: 3},
		"offsets[1] is 2, but the last offset is the closing":     {Position: 1, Value: 2, Bags: 1, Entries: 3},
		"offsets[2] is 1, but no offset may be less than the one": {Position: 2, Value: 1, Bags: 3, Entries: 3},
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
