package main

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/sheaf/sheaf/cpu/asm/_gen/x86"
)

var avx2Constants = map[constant]operand.Mem{}

// x86 returns where c lies in memory.
func (c constant) x86() operand.Mem {
	if _, ok := avx2Constants[c]; !ok {
		avx2Constants[c] = build.GLOBL(fmt.Sprint("constant", len(avx2Constants)), attr.RODATA|attr.NOPTR)
		for at := 0; at < len(c); at += intBytes {
			build.DATA(at, operand.U64(binary.LittleEndian.Uint64(c[at:])))
		}
	}
	return avx2Constants[c]
}

func (*avx2) constant(c constant, dst vec) { build.VMOVDQU(c.x86(), ymms[dst]) }
func (*avx2) loadTwice(src mem, dst vec)   { build.VBROADCASTI128(src.x86(), ymms[dst]) }

func (*avx2) loadInts(t dtype, src mem, dst vec) {
	extend := map[dtype]func(...operand.Op){i8: build.VPMOVSXBD, u8: build.VPMOVZXBD, i16: build.VPMOVSXWD, u16: build.VPMOVZXWD}
	extend[t](src.x86(), ymms[dst])
}

func (*avx2) loadFloat64s(src mem, dst vec) { build.VCVTPS2PD(src.x86(), ymms[dst]) }

// Moving data between the halves of a register is slow, but a load does it for nothing.
func (m *avx2) open(v vec) {
	if _, ok := m.opened[v]; !ok {
		m.opened[v] = build.AllocLocal(vectorBytes)
	}
	build.VMOVDQU(ymms[v], m.opened[v])
}

func (m *avx2) widenBytes(src vec, part int, dst vec) {
	build.VPMOVSXBD(m.opened[src].Offset(8*part), ymms[dst])
}

func (m *avx2) broadcastLane(src vec, lane int, dst vec) {
	build.VBROADCASTSS(m.opened[src].Offset(4*lane), ymms[dst])
}

func (*avx2) splatFloat(t dtype, src gp, dst vec) {
	x := ymms[dst].AsX()
	build.VPXOR(x, x, x) // or the conversion would wait for the old value
	map[dtype]func(src, upper, dst operand.Op){f32: build.VCVTSI2SSQ, f64: build.VCVTSI2SDQ}[t](generals[src], x, x)
	avx2Broadcasts[t](x, ymms[dst])
}

func (*avx2) shift(n int, src, dst vec) {
	if n < 0 {
		build.VPSRLD(operand.U8(-n), ymms[src], ymms[dst])
	} else {
		build.VPSLLD(operand.U8(n), ymms[src], ymms[dst])
	}
}

func (*avx2) convert(from, _ dtype, src, dst vec) {
	switch from {
	case i32:
		build.VCVTDQ2PS(ymms[src], ymms[dst])
	case f16:
		build.VCVTPH2PS(ymms[src].AsX(), ymms[dst])
	default:
		// The instruction gives the least int32 for a NaN, and for what is too large.
		const ordered, notLess = 7, 13
		large, number := ymms[scratch1], ymms[scratch2]
		build.VCMPPS(operand.U8(notLess), repeated(4, uint64(math.Float32bits(1<<31))).x86(), ymms[src], large)
		build.VCMPPS(operand.U8(ordered), ymms[src], ymms[src], number)
		build.VCVTTPS2DQ(ymms[src], ymms[dst])
		build.VPXOR(large, ymms[dst], ymms[dst])
		build.VPAND(number, ymms[dst], ymms[dst])
	}
}

func (*avx2) narrower(to dtype) func(v vec) {
	switch to {
	case f32:
		return func(v vec) { build.VCVTPD2PSY(ymms[v], ymms[v].AsX()) }
	case i32:
		return func(v vec) {
			build.VEXTRACTI128(operand.U8(1), ymms[v], ymms[scratch1].AsX())
			build.VSHUFPS(operand.U8(evenLanes), ymms[scratch1].AsX(), ymms[v].AsX(), ymms[v].AsX())
		}
	}
	round := x86.Half(to).Rounder()
	return func(v vec) { build.VMOVDQA(round(ymms[v]), ymms[v].AsX()) }
}

// These make VSHUFPS pick two lanes of each operand.
const evenLanes, oddLanes = 0b10_00_10_00, 0b11_01_11_01

// Two shuffles and an addition are quicker than VHADDPS.
func (*avx2) addPairs(a, b, dst vec) {
	build.VSHUFPS(operand.U8(oddLanes), ymms[b], ymms[a], ymms[scratch1])
	build.VSHUFPS(operand.U8(evenLanes), ymms[b], ymms[a], ymms[dst])
	build.VADDPS(ymms[scratch1], ymms[dst], ymms[dst])
}

func (*avx2) addHalves(v vec) {
	build.VEXTRACTF128(operand.U8(1), ymms[v], ymms[scratch1].AsX())
	build.VADDPS(ymms[scratch1].AsX(), ymms[v].AsX(), ymms[v].AsX())
}

func (*avx2) loadHalves(low, high mem, dst vec) {
	build.VMOVDQU(low.x86(), ymms[dst].AsX())
	build.VINSERTI128(operand.U8(1), high.x86(), ymms[dst], ymms[dst])
}

func (*avx2) interleave(size int, a, b, low, high vec) {
	unpack := map[int][2]func(...operand.Op){
		1: {build.VPUNPCKLBW, build.VPUNPCKHBW}, 2: {build.VPUNPCKLWD, build.VPUNPCKHWD},
		4: {build.VPUNPCKLDQ, build.VPUNPCKHDQ}, 8: {build.VPUNPCKLQDQ, build.VPUNPCKHQDQ},
	}[size]
	unpack[1](ymms[b], ymms[a], ymms[high])
	unpack[0](ymms[b], ymms[a], ymms[low])
}

func (*avx2) scaleExactly(v, scale, bias vec) { build.VFMADD213PS(ymms[bias], ymms[scale], ymms[v]) }

// AMD's cores convert integers in the units that add, which would be the limit.
func (*avx2) addBy(one, v, sum vec) { build.VFMADD231PS(ymms[one], ymms[v], ymms[sum]) }
