package main

import (
	"log"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sheaf/sheaf/cpu/asm/_gen/x86"
)

func avx2Sums() {
	for _, t := range terms {
		avx2AddRows(t)
		if t.folds() {
			avx2Fold(t)
		}
	}
}

// avx2Add emits sum = a + b, lane by lane. Only a may be in memory.
func (t term) avx2Add(a, b, sum Op) {
	integer := map[int]func(...Op){1: VPADDB, 2: VPADDW, 4: VPADDD, 8: VPADDQ}
	float := map[int]func(...Op){4: VADDPS, 8: VADDPD}
	if t.float {
		float[t.wide](a, b, sum)
	} else {
		integer[t.wide](a, b, sum)
	}
}

// avx2Field returns the address of a field of the Block.
func avx2Field(name string) Mem {
	field, err := Dereference(Param("k")).Field(name).Resolve()
	if err != nil {
		log.Fatal(err)
	}
	return field.Addr
}

func avx2Load(name string) reg.GPVirtual {
	r := GP64()
	MOVQ(avx2Field(name), r)
	return r
}

// avx2Rows returns the address of each of eight rows that lie the named step
// apart, given registers that point at rows 0 and 4, and a register with 4*step.
func avx2Rows(name string) (row func(i int, first, fifth reg.Register) Mem, step4 reg.Register) {
	step, step3, step4 := avx2Load(name), GP64(), GP64()
	LEAQ(Mem{Base: step, Index: step, Scale: 2}, step3)
	LEAQ(Mem{Base: step, Index: step3, Scale: 1}, step4)
	return func(i int, first, fifth reg.Register) Mem {
		base := []reg.Register{first, fifth}[i/4]
		return []Mem{
			{Base: base},
			{Base: base, Index: step, Scale: 1},
			{Base: base, Index: step, Scale: 2},
			{Base: base, Index: step3, Scale: 1},
		}[i%4]
	}, step4
}

// avx2Groups emits the loop over groups from dst and src on, which keeps its state on the stack.
// The body gets copies of the group's addresses and of Batches.
func avx2Groups(dst, src reg.Register, body func(dst, src, batches reg.Register)) {
	groupDst, groupSrc, groups := AllocLocal(8), AllocLocal(8), AllocLocal(8)
	MOVQ(avx2Load("Groups"), groups)
	Label("group")
	MOVQ(dst, groupDst)
	MOVQ(src, groupSrc)
	body(dst, src, avx2Load("Batches"))
	MOVQ(groupDst, dst)
	MOVQ(groupSrc, src)
	ADDQ(avx2Field("GroupStep"), dst)
	LEAQ(Mem{Base: src, Index: avx2Load("TermStep"), Scale: fan}, src)
	DECQ(groups)
	JNZ(LabelRef("group"))
}

// avx2Prefetcher returns an emitter of the prefetches that go with one vector.
func avx2Prefetcher(t term) func() {
	ahead, step := avx2Load("Ahead"), avx2Load("AheadStep")
	ADDQ(avx2Field("Src"), ahead)
	return func() {
		TESTQ(step, step)
		JZ(LabelRef("fetched"))
		for i := range t.lines() {
			PREFETCHT0(Mem{Base: ahead, Disp: i * line})
		}
		ADDQ(step, ahead)
		Label("fetched")
	}
}

func avx2AddRows(t term) {
	x86.Func("addRows"+t.name, blockSignature)
	lanes := vectorBytes / t.wide
	row, step4 := avx2Rows("TermStep")
	count, width, batchStep := avx2Load("Terms"), AllocLocal(8), AllocLocal(8)
	MOVQ(avx2Load("Width"), width)
	MOVQ(avx2Load("BatchStep"), batchStep)
	acc := [4]reg.Register{YMM(), YMM(), YMM(), YMM()}
	first, fifth, left := GP64(), GP64(), GP64()
	load := func(i int, to Op) {
		if t.half() {
			x86.Half(t.name).Widen(row(i, first, fifth), to)
		} else {
			VMOVDQU(row(i, first, fifth), to)
		}
	}
	sum := tree{
		load: func(i, a int) { load(i, acc[a]) },
		addRow: func(i, a int) {
			var from Op = row(i, first, fifth)
			if t.half() {
				from = YMM()
				load(i, from)
			}
			t.avx2Add(from, acc[a], acc[a])
		},
		add:     func(from, to int) { t.avx2Add(acc[from], acc[to], acc[to]) },
		move:    func(from, to int) { VMOVDQA(acc[from], acc[to]) },
		compare: func(n int) { CMPQ(count, U8(n)) },
		ifFewer: func(label string) { JB(LabelRef(label)) },
		ifEqual: func(label string) { JE(LabelRef(label)) },
		label:   Label,
	}
	prefetch := avx2Prefetcher(t)
	avx2Groups(avx2Load("Dst"), avx2Load("Src"), func(dst, src, batches reg.Register) {
		Label("batch")
		MOVQ(src, first)
		MOVQ(width, left)
		Label("vector")
		prefetch()
		LEAQ(Mem{Base: first, Index: step4, Scale: 1}, fifth)
		sum.emit()
		VMOVDQU(acc[0], Mem{Base: dst})
		ADDQ(U8(lanes*t.size), first)
		ADDQ(U8(vectorBytes), dst)
		SUBQ(U8(lanes), left)
		JG(LabelRef("vector"))
		Comment("Step back over the surplus lanes.")
		LEAQ(Mem{Base: dst, Index: left, Scale: uint8(t.wide)}, dst)
		ADDQ(batchStep, src)
		DECQ(batches)
		JNZ(LabelRef("batch"))
	})
	x86.Return()
}

// avx2Fold treats a register as two of NEON's, since shuffles stay within 128
// bits: the low half serves the first half of the batches, and the high the rest.
func avx2Fold(t term) {
	x86.Func("fold"+t.name, blockSignature)
	lanes := vectorBytes / t.wide
	row, step4 := avx2Rows("BatchStep")
	count := avx2Load("Terms")
	surplus, neutral := avx2Surplus(t, count)
	prefetch := avx2Prefetcher(t)
	repeats, dstOffset, srcOffset := AllocLocal(8), AllocLocal(8), AllocLocal(8)
	MOVQ(avx2Load("Repeats"), repeats)
	MOVQ(U32(0), dstOffset)
	MOVQ(U32(0), srcOffset)
	Label("repeat")
	dst, src := avx2Load("Dst"), avx2Load("Src")
	ADDQ(dstOffset, dst)
	ADDQ(srcOffset, src)
	avx2Groups(dst, src, func(dst, first, batches reg.Register) {
		fifth := GP64()
		sum := func(masked bool) reg.Register {
			return fold(0, lanes/2*t.pieces(), func(i int) reg.Register {
				batch, piece := i/t.pieces(), i%t.pieces()
				at := piece * 16 / t.wide * t.size
				v := t.avx2Pieces(row(batch, first, fifth).Offset(at), row(batch+lanes/2, first, fifth).Offset(at))
				if masked {
					VBLENDVPS(surplus[piece], neutral, v, v)
				}
				return v
			}, t.avx2Pairwise)
		}
		Label("batch")
		prefetch()
		if lanes > 4 {
			LEAQ(Mem{Base: first, Index: step4, Scale: 1}, fifth)
		}
		CMPQ(count, U8(fan))
		JE(LabelRef("whole"))
		VMOVDQU(sum(true), Mem{Base: dst})
		JMP(LabelRef("next"))
		Label("whole")
		if t.half() {
			VMOVDQU(t.avx2FoldHalves(func(batch int) Mem { return row(batch, first, fifth) }), Mem{Base: dst})
		} else {
			VMOVDQU(sum(false), Mem{Base: dst})
		}
		Label("next")
		LEAQ(Mem{Base: first, Index: step4, Scale: uint8(lanes / 4)}, first)
		ADDQ(U8(vectorBytes), dst)
		SUBQ(U8(lanes), batches)
		JG(LabelRef("batch"))
	})
	sums := avx2Load("Batches")
	IMUL3Q(U32(t.wide), sums, sums)
	ADDQ(sums, dstOffset)
	ADDQ(avx2Load("RepeatStep"), srcOffset)
	DECQ(repeats)
	JGE(LabelRef("repeat"))
	x86.Return()
}

// avx2FoldHalves sums a whole group of each of eight batches. Halves are read so fast
// that the shuffles of the general way would be the limit, and each format has a way with fewer.
func (t term) avx2FoldHalves(group func(batch int) Mem) reg.Register {
	const batches = vectorBytes / 4
	if x86.Half(t.name) == x86.BFloat16 {
		// Of two neighbours, one is widened by a shift, and the other by a mask.
		return fold(0, batches/2, func(batch int) reg.Register {
			even, odd, zero := YMM(), YMM(), YMM()
			VBROADCASTI128(group(batch), odd)
			VINSERTI128(U8(1), group(batch+batches/2), odd, odd)
			VPSLLD(U8(16), odd, even)
			VPXOR(even, even, zero)
			VPBLENDW(U8(0b01010101), zero, odd, odd)
			VADDPS(odd, even, even)
			return even
		}, t.avx2Pairwise)
	}
	// A group is widened whole, so its two subtrees lie in different halves of a register.
	var subtrees [2]reg.Register
	for i := range subtrees {
		subtrees[i] = fold(i*batches/2, batches/2, func(batch int) reg.Register {
			v := YMM()
			VCVTPH2PS(group(batch), v)
			return v
		}, t.avx2Pairwise)
	}
	left, right := YMM(), YMM()
	VPERM2F128(U8(0x20), subtrees[1], subtrees[0], left)
	VPERM2F128(U8(0x31), subtrees[1], subtrees[0], right)
	VADDPS(right, left, left)
	return left
}

// avx2Surplus returns, for each piece of a group, a mask whose sign bits mark the
// terms from count on, and the value to put in their place: -0 changes no sum.
func avx2Surplus(t term, count reg.Register) (surplus []reg.Register, neutral reg.Register) {
	// Bit i of bits is set if term i is surplus. Shifts move it to the lanes' signs.
	bits, all := GP64(), YMM()
	XORQ(bits, bits)
	BTSQ(count, bits)
	NEGQ(bits)
	VMOVQ(bits, all.AsX())
	VPBROADCASTD(all.AsX(), all)
	for piece := range t.pieces() {
		var shifts uint32
		for word := range 4 {
			shifts |= uint32(31-(16*piece+4*word)/t.wide) << (8 * word)
		}
		mask := x86.Splat(shifts)
		VPMOVZXBD(mask.AsX(), mask)
		VPSLLVD(mask, all, mask)
		surplus = append(surplus, mask)
	}
	neutral = YMM()
	if t.float {
		VPCMPEQD(all, all, neutral)
		map[int]func(...Op){4: VPSLLD, 8: VPSLLQ}[t.wide](U8(8*t.wide-1), neutral, neutral)
	} else {
		VPXOR(all, all, neutral)
	}
	return surplus, neutral
}

// avx2Pieces loads a 128-bit piece of widened terms into each half of a register.
func (t term) avx2Pieces(low, high Mem) reg.Register {
	v := YMM()
	if t.half() {
		VMOVQ(low, v.AsX())
		VMOVHPS(high, v.AsX(), v.AsX())
		x86.Half(t.name).Widen(v.AsX(), v)
	} else {
		VBROADCASTI128(low, v)
		VINSERTI128(U8(1), high, v, v)
	}
	return v
}

// avx2Pairwise is a horizontal addition, which is quicker as shuffles.
func (t term) avx2Pairwise(a, b reg.Register) reg.Register {
	even, odd := YMM(), YMM()
	if t.wide == 4 {
		VSHUFPS(U8(0b10_00_10_00), b, a, even)
		VSHUFPS(U8(0b11_01_11_01), b, a, odd)
	} else {
		VPUNPCKLQDQ(b, a, even)
		VPUNPCKHQDQ(b, a, odd)
	}
	t.avx2Add(odd, even, even)
	return even
}
