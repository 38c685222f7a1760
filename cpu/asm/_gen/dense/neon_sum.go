package main

import (
	"math/bits"

	. "github.com/sheaf/sheaf/cpu/asm/_gen/arm"
)

func neonSums() {
	for _, t := range terms {
		neonAddRows(t)
		if t.folds() {
			neonFold(t)
		}
	}
}

// neonAdd emits sum += v, lane by lane.
func (t term) neonAdd(v, sum V) {
	if t.float {
		map[int]Op{4: FADD4S, 8: FADD2D}[t.wide].Emit(sum, sum, v)
	} else {
		I("VADD %[1]s.%[3]s, %[2]s.%[3]s, %[2]s.%[3]s", v, sum, arrangements[t.wide])
	}
}

// neonPairwise sets a to the sums of neighbouring lanes: its own, then those of b.
func (t term) neonPairwise(a, b V) V {
	if t.float {
		map[int]Op{4: FADDP4S, 8: FADDP2D}[t.wide].Emit(a, a, b)
	} else {
		I("VADDP %[1]s.%[3]s, %[2]s.%[3]s, %[2]s.%[3]s", b, a, arrangements[t.wide])
	}
	return a
}

// neonLoad loads widened terms into n registers from v on, then adds step to from.
func (t term) neonLoad(from, step R, v V, n int) {
	if t.half() {
		I("VLD1.P (%s)(%s), [%s.B16]", from, step, v)
		Half(t.name).WidenHigh(v, v+1)
		Half(t.name).WidenLow(v, v)
		return
	}
	list := v.String() + ".B16"
	for i := 1; i < n; i++ {
		list += ", " + (v + V(i)).String() + ".B16"
	}
	I("VLD1.P (%s)(%s), [%s]", from, step, list)
}

// neonGroups emits the loop over groups. The body gets copies of the group's
// addresses and of Batches.
func neonGroups(termStep R, body func(dst, src, batches R)) {
	groupDst, groupSrc := Field("k", "Dst"), Field("k", "Src")
	groups, groupStep := Field("k", "Groups"), Field("k", "GroupStep")
	dst, src := NewR(), NewR()
	Label("group")
	I("MOVD %s, %s", groupDst, dst)
	I("MOVD %s, %s", groupSrc, src)
	body(dst, src, Field("k", "Batches"))
	I("ADD %s, %s", groupStep, groupDst)
	I("ADD %s<<3, %s", termStep, groupSrc)
	I("SUB $1, %s", groups)
	I("CBNZ %s, group", groups)
	I("RET")
}

// neonPrefetcher returns an emitter of the prefetches that go with one vector.
func neonPrefetcher(t term) func() {
	ahead, step := Field("k", "Ahead"), Field("k", "AheadStep")
	I("ADD %s, %s", Field("k", "Src"), ahead)
	return func() {
		I("CBZ %s, fetched", step)
		for i := range t.lines() {
			I("PRFM %d(%s), PLDL1KEEP", i*line, ahead)
		}
		I("ADD %s, %s", step, ahead)
		Label("fetched")
	}
}

func neonAddRows(t term) {
	Func("addRows"+t.name, blockSignature)
	lanes := vectorBytes / t.wide
	count, termStep := Field("k", "Terms"), Field("k", "TermStep")
	width, batchStep := Field("k", "Width"), Field("k", "BatchStep")
	first, row, left := NewR(), NewR(), NewR()
	// Accumulator i is the registers 2i and 2i+1. The one after them holds a row.
	const loaded = 4
	load := func(_, acc int) { t.neonLoad(row, termStep, V(2*acc), 2) }
	add := func(from, to int) {
		t.neonAdd(V(2*from), V(2*to))
		t.neonAdd(V(2*from+1), V(2*to+1))
	}
	sum := tree{
		load: load,
		addRow: func(i, acc int) {
			load(i, loaded)
			add(loaded, acc)
		},
		add: add,
		move: func(from, to int) {
			I("VMOV %s.B16, %s.B16", V(2*from), V(2*to))
			I("VMOV %s.B16, %s.B16", V(2*from+1), V(2*to+1))
		},
		compare: func(n int) { I("CMP $%d, %s", n, count) },
		ifFewer: func(label string) { I("BLO %s", label) },
		ifEqual: func(label string) { I("BEQ %s", label) },
		label:   Label,
	}
	prefetch := neonPrefetcher(t)
	neonGroups(termStep, func(dst, src, batches R) {
		Label("batch")
		I("MOVD %s, %s", src, first)
		I("MOVD %s, %s", width, left)
		Label("vector")
		prefetch()
		I("MOVD %s, %s", first, row)
		sum.emit()
		I("VST1.P [V0.B16, V1.B16], %d(%s)", vectorBytes, dst)
		I("ADD $%d, %s", lanes*t.size, first)
		I("SUBS $%d, %s", lanes, left)
		I("BGT vector")
		Comment("Step back over the surplus lanes.")
		I("ADD %s<<%d, %s", left, bits.TrailingZeros(uint(t.wide)), dst)
		I("ADD %s, %s", batchStep, src)
		I("SUB $1, %s", batches)
		I("CBNZ %s, batch", batches)
	})
}

// The registers of neonFold, above the eight that its terms fill.
const (
	neonSurplus V = 16 // one mask for each piece of a group
	neonNeutral V = 20
)

func neonFold(t term) {
	Func("fold"+t.name, blockSignature)
	lanes := 16 / t.wide // of one register
	count, batchStep := Field("k", "Terms"), Field("k", "BatchStep")
	neonSetSurplus(t, count)
	prefetch := neonPrefetcher(t)
	neonGroups(Field("k", "TermStep"), func(dst, src, batches R) {
		Label("batch")
		prefetch()
		for _, whole := range []string{"low", "high"} {
			for batch := range lanes {
				t.neonLoad(src, batchStep, V(batch*t.pieces()), t.pieces())
			}
			I("CMP $%d, %s", fan, count)
			I("BEQ %s", whole)
			for v := range V(fan) {
				I("VBIT %s.B16, %s.B16, %s.B16", neonSurplus+v%V(t.pieces()), neonNeutral, v)
			}
			Label(whole)
			sum := fold(0, fan, func(i int) V { return V(i) }, t.neonPairwise)
			I("VST1.P [%s.B16], 16(%s)", sum, dst)
		}
		I("SUBS $%d, %s", 2*lanes, batches)
		I("BGT batch")
	})
}

// neonSetSurplus makes, for each piece of a group, a mask of the terms from count
// on, and the value to put in their place: -0 changes no sum.
func neonSetSurplus(t term, count R) {
	r, lanes := NewR(), arrangements[t.wide]
	for i := range fan {
		I("CMP $%d, %s", i, count)
		I("CSETM LS, %s", r)
		I("VMOV %s, %s.%c[%d]", r, neonSurplus+V(i*t.wide/16), lanes[0], i%(16/t.wide))
	}
	if t.float {
		I("MOVD $(1<<%d), %s", 8*t.wide-1, r)
		I("VDUP %s, %s.%s", r, neonNeutral, lanes)
	} else {
		I("VMOVI $0, %s.B16", neonNeutral)
	}
}
