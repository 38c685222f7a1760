package workload

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// serveBags sums Index[0] bags of Index[1] rows of a quantised table.
func serveBags(c *instance, w *Spec, dtype device.DType) {
	q, err := randomQuantised(w)
	if err != nil {
		c.err = err
		return
	}
	b := evenBags(randomIndex[int64](w.Dist, w.X[:1], count(w.Index)), w.Index[1])
	table, index, offsets := c.input(q.table), c.input(integers(device.Int64, b.ids)), c.input(integers(device.Int64, b.offsets))
	sums := c.output("sums", dtype, []int{w.Index[0], w.X[1]}, func(want array) { b.sums(want, q) })
	format := q.format
	c.bytes = 8*len(b.ids) + distinct(b.ids, w.X[0])*q.table.width() + w.Index[0]*w.X[1]*dtype.Size()
	c.run = func() error {
		return errOf(ops.EmbeddingBag(c.stream, table, index, offsets, ops.BagSum, ops.Decode(format), ops.Into(sums)))
	}
}

// serveRows gathers Index[0] rows of a quantised table.
func serveRows(c *instance, w *Spec, dtype device.DType) {
	q, err := randomQuantised(w)
	if err != nil {
		c.err = err
		return
	}
	ids := randomIndex[int64](w.Dist, w.X[:1], w.Index[0])
	table, index := c.input(q.table), c.input(integers(device.Int64, ids))
	picked := c.output("rows", dtype, []int{len(ids), w.X[1]}, func(want array) { gatherRows(want, q, ids) })
	format := q.format
	c.bytes = len(ids) * (q.table.width() + w.X[1]*dtype.Size())
	c.run = func() error {
		return errOf(ops.Gather(c.stream, table, index, 0, ops.Decode(format), ops.Into(picked)))
	}
}

// A quantised table gives its rows decoded.
type quantised struct {
	table   array
	format  tensor.Format
	columns int
}

// randomQuantised returns a table of random codes, with X for its decoded shape.
// Its bytes are those of small float16 values, so every scale in it is finite and
// normal, be it a float16 or a float32.
func randomQuantised(w *Spec) (quantised, error) {
	format, err := tensor.ParseFormat(w.Format)
	if err != nil {
		return quantised{}, err
	}
	rowBytes, err := format.RowBytes(w.X[1])
	if err != nil {
		return quantised{}, err
	}
	data := randomData(device.Float16, w.X[0]*rowBytes/2, inputSeed, false)
	return quantised{array{device.Uint8, []int{w.X[0], rowBytes}, data}, format, w.X[1]}, nil
}

func (q quantised) width() int { return q.columns }

func (q quantised) load(dst []float32, i int64) {
	row, n := q.table.row(i), q.columns
	switch q.format {
	case tensor.Rowwise8:
		scale, bias := single(row[n:]), single(row[n+4:])
		for c := range dst {
			dst[c] = float32(float32(row[c])*scale) + bias
		}
	case tensor.Rowwise4:
		scale, bias := half(row[n/2:]), half(row[n/2+2:])
		for c := range dst {
			dst[c] = float32(row[c/2]>>(c%2*4)&15)*scale + bias
		}
	case tensor.Q8_0:
		for c := range dst {
			block := row[c/32*34:]
			dst[c] = half(block) * float32(int8(block[2+c%32]))
		}
	case tensor.Q4_K:
		for c := range dst {
			dst[c] = q4K(row[c/256*144:], c%256)
		}
	case tensor.Q6_K:
		for c := range dst {
			dst[c] = q6K(row[c/256*210:], c%256)
		}
	}
}

// q4K returns element i of a block. Its products are exact, so fusing them changes no bit.
func q4K(block []byte, i int) float32 {
	g := i / 32
	scale, least := block[4+g]&63, block[8+g]&63
	if g >= 4 {
		scale, least = block[8+g]&15|block[g]>>6<<4, block[8+g]>>4|block[4+g]>>6<<4
	}
	code := block[16+i/64*32+i%32] >> (g % 2 * 4) & 15
	return half(block)*float32(scale)*float32(code) - half(block[2:])*float32(least)
}

// q6K returns element i of a block.
func q6K(block []byte, i int) float32 {
	low := block[i/128*64+i%64] >> (i / 64 % 2 * 4) & 15
	high := block[128+i/128*32+i%32] >> (i / 32 % 4 * 2) & 3
	return half(block[208:]) * float32(int8(block[192+i/16])) * float32(int(high<<4|low)-32)
}

func half(b []byte) float32   { return float16.Frombits(binary.LittleEndian.Uint16(b)).Float32() }
func single(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }
