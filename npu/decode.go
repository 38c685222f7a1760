//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"math"

	"github.com/x448/float16"

	"github.com/sheaf/sheaf/device"
)

// decode returns the values of so many encoded rows, as a vector of float32.
//
// The vendor has no operator for these formats. But each field of a block is a function
// of single bytes, so a gather from a table of that function's 256 values unpacks it.
func (j *job) decode(format device.Format, bytes array, rows int) array {
	// blocksOf cuts the bytes into blocks that hold so many values.
	blocksOf := func(values int) records {
		size, err := format.RowBytes(values)
		j.fail(err)
		return records{j, bytes.location, bytes.len() / size, size}
	}
	row := records{j, bytes.location, rows, bytes.len() / rows}
	switch format {
	case device.Q8_0:
		b := blocksOf(32)
		return j.scaled(b.bytes(2, 32, signedCode), b.half(0))
	case device.Q4_0:
		b := blocksOf(32)
		return j.scaled(b.bits(2, 16, 16, 4, linear(1, -8)), b.half(0))
	case device.Q4_1:
		b := blocksOf(32)
		return j.biased(j.scaled(b.bits(4, 16, 16, 4, plainCode), b.half(0)), b.half(2))
	case device.Q5_0:
		b := blocksOf(32)
		return j.scaled(j.add(b.bits(6, 16, 16, 4, plainCode), b.bits(2, 4, 1, 1, linear(16, -16))), b.half(0))
	case device.Q5_1:
		b := blocksOf(32)
		codes := j.add(b.bits(8, 16, 16, 4, plainCode), b.bits(4, 4, 1, 1, linear(16, 0)))
		return j.biased(j.scaled(codes, b.half(0)), b.half(2))
	case device.IQ4_NL:
		b := blocksOf(32)
		return j.scaled(b.bits(2, 16, 16, 4, nonlinearCode), b.half(0))

	// In these a block has a scale for each group of its values, and a scale for the scales.
	case device.Q2_K:
		b := blocksOf(256)
		scales := b.bytes(0, 16, func(c byte) float32 { return float32(c & 15) })
		minima := b.bytes(0, 16, func(c byte) float32 { return float32(c >> 4) })
		return b.lessMinima(j.scaled(b.bits(16, 64, 32, 2, plainCode), j.scaled(scales, b.half(80))), minima, 82)
	case device.Q3_K:
		b := blocksOf(256)
		codes := j.add(b.bits(32, 64, 32, 2, plainCode), b.bits(0, 32, 32, 1, linear(4, -4)))
		scales := j.add(b.bits(96, 8, 8, 4, plainCode), b.bits(104, 4, 4, 2, linear(16, -32)))
		return j.scaled(codes, j.scaled(scales, b.half(108)))
	case device.Q4_K:
		b := blocksOf(256)
		return b.withSixBitScales(b.bits(16, 128, 32, 4, plainCode))
	case device.Q5_K:
		b := blocksOf(256)
		return b.withSixBitScales(j.add(b.bits(48, 128, 32, 4, plainCode), b.bits(16, 32, 32, 1, linear(16, 0))))
	case device.Q6_K:
		b := blocksOf(256)
		codes := j.add(b.bits(0, 128, 64, 4, plainCode), b.bits(128, 64, 32, 2, linear(16, -32)))
		return j.scaled(codes, j.scaled(b.bytes(192, 16, signedCode), b.half(208)))
	case device.IQ4_XS:
		b := blocksOf(256)
		scales := j.add(b.bits(4, 4, 1, 4, plainCode), b.bits(2, 2, 1, 2, linear(16, -32)))
		return j.scaled(b.bits(8, 128, 16, 4, nonlinearCode), j.scaled(scales, b.half(0)))

	case device.Rowwise8:
		n := row.size - 8
		return j.biased(j.scaled(row.bytes(0, n, plainCode), row.float(n, device.Float32)), row.float(n+4, device.Float32))
	case device.Rowwise4:
		n := row.size - 4
		return j.biased(j.scaled(row.bits(0, n, 1, 4, plainCode), row.half(n)), row.half(n+2))
	case device.E4M3:
		return row.bytes(0, row.size, e4m3Code)
	case device.E5M2:
		return row.bytes(0, row.size, func(c byte) float32 { return float16.Frombits(uint16(c) << 8).Float32() })
	case device.Int8Codes:
		return row.bytes(0, row.size, signedCode)
	case device.Uint8Codes:
		return row.bytes(0, row.size, plainCode)
	case device.Uint4Codes:
		return row.bits(0, row.size, 1, 4, plainCode)
	default:
		j.unsupported("the format %v", format)
		return j.alloc(device.Float32, bytes.len())
	}
}

// A codebook gives the value of a code.
type codebook func(code byte) float32

func plainCode(c byte) float32  { return float32(c) }
func signedCode(c byte) float32 { return float32(int8(c)) }

func linear(step, first int) codebook {
	return func(c byte) float32 { return float32(first + step*int(c)) }
}

func nonlinearCode(c byte) float32 {
	return [...]float32{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}[c]
}

// e4m3Code puts the exponent and fraction in those of a float16, whose bias is 8 more.
func e4m3Code(c byte) float32 {
	if c&0x7f == 0x7f {
		return float32(math.NaN())
	}
	return float16.Frombits(uint16(c&0x80)<<8|uint16(c&0x7f)<<7).Float32() * (1 << 8)
}

// records are the blocks or the rows of a format, side by side. Their methods take a
// field's offset in bytes, and return its values in every record as a vector of float32.
type records struct {
	j *job
	location
	count, size int
}

// field returns n elements of dtype from each record.
func (b records) field(offset, n int, dtype device.DType) array {
	size := dtype.Size()
	return b.j.load(view{location: b.plus(offset), size: size, axes: []axis{{len: b.count, stride: b.size}, {len: n, stride: size}}}, dtype)
}

func (b records) float(offset int, dtype device.DType) array {
	return b.j.cast(b.field(offset, 1, dtype), device.Float32)
}

func (b records) half(offset int) array { return b.float(offset, device.Float16) }

// lookup reads n bytes in runs. Each run gives its values by the first codebook, then by the second, and so on.
func (b records) lookup(offset, n, run int, books ...codebook) array {
	const codes = 256
	values := make([]float32, len(books)*codes)
	for i := range values {
		values[i] = books[i/codes](byte(i%codes + math.MinInt8)) // in the order of int8, which is what operators take
	}
	j, bytes := b.j, b.field(offset, n, device.Int8)
	zeros := j.plus(j.times(j.sequence(0, len(books)), codes), -math.MinInt8) // where each codebook has code 0
	positions := j.add(j.cast(bytes, device.Int32).reshape(bytes.len()/run, 1, run), j.cast(zeros, device.Int32).reshape(1, len(books), 1))
	return j.take(j.constant(values), positions.flat())
}

// bytes reads n codes of a byte each.
func (b records) bytes(offset, n int, book codebook) array { return b.lookup(offset, n, n, book) }

// bits reads n bytes of codes that are so many bits wide. A run of bytes holds its
// first codes in their lowest bits, the next in the bits above those, and so on.
func (b records) bits(offset, n, run, width int, book codebook) array {
	var books []codebook
	for shift := 0; shift < 8; shift += width {
		books = append(books, func(c byte) float32 { return book(c >> shift & (1<<width - 1)) })
	}
	return b.lookup(offset, n, run, books...)
}

// lessMinima subtracts from each group of x its minimum, whose scale is the half at offset.
func (b records) lessMinima(x, minima array, offset int) array {
	j := b.j
	return j.biased(x, j.scaled(minima, j.mul(b.half(offset), realScalar(device.Float32, -1))))
}

// withSixBitScales finishes Q4_K and Q5_K, which pack 8 scales and 8 minima in bytes 4 to 15.
// The first four of each have a byte. The others have its top two bits, and half of a later byte.
func (b records) withSixBitScales(codes array) array {
	j := b.j
	unpack := func(offset, shift int) array {
		return j.add(
			b.lookup(offset, 4, 4, func(c byte) float32 { return float32(c & 63) }, func(c byte) float32 { return float32(c >> 6 << 4) }),
			b.lookup(12, 4, 4, linear(0, 0), func(c byte) float32 { return float32(c >> shift & 15) }))
	}
	return b.lessMinima(j.scaled(codes, j.scaled(unpack(4, 0), b.half(0))), unpack(8, 4), 2)
}
