package main

import (
	"fmt"

	"github.com/sheaf/sheaf/cpu/asm/_gen/arm"
)

// arrangements names the lanes of a register by their size.
var arrangements = map[int]string{1: "B16", 2: "H8", 4: "S4", 8: "D2"}

func neonMoves() {
	neonStream()
	arm.Func("fence", "func()")
	arm.I("DMB $0xa // ISHST")
	arm.I("RET")
	for _, size := range elementSizes {
		neonFill(size)
	}
	neonBlend("blendLines", func(dst arm.R) { arm.I("VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], %d(%s)", line, dst) })
	neonBlend("streamBlendLines", neonStreamLine)
}

// neonStreamLine stores V0 to V3 past the cache, and advances dst.
func neonStreamLine(dst arm.R) {
	arm.STNP(0, 1, dst, 0)
	arm.STNP(2, 3, dst, 32)
	arm.I("ADD $%d, %s", line, dst)
}

func neonStream() {
	arm.Func("streamWords", copySignature)
	dst, n, word := arm.Arg("dst"), arm.Arg("n"), arm.NewR()
	src := arm.Arg("src")
	// step moves the given number of bytes and goes back to loop, or if fewer are left, to next.
	step := func(bytes int, loop, next string) {
		arm.I("CMP $%d, %s", bytes, n)
		arm.I("BLO %s", next)
		if bytes == line {
			arm.I("VLD1.P %d(%s), [V0.B16, V1.B16, V2.B16, V3.B16]", line, src)
			neonStreamLine(dst)
		} else {
			arm.I("MOVWU.P 4(%s), %s", src, word)
			arm.I("MOVW.P %s, 4(%s)", word, dst)
		}
		arm.I("SUB $%d, %s", bytes, n)
		arm.I("B %s", loop)
	}
	arm.Label("head")
	arm.I("TST $%d, %s", 16-1, dst)
	arm.I("BEQ lines")
	step(4, "head", "done")
	arm.Label("lines")
	step(line, "lines", "tail")
	arm.Label("tail")
	step(4, "tail", "done")
	arm.Label("done")
	arm.I("RET")
}

func neonFill(size int) {
	arm.Func(fmt.Sprint("fillRows", 8*size), fillSignature)
	dst, src, n := arm.Arg("dst"), arm.Arg("src"), arm.Arg("n")
	rows, dstStep, srcStep := arm.Arg("rows"), arm.Arg("dstStep"), arm.Arg("srcStep")
	at, last := arm.NewR(), arm.NewR()
	arm.I("SUB $%d, %s", vectorBytes, n)
	arm.Label("row")
	if size == 16 {
		arm.I("VLD1 (%s), [V0.B16]", src)
	} else {
		arm.I("VLD1R (%s), [V0.%s]", src, arrangements[size])
	}
	arm.I("MOVD %s, %s", dst, at)
	arm.I("ADD %s, %s, %s", n, dst, last)
	arm.Label("vector")
	arm.I("FSTPQ.P (F0, F0), %d(%s)", vectorBytes, at)
	arm.I("CMP %s, %s", last, at)
	arm.I("BLO vector")
	arm.Comment("The last vector may overlap the one before.")
	arm.I("FSTPQ (F0, F0), (%s)", last)
	arm.I("ADD %s, %s", dstStep, dst)
	arm.I("ADD %s, %s", srcStep, src)
	arm.I("SUB $1, %s", rows)
	arm.I("CBNZ %s, row", rows)
	arm.I("RET")
}

// neonBlend takes an emitter that stores V0 to V3 and advances dst.
func neonBlend(name string, store func(dst arm.R)) {
	arm.Func(name, blendSignature)
	dst, a, b, mask := arm.Arg("dst"), arm.Arg("a"), arm.Arg("b"), arm.Arg("mask")
	period, n := arm.Arg("period"), arm.Arg("n")
	phase, scratch := arm.NewR(), arm.NewR()
	arm.I("MOVD ZR, %s", phase)
	arm.I("CBZ %s, done", n)
	arm.Label("loop")
	arm.I("PRFM %d(%s), PLDL1KEEP", blendAhead, b)
	arm.I("ADD %s, %s, %s", phase, mask, scratch)
	arm.I("VLD1.P %d(%s), [V0.B16, V1.B16, V2.B16, V3.B16]", line, a)
	arm.I("VLD1.P %d(%s), [V4.B16, V5.B16, V6.B16, V7.B16]", line, b)
	arm.I("VLD1 (%s), [V8.B16, V9.B16, V10.B16, V11.B16]", scratch)
	for v := range arm.V(4) {
		arm.I("VBIT %s.B16, %s.B16, %s.B16", v+8, v+4, v)
	}
	store(dst)
	arm.Comment("phase = (phase + 64) % period")
	arm.I("ADD $%d, %s", line, phase)
	arm.I("SUBS %s, %s, %s", period, phase, scratch)
	arm.I("CSEL HS, %s, %s, %[2]s", scratch, phase)
	arm.I("SUB $%d, %s", line, n)
	arm.I("CBNZ %s, loop", n)
	arm.Label("done")
	arm.I("RET")
}
