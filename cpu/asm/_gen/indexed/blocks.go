package main

import (
	"log"
	"slices"

	"github.com/sheaf/sheaf/cpu/internal/ggml"
)

// A blockDecoding compiles the description of one of ggml's formats. It unpacks 32 codes
// at a time as the bytes of a vector, and widens them only to scale them.
type blockDecoding struct {
	decoding
	*ggml.Block
}

// The vectors of a blockDecoding. The groups' scales take up to two, and so do their biases.
const (
	unpacked vec = iota
	piece
	spareConstant
	scale
	bias
	groupScales
	groupBiases = groupScales + 2
)

func decodeBlocks(target machine, b *ggml.Block) {
	free := []vec{9, 10, 11, 12}
	if b.Scales.Fields == nil {
		free = append(free, groupScales, groupScales+1, groupBiases, groupBiases+1)
	}
	decodeRows(target, b.Format, free, func(d decoding) {
		m := blockDecoding{d, b}
		m.label("block")
		m.loadFactors(b.ScaleAt, &b.Scales, scale, groupScales)
		if b.HasBias {
			m.loadFactors(b.BiasAt, &b.Biases, bias, groupBiases)
		}
		for first := 0; first < b.Len; first += vectorBytes {
			m.values(first)
		}
		m.advance(b.Len, b.Bytes())
		m.branch(m.dst, lt, m.rowEnd, "block")
		m.prefetch(sum(m.s, m.ahead).plus(-1))
	})
}

// loadFactors puts the block's float16 at the given offset in whole, and its products
// with the groups' integers, if there are any, in the vectors from groups on.
func (m blockDecoding) loadFactors(offset int, list *ggml.Integers, whole, groups vec) {
	m.broadcast(f16, at(m.s).plus(offset), whole)
	if list.Fields == nil {
		return
	}
	// These constants are used once in a block, so the spare vectors are left for the codes'.
	m.free, m.constants = nil, new([]constant)
	n := m.Len / m.Group
	m.unpack(list, 0, n)
	for part := range n / 8 {
		v := groups + vec(part)
		m.widenBytes(unpacked, part, v)
		m.convert(i32, f32, v, v)
		m.apply(multiply, f32, vectorBytes, whole, v, v)
		m.open(v)
	}
}

// values decodes the 32 values from first on.
func (m blockDecoding) values(first int) {
	start := m.Codes.Fields[0](first)
	wholeBytes := start.Len == 8 && m.Codes.Zero == 0
	if !wholeBytes {
		m.unpack(&m.Codes, first, vectorBytes)
	}
	for part := range vectorBytes / 8 {
		i, addBias := first+8*part, add
		if m.Biases.Fields != nil {
			addBias = subtract
		}
		if g := i / m.Group; i%m.Group == 0 && m.Scales.Fields != nil {
			m.broadcastLane(groupScales+vec(g/8), g%8, scale)
			if m.HasBias {
				m.broadcastLane(groupBiases+vec(g/8), g%8, bias)
			}
		}
		if wholeBytes {
			m.loadInts(i8, at(m.s).plus(start.At+8*part), piece)
		} else {
			m.widenBytes(unpacked, part, piece)
		}
		m.convert(i32, f32, piece, piece)
		m.apply(multiply, f32, vectorBytes, scale, piece, piece)
		if m.HasBias {
			m.apply(addBias, f32, vectorBytes, piece, bias, piece)
		}
		m.storeVector(vectorBytes, piece, at(m.dst).plus(i*f32.size()))
	}
}

// unpack puts n of a list's integers, from first on, in the bytes of unpacked, and opens it.
func (m blockDecoding) unpack(list *ggml.Integers, first, n int) {
	position, dst := 0, unpacked
	for _, field := range list.Fields {
		bits := make([]ggml.Bits, n)
		var shifts []int
		for i := range bits {
			if bits[i] = field(first + i); !slices.Contains(shifts, bits[i].Shift) {
				shifts = append(shifts, bits[i].Shift)
			}
		}
		if bits[0].Len == 1 && len(shifts) > 1 {
			shifts = []int{anyShift}
		}
		for _, shift := range shifts {
			m.extract(bits, shift, position, dst)
			if dst != unpacked {
				m.apply(or, i64, vectorBytes, unpacked, dst, unpacked)
			}
			dst = piece
		}
		position += bits[0].Len
	}
	if list.Zero != 0 {
		m.apply(subtract, i8, vectorBytes, unpacked, m.held(repeated(1, uint64(list.Zero)), spareConstant), unpacked)
	}
	if list.Levels != nil {
		var levels constant
		for i := range levels {
			levels[i] = byte(list.Levels[i%halfBytes])
		}
		m.apply(lookUp, i8, vectorBytes, m.held(levels, spareConstant), unpacked, unpacked)
	}
	m.open(unpacked)
}

// anyShift stands for all the shifts of single bits, which are tested and not shifted.
const anyShift = -1

// extract moves the bits that have the given shift to a position in the bytes of dst.
// It clears all other bits.
func (m blockDecoding) extract(bits []ggml.Bits, shift, position int, dst vec) {
	var mask, tested constant
	for i, b := range bits {
		tested[i] = 1 << b.Shift
		if b.Shift == shift || shift == anyShift {
			mask[i] = (1<<b.Len - 1) << position
		}
	}
	m.loadHolders(bits, &mask, dst)
	switch {
	case shift == anyShift:
		bit := m.held(tested, spareConstant)
		m.apply(and, i64, vectorBytes, dst, bit, dst)
		m.apply(equal, i8, vectorBytes, dst, bit, dst)
	case shift != position:
		m.shift(position-shift, dst, dst)
	}
	m.apply(and, i64, vectorBytes, dst, m.held(mask, spareConstant), dst)
}

// loadHolders loads into each byte of dst that mask selects the block's byte that holds its bits.
func (m blockDecoding) loadHolders(bits []ggml.Bits, mask *constant, dst vec) {
	start, inOrder := m.Bytes()-halfBytes, len(bits) == vectorBytes
	for i, b := range bits {
		inOrder = inOrder && b.At == bits[0].At+i
		if mask[i] != 0 {
			start = min(start, b.At)
		}
	}
	if inOrder {
		m.loadVector(vectorBytes, at(m.s).plus(bits[0].At), dst)
		return
	}
	var picks constant
	inOrder = true
	for i, b := range bits {
		if mask[i] == 0 {
			continue
		}
		if b.At-start >= halfBytes {
			log.Fatalf("%v: the bits of a field lie more than %d bytes apart", m.Format, halfBytes)
		}
		picks[i], inOrder = byte(b.At-start), inOrder && b.At-start == i%halfBytes
	}
	m.loadTwice(at(m.s).plus(start), dst)
	if !inOrder {
		m.apply(lookUp, i8, vectorBytes, dst, m.held(picks, spareConstant), dst)
	}
}
