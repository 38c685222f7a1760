package main

import "fmt"

// A cast is a conversion between two dtypes.
type cast struct{ to, from dtype }

// casts lists the conversions of floats and of indices that are common enough to earn assembly.
var casts = []cast{
	{f32, f16}, {f32, bf16}, {f16, f32}, {bf16, f32}, {f64, f32}, {f32, f64},
	{f32, i8}, {f32, u8}, {f32, i16}, {f32, u16}, {f32, i32}, {i32, f32},
	{i32, i8}, {i32, u8}, {i32, i16}, {i32, u16}, {i64, i32}, {i64, u32}, {i32, i64},
}

func (c cast) name() string { return fmt.Sprint("cast", c.from, "To", c.to) }

// emit writes a routine.Converter for at least eight elements. It goes by vectors of the
// larger dtype, of which the last may overlap the one before.
func (c cast) emit(m machine) {
	m.begin(c.name(), "func(dst, src unsafe.Pointer, n int)")
	dst, src, last, i := m.arg("dst"), m.arg("src"), m.arg("n"), m.register()
	const v, lowWords vec = 0, 1
	n, narrow := vectorBytes/max(c.to.size(), c.from.size()), func(vec) {}
	if c.to.size() < c.from.size() {
		narrow = m.narrower(c.to)
	}
	if c.from == u32 {
		m.constant(repeated(8, 1<<32-1), lowWords)
	}
	step := func(i gp) {
		switch from := (mem{src, i, c.from.size(), 0}); {
		case c.to.size() <= c.from.size():
			m.loadVector(vectorBytes, from, v)
		case c.from != c.from.wide():
			m.loadWidened(c.from, vectorBytes, from, v)
		case c.to == f64:
			m.loadFloat64s(from, v)
		case c.to == i64:
			m.loadExtended(from, v)
		default:
			m.loadInts(c.from, from, v)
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
		m.storeVector(n*c.to.size(), v, mem{dst, i, c.to.size(), 0})
	}
	m.set(0, i)
	m.address(at(last).plus(-n), last)
	m.label("vector")
	step(i)
	m.address(at(i).plus(n), i)
	m.branch(i, lt, last, "vector")
	step(last)
	m.end()
}
