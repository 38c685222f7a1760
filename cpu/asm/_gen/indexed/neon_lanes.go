package main

import (
	"encoding/binary"

	"github.com/sheaf/sheaf/cpu/asm/_gen/arm"
)

func (*neon) constant(c constant, dst vec) {
	for i := range 2 {
		if half := c[i*halfBytes:]; c == repeated(1, uint64(c[0])) {
			arm.I("VMOVI $%d, %s.B16", c[0], dst.half(i))
		} else {
			arm.I("VMOVQ $%#x, $%#x, %s", binary.LittleEndian.Uint64(half), binary.LittleEndian.Uint64(half[intBytes:]), dst.half(i))
		}
	}
}

// copyHalf repeats the first half of v in the second.
func copyHalf(v vec) { arm.I("VMOV %s.B16, %s.B16", v.half(0), v.half(1)) }

func (m *neon) loadTwice(src mem, dst vec) {
	m.loadVector(halfBytes, src, dst)
	copyHalf(dst)
}

// extensions holds the instructions that double the size of the low lanes, and of the high.
var extensions = map[dtype][2]arm.Op{
	i8:  {{Syntax: "sxtl v%d.8h, v%d.8b", Base: 0x0F08A400}, {Syntax: "sxtl2 v%d.8h, v%d.16b", Base: 0x4F08A400}},
	u8:  {{Syntax: "uxtl v%d.8h, v%d.8b", Base: 0x2F08A400}, {Syntax: "uxtl2 v%d.8h, v%d.16b", Base: 0x6F08A400}},
	i16: {{Syntax: "sxtl v%d.4s, v%d.4h", Base: 0x0F10A400}, {Syntax: "sxtl2 v%d.4s, v%d.8h", Base: 0x4F10A400}},
	u16: {{Syntax: "uxtl v%d.4s, v%d.4h", Base: 0x2F10A400}, {Syntax: "uxtl2 v%d.4s, v%d.8h", Base: 0x6F10A400}},
	f16: {arm.FCVTL, arm.FCVTL2},
	f32: {{Syntax: "fcvtl v%d.2d, v%d.2s", Base: 0x0E617800}, {Syntax: "fcvtl2 v%d.2d, v%d.4s", Base: 0x4E617800}},
}

// extend fills dst from the first half of src, whose lanes hold t.
func extend(t dtype, src, dst vec) {
	extensions[t][1].Emit(dst.half(1), src.half(0))
	extensions[t][0].Emit(dst.half(0), src.half(0))
}

func (m *neon) loadInts(t dtype, src mem, dst vec) {
	m.loadVector(8*t.size(), src, dst)
	if t.size() == 1 {
		extensions[t][0].Emit(dst.half(0), dst.half(0))
		t = i16 // which has room for either sign
	}
	extend(t, dst, dst)
}

func (m *neon) loadFloat64s(src mem, dst vec) {
	m.loadVector(halfBytes, src, dst)
	extend(f32, dst, dst)
}

func (*neon) open(vec) {}

func (*neon) widenBytes(src vec, part int, dst vec) {
	extensions[i8][part%2].Emit(dst.half(0), src.half(part/2))
	extend(i16, dst, dst)
}

func (*neon) broadcastLane(src vec, lane int, dst vec) {
	arm.I("VDUP %s.S[%d], %s.S4", src.half(lane/4), lane%4, dst.half(0))
	copyHalf(dst)
}

func (*neon) splatFloat(t dtype, src gp, dst vec) {
	arm.I("%s %s, %s", map[dtype]string{f32: "SCVTFS", f64: "SCVTFD"}[t], src.arm(), dst.half(0).F())
	arm.I("VDUP %s.%c[0], %[1]s.%[3]s", dst.half(0), arrangements[t][0], arrangements[t])
	copyHalf(dst)
}

func (*neon) shift(n int, src, dst vec) {
	name := "VSHL"
	if n < 0 {
		name, n = "VUSHR", -n
	}
	for i := range 2 {
		arm.I("%s $%d, %s.S4, %s.S4", name, n, src.half(i), dst.half(i))
	}
}

var (
	scvtf  = arm.Op{Syntax: "scvtf v%d.4s, v%d.4s", Base: 0x4E21D800}
	fcvtzs = arm.Op{Syntax: "fcvtzs v%d.4s, v%d.4s", Base: 0x4EA1B800}
	fcvtn  = arm.Op{Syntax: "fcvtn v%d.2s, v%d.2d", Base: 0x0E616800}
	fcvtn2 = arm.Op{Syntax: "fcvtn2 v%d.4s, v%d.2d", Base: 0x4E616800}
)

func (*neon) convert(from, to dtype, src, dst vec) {
	if from == f16 {
		extend(f16, src, dst)
		return
	}
	for i := range 2 {
		map[dtype]arm.Op{f32: scvtf, i32: fcvtzs}[to].Emit(dst.half(i), src.half(i))
	}
}

func (*neon) narrower(to dtype) func(v vec) {
	switch to {
	case f32:
		return func(v vec) {
			fcvtn.Emit(v.half(0), v.half(0))
			fcvtn2.Emit(v.half(0), v.half(1))
		}
	case i32:
		return func(v vec) { arm.I("VUZP1 %s.S4, %s.S4, %[2]s.S4", v.half(1), v.half(0)) }
	}
	round := arm.Half(to).Rounder()
	return func(v vec) { round(v.half(0), v.half(1)) }
}

func (*neon) addPairs(a, b, dst vec) {
	for i := range 2 {
		arm.FADDP4S.Emit(dst.half(i), a.half(i), b.half(i))
	}
}

func (*neon) addHalves(v vec) { arm.FADD4S.Emit(v.half(0), v.half(0), v.half(1)) }

func (*neon) loadHalves(low, high mem, dst vec) {
	for i, src := range []mem{low, high} {
		arm.I("FMOVQ %s, %s", src.arm(), dst.half(i).F())
	}
}

func (*neon) interleave(size int, a, b, low, high vec) {
	lanes := map[int]string{1: "B16", 2: "H8", 4: "S4", 8: "D2"}[size]
	for i := range 2 {
		arm.I("VZIP2 %[1]s.%[4]s, %[2]s.%[4]s, %[3]s.%[4]s", b.half(i), a.half(i), high.half(i), lanes)
		arm.I("VZIP1 %[1]s.%[4]s, %[2]s.%[4]s, %[3]s.%[4]s", b.half(i), a.half(i), low.half(i), lanes)
	}
}

func (m *neon) scaleExactly(v, scale, bias vec) {
	m.apply(multiply, f32, vectorBytes, v, scale, v)
	m.apply(add, f32, vectorBytes, v, bias, v)
}

func (m *neon) addBy(_, v, sum vec) { m.apply(add, f32, vectorBytes, sum, v, sum) }
