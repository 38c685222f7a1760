package main

import "fmt"

// A cast is a conversion between two dtypes.
type cast struct{ to, from dtype }

// casts lists the conversions of floats and of indices that are common enough to earn assembly.
var casts = []cast{
	{f32, f16}, {f32, bf16}, {f16, f32}, {bf16, f32}, {f64, f32}, {f32, f64},
	{f32, i8}, {f32, u8}, {f32, i16}, {f32, u16}, {f32, i32}, {i32, f32},
	{i32, i8}, {i32, u8}, {i32, i16}, {i32, u16}, {i64, i32}, {i64, u32}, {i32, i64},
	{i8, f32}, {u8, f32}, {i16, f32}, {u16, f32},
}

func (c cast) name() string { return fmt.Sprint("cast", c.from, "To", c.to) }

// convertEach emits the loop of a routine.Converter for at least eight elements. It goes by
// vectors of the larger dtype, of which the last two may overlap those before. The body
// fills vector 0 from the given address.
func convertEach(m machine, c cast, body func(src mem)) {
	dst, src, last, lastPair, i := m.arg("dst"), m.arg("src"), m.arg("n"), m.register(), m.register()
	n := vectorBytes / max(c.to.size(), c.from.size())
	step := func(i gp, k int) {
		body(mem{src, i, c.from.size(), k * n * c.from.size()})
		m.storeVector(n*c.to.size(), 0, mem{dst, i, c.to.size(), k * n * c.to.size()})
	}
	m.set(0, i)
	m.address(at(last).plus(-n), last)
	m.address(at(last).plus(-n), lastPair)
	m.branch(i, gt, lastPair, "rest")
	m.label("pair")
	m.prefetch(mem{dst, i, c.to.size(), bytesAhead / 2})
	step(i, 0)
	step(i, 1)
	m.address(at(i).plus(2*n), i)
	m.branch(i, le, lastPair, "pair")
	m.label("rest")
	m.limit(last, i)
	step(i, 0)
	step(last, 0)
	m.end()
}

const converterSignature = "func(dst, src unsafe.Pointer, n int)"

func (c cast) emit(m machine) {
	m.begin(c.name(), converterSignature)
	const v, lowWords vec = 0, 1
	narrow := func(vec) {}
	switch {
	case c.from == u32:
		m.constant(repeated(8, 1<<32-1), lowWords)
	case c.to.size() < i32.size() && !c.to.isFloat():
		narrow = saturator(m, c.to)
	case c.to.size() < c.from.size():
		narrow = m.narrower(c.to)
	}
	convertEach(m, c, func(src mem) {
		switch {
		case c.to.size() <= c.from.size():
			m.loadVector(vectorBytes, src, v)
		case c.from != c.from.wide():
			m.loadWidened(c.from, vectorBytes, src, v)
		case c.to == f64:
			m.loadFloat64s(src, v)
		case c.to == i64:
			m.loadExtended(src, v)
		default:
			m.loadInts(c.from, src, v)
		}
		switch {
		case c.from == u32:
			m.apply(and, i64, vectorBytes, v, lowWords, v)
		case c.from.isFloat() && !c.to.isFloat():
			m.convert(f32, i32, v, v)
		case c.to.isFloat() && !c.from.isFloat():
			m.convert(i32, f32, v, v)
		}
		narrow(v)
	})
}

// saturator returns an emitter that clamps int32s to a narrower integer, and packs them.
func saturator(m machine, to dtype) func(v vec) {
	const lowest, highest, lowHalves, lowBytes vec = 1, 2, 3, 4
	low, span := 0, 1<<(8*to.size())
	if to == i8 || to == i16 {
		low = -span / 2
	}
	m.constant(repeated(4, uint64(low)), lowest)
	m.constant(repeated(4, uint64(low+span-1)), highest)
	m.constant(constant{0, 1, 4, 5, 8: 8, 9, 12, 13, 16: 0, 1, 4, 5, 24: 8, 9, 12, 13}, lowHalves) // to the even int32s
	m.constant(constant{0, 2, 4, 6, 8, 10, 12, 14}, lowBytes)
	keepEven := m.narrower(i32)
	return func(v vec) {
		m.apply(maximum, i32, vectorBytes, v, lowest, v)
		m.apply(minimum, i32, vectorBytes, v, highest, v)
		m.apply(lookUp, i8, vectorBytes, v, lowHalves, v)
		keepEven(v)
		if to.size() == 1 {
			m.apply(lookUp, i8, halfBytes, v, lowBytes, v)
		}
	}
}

// roundToOdd stands for roundFloatsToOdd.
func roundToOdd(m machine) {
	m.begin("roundFloat64ToOdd", converterSignature)
	const v, dropped, sticky vec = 0, 1, 2
	narrow := m.narrower(f32)
	m.constant(repeated(8, 1<<40-1), dropped)
	convertEach(m, cast{f32, f64}, func(src mem) {
		m.loadVector(vectorBytes, src, v)
		m.apply(and, i64, vectorBytes, v, dropped, sticky)
		m.apply(add, i64, vectorBytes, sticky, dropped, sticky)
		m.apply(or, i64, vectorBytes, v, sticky, v)
		m.apply(andNot, i64, vectorBytes, v, dropped, v)
		narrow(v)
	})
}
