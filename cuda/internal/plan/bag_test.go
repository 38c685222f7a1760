package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/device"
)

func TestBagMethods(t *testing.T) {
	const width, strips, resident = 256, 16, 4 * 132
	fixed := func(count, members int64) bags { return bags{count: count, members: members} }
	ragged := func(count, entries int64) bags { return bags{count: count, offsets: boundaries{total: entries}} }
	for name, c := range map[string]struct {
		bags bags
		want bagMethod
	}{
		"documents":      {fixed(4, 8192), onlyLongBags},
		"one request":    {fixed(8, 64), onlyLongBags},
		"many documents": {fixed(512, 2048), noLongBags},
		"recommender":    {fixed(131072, 32), noLongBags},
		"a few words":    {ragged(3, 20), noLongBags},
		"sentences":      {ragged(1000, 60000), scannedBags},
		"graph":          {ragged(169343, 1166243), listedBags},
	} {
		got, _ := chooseBagMethod(&c.bags, leastLong(&c.bags, width, strips, resident), strips, resident)
		assert.Equal(t, c.want, got, name)
	}
}

// A table as its file has it must not fall to the kernel that decodes single elements.
func TestEveryFormatHasItsOwnDecoder(t *testing.T) {
	for format := device.Q8_0; format <= device.Uint4Codes; format++ {
		rowBytes, err := format.RowBytes(256)
		assert.NoError(t, err)
		r, p := newRecorder(t)
		p.Run(&device.Gather{
			Dst: operand(device.Float32), Src: operand(device.Uint8), Encoding: device.Encoding{Format: format}, Slice: []device.Axis{{Len: 256, Dst: 1}},
			Index: device.Index{Values: operand(device.Int64), Coords: []device.Coord{{Bound: 100, Stride: rowBytes}}},
		})
		assert.Equal(t, []string{"decode_vector_" + format.String()}, r.work)
	}
}
