package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	"github.com/sheaf/sheaf/cpu/asm/_gen/x86"
)

func avx2Moves() {
	avx2Stream()
	x86.Func("fence", "func()")
	SFENCE()
	RET()
	for _, size := range elementSizes {
		avx2Fill(size)
	}
	avx2Blend("blendLines", VMOVDQU)
	avx2Blend("streamBlendLines", VMOVNTDQ)
}

// avx2Stream writes even the edges with streaming stores, so that the parts of a
// line that neighbouring calls write are joined before they reach memory.
func avx2Stream() {
	x86.Func("streamWords", copySignature)
	dst, n := x86.Arg("dst"), x86.Arg("n")
	word, vector := GP32(), YMM()
	src := x86.Arg("src")
	// step moves the given number of bytes and goes back to loop, or if fewer are left, to next.
	step := func(bytes int, loop, next string) {
		CMPQ(n, U8(bytes))
		JB(LabelRef(next))
		for at := 0; at < bytes; at += vectorBytes {
			from, to := Mem{Base: src, Disp: at}, Mem{Base: dst, Disp: at}
			if bytes < vectorBytes {
				MOVL(from, word)
				MOVNTIL(word, to)
				continue
			}
			VMOVDQU(from, vector)
			VMOVNTDQ(vector, to)
		}
		ADDQ(U8(bytes), src)
		ADDQ(U8(bytes), dst)
		SUBQ(U8(bytes), n)
		JMP(LabelRef(loop))
	}
	Label("head")
	TESTQ(U32(vectorBytes-1), dst)
	JZ(LabelRef("lines"))
	step(4, "head", "done")
	Label("lines")
	step(line, "lines", "vector")
	Label("vector")
	step(vectorBytes, "tail", "tail")
	Label("tail")
	step(4, "tail", "done")
	Label("done")
	x86.Return()
}

func avx2Fill(size int) {
	x86.Func(fmt.Sprint("fillRows", 8*size), fillSignature)
	dst, src, last := x86.Arg("dst"), x86.Arg("src"), x86.Arg("n")
	rows, dstStep, srcStep := x86.Arg("rows"), x86.Arg("dstStep"), x86.Arg("srcStep")
	i, v := GP64(), YMM()
	SUBQ(U8(vectorBytes), last)
	Label("row")
	map[int]func(from, to Op){
		1:  func(from, to Op) { VPBROADCASTB(from, to) },
		2:  func(from, to Op) { VPBROADCASTW(from, to) },
		4:  func(from, to Op) { VPBROADCASTD(from, to) },
		8:  func(from, to Op) { VPBROADCASTQ(from, to) },
		16: VBROADCASTI128,
	}[size](Mem{Base: src}, v)
	XORQ(i, i)
	Label("vector")
	VMOVDQU(v, Mem{Base: dst, Index: i, Scale: 1})
	ADDQ(U8(vectorBytes), i)
	CMPQ(i, last)
	JB(LabelRef("vector"))
	Comment("The last vector may overlap the one before.")
	VMOVDQU(v, Mem{Base: dst, Index: last, Scale: 1})
	ADDQ(dstStep, dst)
	ADDQ(srcStep, src)
	DECQ(rows)
	JNZ(LabelRef("row"))
	x86.Return()
}

func avx2Blend(name string, store func(from, to Op)) {
	x86.Func(name, blendSignature)
	dst, a, b, mask := x86.Arg("dst"), x86.Arg("a"), x86.Arg("b"), x86.Arg("mask")
	period, n := x86.Arg("period"), x86.Arg("n")
	i, phase, wrapped := GP64(), GP64(), GP64()
	XORQ(i, i)
	XORQ(phase, phase)
	JMP(LabelRef("test"))
	Label("loop")
	PREFETCHT0(Mem{Base: b, Index: i, Scale: 1, Disp: blendAhead})
	for at := 0; at < line; at += vectorBytes {
		v, m := YMM(), YMM()
		VMOVDQU(Mem{Base: a, Index: i, Scale: 1, Disp: at}, v)
		VMOVDQU(Mem{Base: mask, Index: phase, Scale: 1, Disp: at}, m)
		VPBLENDVB(m, Mem{Base: b, Index: i, Scale: 1, Disp: at}, v, v)
		store(v, Mem{Base: dst, Index: i, Scale: 1, Disp: at})
	}
	ADDQ(U8(line), i)
	Comment("phase = i % period")
	ADDQ(U8(line), phase)
	MOVQ(phase, wrapped)
	SUBQ(period, wrapped)
	CMOVQCC(wrapped, phase)
	Label("test")
	CMPQ(i, n)
	JB(LabelRef("loop"))
	x86.Return()
}
