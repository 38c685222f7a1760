package main

import (
	"math"

	"github.com/sheaf/sheaf/device"
)

const decoderSignature = "func(dst, src unsafe.Pointer, rows []int, n int, s struct{Len, Stride, Trailer, Ahead int})"

func decoderName(f device.Format) string { return "decode_" + f.String() }

// A decoding emits the loop of a routine.Decoder over its rows.
type decoding struct {
	hoisting
	dst, rowEnd gp // the next value, and the end of the row's
	s           gp // the next code or block
	ahead       gp // from there to the same place in the row to prefetch
	spare       gp
}

// decodeRows emits a Decoder whose body decodes one row, and leaves dst and s at its end.
func decodeRows(target machine, f device.Format, free []vec, body func(m decoding)) {
	target.begin(decoderName(f), decoderSignature)
	m := decoding{dst: target.arg("dst"), rowEnd: target.register(), s: target.register(), ahead: target.register(), spare: target.register()}
	hoistConstants(target, free, func(h hoisting) {
		m.hoisting = h
		src, rows, last, n, i, stride := m.arg("src"), m.base("rows"), m.lastOf("rows"), m.arg("n"), m.register(), m.register()
		m.field("s", "Stride", stride)
		m.set(0, i)

		m.label("row")
		m.field("s", "Ahead", m.ahead)
		m.address(sum(m.ahead, i), m.ahead)
		m.limit(last, m.ahead)
		m.load(intBytes, item(rows, m.ahead), m.ahead)
		m.load(intBytes, item(rows, i), m.s)
		m.subtract(m.s, m.ahead)
		m.times(stride, m.ahead)
		m.times(stride, m.s)
		m.address(sum(m.s, src), m.s)
		m.field("s", "Len", m.rowEnd)
		m.address(mem{m.dst, m.rowEnd, f32.size(), 0}, m.rowEnd)
		body(m)
		m.address(at(i).plus(1), i)
		m.branch(i, lt, n, "row")
		target.end()
	})
}

// advance moves past some values and the bytes of their codes, and prefetches as many bytes.
func (m decoding) advance(values, bytes int) {
	for offset := 0; offset < bytes; offset += lineBytes {
		m.prefetch(sum(m.s, m.ahead).plus(offset))
	}
	m.address(at(m.s).plus(bytes), m.s)
	m.address(at(m.dst).plus(values*f32.size()), m.dst)
}

// A codeFormat has a code for each value, and no blocks.
type codeFormat struct {
	format  device.Format
	bits    int   // in a code
	trailer dtype // of the row's scale and bias, if it has them
	bags    bool  // sums of bags are common enough to earn routines that decode as they add

	// load gives the float32 of eight codes. It may use the vector after dst.
	load func(m hoisting, src mem, dst vec)
}

var codeFormats = []codeFormat{
	{device.Rowwise8, 8, f32, true, loadBytes(u8)},
	{device.Rowwise4, 4, f16, true, loadNibbles},
	{device.E4M3, 8, "", false, loadE4M3},
	{device.E5M2, 8, "", false, loadE5M2},
	{device.Int8Codes, 8, "", true, loadBytes(i8)},
	{device.Uint8Codes, 8, "", false, loadBytes(u8)},
	{device.Uint4Codes, 4, "", false, loadNibbles},
}

func loadBytes(t dtype) func(m hoisting, src mem, dst vec) {
	return func(m hoisting, src mem, dst vec) {
		m.loadInts(t, src, dst)
		m.convert(i32, f32, dst, dst)
	}
}

// loadNibbles gives each lane all eight codes, and shifts out the other seven.
func loadNibbles(m hoisting, src mem, dst vec) {
	var toTop constant
	for lane := range 8 {
		toTop[4*lane] = byte(28 - 4*lane)
	}
	m.broadcast(f32, src, dst)
	m.apply(shiftLeft, i32, vectorBytes, dst, m.held(toTop, dst+1), dst)
	m.shift(-28, dst, dst)
	m.convert(i32, f32, dst, dst)
}

// loadHighBytes puts each of eight bytes in the high half of a 16-bit lane.
func loadHighBytes(m hoisting, src mem, dst vec) {
	picks := repeated(1, noByte)
	for lane := range 8 {
		picks[2*lane+1] = byte(lane)
	}
	m.loadVector(8, src, dst)
	m.apply(lookUp, i8, halfBytes, dst, m.held(picks, dst+1), dst)
}

func loadE5M2(m hoisting, src mem, dst vec) {
	loadHighBytes(m, src, dst)
	m.convert(f16, f32, dst, dst)
}

// loadE4M3 goes by way of a float16 of 1/256 the value.
func loadE4M3(m hoisting, src mem, dst vec) {
	magnitude := dst + 1
	do := func(o op, a vec, bits uint64, dst vec) {
		m.apply(o, i64, halfBytes, a, m.held(repeated(2, bits), magnitude+1), dst)
	}
	loadHighBytes(m, src, dst)
	m.shift(-1, dst, magnitude)
	do(and, magnitude, 0x3F80, magnitude)
	do(and, dst, 0x8000, dst)
	m.apply(or, i64, halfBytes, dst, magnitude, dst)
	// Only a NaN's magnitude carries into the top bit of the exponent.
	do(add, magnitude, 0x0080, magnitude)
	do(and, magnitude, 0x4000, magnitude)
	m.apply(or, i64, halfBytes, dst, magnitude, dst)
	m.convert(f16, f32, dst, dst)
	m.apply(multiply, f32, vectorBytes, dst, m.held(repeated(4, uint64(math.Float32bits(256))), magnitude), dst)
}

// loadTrailer gives each lane the row's scale and bias.
func (f codeFormat) loadTrailer(m machine, src mem, scale, bias vec) {
	m.broadcast(f.trailer, src, scale)
	m.broadcast(f.trailer, src.plus(f.trailer.size()), bias)
}

// values decodes eight values.
func (f codeFormat) values(m hoisting, src mem, scale, bias, dst vec) {
	f.load(m, src, dst)
	if f.trailer != "" {
		m.apply(multiply, f32, vectorBytes, dst, scale, dst)
		m.apply(add, f32, vectorBytes, dst, bias, dst)
	}
}

// emit writes a Decoder for at least eight values. The last vector of a row may overlap the one before.
func (f codeFormat) emit(target machine) {
	const scale, bias, v vec = 0, 1, 2
	const unrolled = 4
	decodeRows(target, f.format, []vec{5, 6, 7, 8, 9, 10}, func(m decoding) {
		back := m.register()
		vectors := func(n int) {
			for i := range n {
				f.values(m.hoisting, at(m.s).plus(i*f.bits), scale, bias, v)
				m.storeVector(vectorBytes, v, at(m.dst).plus(i*vectorBytes))
			}
			m.advance(8*n, n*f.bits)
		}
		if f.trailer != "" {
			m.field("s", "Trailer", m.spare)
			m.address(sum(m.spare, m.s), m.spare)
			f.loadTrailer(m.machine, at(m.spare), scale, bias)
			m.prefetch(sum(m.spare, m.ahead).plus(2*f.trailer.size() - 1))
		}
		m.address(at(m.rowEnd).plus(-unrolled*vectorBytes), m.spare)
		m.branch(m.dst, gt, m.spare, "vector")
		m.label("vectors")
		vectors(unrolled)
		m.branch(m.dst, le, m.spare, "vectors")
		m.branch(m.dst, eq, m.rowEnd, "rowDone")

		m.label("vector")
		m.address(at(m.dst), back)
		m.address(at(m.rowEnd).plus(-vectorBytes), m.spare)
		m.limit(m.spare, m.dst)
		m.subtract(m.dst, back)
		for bits := 32; bits > f.bits; bits /= 2 {
			m.halve(back)
		}
		m.subtract(back, m.s)
		vectors(1)
		m.branch(m.dst, lt, m.rowEnd, "vector")
		m.label("rowDone")
		m.prefetch(sum(m.s, m.ahead).plus(-1))
	})
}

// scaleGroups emits a routine.Scaler. Groups of one value are taken as one run, with a
// vector of scales and one of biases for each vector of values.
func scaleGroups(m machine) {
	m.begin("scaleGroups", "func(values, scales, biases unsafe.Pointer, groups, n int)")
	values, scales, biases, groups, n, left := m.arg("values"), m.arg("scales"), m.arg("biases"), m.arg("groups"), m.arg("n"), m.register()
	const scale, bias, v vec = 0, 1, 2
	next := func(bytes int, operands ...gp) {
		for _, r := range operands {
			m.address(at(r).plus(bytes), r)
		}
	}
	// run takes left values, by vectors and then singly.
	run := func(name string, ownScales bool) {
		for _, bytes := range []int{vectorBytes, f32.size()} {
			loop, lanes := name+map[int]string{vectorBytes: "Vector", 4: "Value"}[bytes], bytes/f32.size()
			m.branch(left, lt, lanes, loop+"Done")
			m.label(loop)
			if ownScales {
				m.loadVector(bytes, at(scales), scale)
				m.loadVector(bytes, at(biases), bias)
				next(bytes, scales, biases)
			}
			m.applyLoaded(multiply, f32, bytes, scale, at(values), v)
			m.apply(add, f32, bytes, v, bias, v)
			m.storeVector(bytes, v, at(values))
			next(bytes, values)
			next(-lanes, left)
			m.branch(left, ge, lanes, loop)
			m.label(loop + "Done")
		}
	}
	m.branch(n, gt, 1, "group")
	m.address(at(groups), left)
	run("own", true)
	m.end()

	m.label("group")
	m.broadcast(f32, at(scales), scale)
	m.broadcast(f32, at(biases), bias)
	m.address(at(n), left)
	run("shared", false)
	next(f32.size(), scales, biases)
	next(-1, groups)
	m.branch(groups, gt, 0, "group")
	m.end()
}
