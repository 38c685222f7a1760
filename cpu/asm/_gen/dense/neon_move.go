package main

import (
	"fmt"

	. "github.com/sheaf/sheaf/cpu/asm/_gen/arm"
)

// arrangements names the lanes of a register by their size.
var arrangements = map[int]string{1: "B16", 2: "H8", 4: "S4", 8: "D2"}

func neonMoves() {
	neonStream("streamWords", copySignature)
	neonStream("streamZeroWords", zeroSignature)
	Func("fence", "func()")
	I("DMB $0xa // ISHST")
	I("RET")
	for _, size := range elementSizes {
		neonFill(size)
	}
	neonBlend("blendLines", func(dst R) { I("VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], %d(%s)", line, dst) })
	neonBlend("streamBlendLines", neonStreamLine)
	for _, h := range []Half{Float16, BFloat16} {
		neonWiden(h)
		neonRound(h)
	}
}

// neonStreamLine stores V0 to V3 past the cache, and advances dst.
func neonStreamLine(dst R) {
	STNP(0, 1, dst, 0)
	STNP(2, 3, dst, 32)
	I("ADD $%d, %s", line, dst)
}

func neonStream(name, signature string) {
	Func(name, signature)
	dst, n, word := Arg("dst"), Arg("n"), NewR()
	load := func(string, ...any) {}
	var src R
	if signature == copySignature {
		src, load = Arg("src"), I
	} else {
		I("MOVD ZR, %s", word)
		for v := range V(4) {
			I("VMOVI $0, %s.B16", v)
		}
	}
	// step moves so many bytes and goes back to loop, or if fewer are left, to next.
	step := func(bytes int, loop, next string) {
		I("CMP $%d, %s", bytes, n)
		I("BLO %s", next)
		if bytes == line {
			load("VLD1.P %d(%s), [V0.B16, V1.B16, V2.B16, V3.B16]", line, src)
			neonStreamLine(dst)
		} else {
			load("MOVWU.P 4(%s), %s", src, word)
			I("MOVW.P %s, 4(%s)", word, dst)
		}
		I("SUB $%d, %s", bytes, n)
		I("B %s", loop)
	}
	Label("head")
	I("TST $%d, %s", 16-1, dst)
	I("BEQ lines")
	step(4, "head", "done")
	Label("lines")
	step(line, "lines", "tail")
	Label("tail")
	step(4, "tail", "done")
	Label("done")
	I("RET")
}

func neonFill(size int) {
	Func(fmt.Sprint("fillRows", 8*size), fillSignature)
	dst, src, n := Arg("dst"), Arg("src"), Arg("n")
	rows, dstStep, srcStep := Arg("rows"), Arg("dstStep"), Arg("srcStep")
	at, last := NewR(), NewR()
	I("SUB $%d, %s", vectorBytes, n)
	Label("row")
	if size == 16 {
		I("VLD1 (%s), [V0.B16]", src)
	} else {
		I("VLD1R (%s), [V0.%s]", src, arrangements[size])
	}
	I("MOVD %s, %s", dst, at)
	I("ADD %s, %s, %s", n, dst, last)
	Label("vector")
	I("FSTPQ.P (F0, F0), %d(%s)", vectorBytes, at)
	I("CMP %s, %s", last, at)
	I("BLO vector")
	Comment("The last vector may overlap the one before.")
	I("FSTPQ (F0, F0), (%s)", last)
	I("ADD %s, %s", dstStep, dst)
	I("ADD %s, %s", srcStep, src)
	I("SUB $1, %s", rows)
	I("CBNZ %s, row", rows)
	I("RET")
}

// neonBlend takes an emitter that stores V0 to V3 and advances dst.
func neonBlend(name string, store func(dst R)) {
	Func(name, blendSignature)
	dst, a, b, mask := Arg("dst"), Arg("a"), Arg("b"), Arg("mask")
	period, n := Arg("period"), Arg("n")
	phase, scratch := NewR(), NewR()
	I("MOVD ZR, %s", phase)
	I("CBZ %s, done", n)
	Label("loop")
	I("PRFM %d(%s), PLDL1KEEP", blendAhead, b)
	I("ADD %s, %s, %s", phase, mask, scratch)
	I("VLD1.P %d(%s), [V0.B16, V1.B16, V2.B16, V3.B16]", line, a)
	I("VLD1.P %d(%s), [V4.B16, V5.B16, V6.B16, V7.B16]", line, b)
	I("VLD1 (%s), [V8.B16, V9.B16, V10.B16, V11.B16]", scratch)
	for v := range V(4) {
		I("VBIT %s.B16, %s.B16, %s.B16", v+8, v+4, v)
	}
	store(dst)
	Comment("phase = (phase + 64) % period")
	I("ADD $%d, %s", line, phase)
	I("SUBS %s, %s, %s", period, phase, scratch)
	I("CSEL HS, %s, %s, %[2]s", scratch, phase)
	I("SUB $%d, %s", line, n)
	I("CBNZ %s, loop", n)
	Label("done")
	I("RET")
}

func neonWiden(h Half) {
	Func("widen"+string(h)+"Vectors", copySignature)
	neonConvert(1, 2, func(src, dst R) {
		I("VLD1.P 16(%s), [V0.H8]", src)
		h.WidenHigh(0, 1)
		h.WidenLow(0, 0)
		I("VST1.P [V0.S4, V1.S4], 32(%s)", dst)
	})
}

func neonRound(h Half) {
	Func("round"+string(h)+"Vectors", copySignature)
	round := h.Rounder()
	neonConvert(2, 1, func(src, dst R) {
		I("VLD1.P 32(%s), [V0.S4, V1.S4]", src)
		round(0, 1)
		I("VST1.P [V0.H8], 16(%s)", dst)
	})
}

// neonConvert emits a loop over n elements. The body converts eight and advances
// both pointers, and the shifts are the logarithms of the elements' sizes.
func neonConvert(srcShift, dstShift int, body func(src, dst R)) {
	dst, src, n := Arg("dst"), Arg("src"), Arg("n")
	I("SUB $8, %s", n)
	Label("loop")
	body(src, dst)
	I("SUBS $8, %s", n)
	I("BGT loop")
	Comment("The last vector may overlap the one before.")
	I("ADD %s<<%d, %s", n, srcShift, src)
	I("ADD %s<<%d, %s", n, dstShift, dst)
	body(src, dst)
	I("RET")
}
