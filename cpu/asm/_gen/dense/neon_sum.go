package main

import (
	"math/bits"

	"github.com/sheaf/sheaf/cpu/asm/_gen/arm"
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
func (t term) neonAdd(v, sum arm.V) {
	if t.float {
		map[int]arm.Op{4: arm.FADD4S, 8: arm.FADD2D}[t.wide].Emit(sum, sum, v)
	} else {
		arm.I("VADD %[1]s.%[3]s, %[2]s.%[3]s, %[2]s.%[3]s", v, sum, arrangements[t.wide])
	}
}

// neonPairwise sets a to the sums of neighbouring lanes: its own, then those of b.
func (t term) neonPairwise(a, b arm.V) arm.V {
	if t.float {
		map[int]arm.Op{4: arm.FADDP4S, 8: arm.FADDP2D}[t.wide].Emit(a, a, b)
	} else {
		arm.I("VADDP %[1]s.%[3]s, %[2]s.%[3]s, %[2]s.%[3]s", b, a, arrangements[t.wide])
	}
	return a
}

// neonLoad loads widened terms into n registers from v on, then adds step to from.
func (t term) neonLoad(from, step arm.R, v arm.V, n int) {
	if t.half() {
		arm.I("VLD1.P (%s)(%s), [%s.B16]", from, step, v)
		arm.Half(t.name).WidenHigh(v, v+1)
		arm.Half(t.name).WidenLow(v, v)
		return
	}
	list := v.String() + ".B16"
	for i := 1; i < n; i++ {
		list += ", " + (v + arm.V(i)).String() + ".B16"
	}
	arm.I("VLD1.P (%s)(%s), [%s]", from, step, list)
}

// neonGroups emits the loop over groups, which advances groupDst and groupSrc. The body gets copies of the group's
// addresses and of Batches.
func neonGroups(groupDst, groupSrc, termStep arm.R, body func(dst, src, batches arm.R)) {
	groups, groupStep := arm.Field("k", "Groups"), arm.Field("k", "GroupStep")
	dst, src := arm.NewR(), arm.NewR()
	arm.Label("group")
	arm.I("MOVD %s, %s", groupDst, dst)
	arm.I("MOVD %s, %s", groupSrc, src)
	body(dst, src, arm.Field("k", "Batches"))
	arm.I("ADD %s, %s", groupStep, groupDst)
	arm.I("ADD %s<<3, %s", termStep, groupSrc)
	arm.I("SUB $1, %s", groups)
	arm.I("CBNZ %s, group", groups)
}

// neonPrefetcher returns an emitter of the prefetches that go with one vector.
func neonPrefetcher(t term) func() {
	ahead, step := arm.Field("k", "Ahead"), arm.Field("k", "AheadStep")
	arm.I("ADD %s, %s", arm.Field("k", "Src"), ahead)
	return func() {
		arm.I("CBZ %s, fetched", step)
		for i := range t.lines() {
			arm.I("PRFM %d(%s), PLDL1KEEP", i*line, ahead)
		}
		arm.I("ADD %s, %s", step, ahead)
		arm.Label("fetched")
	}
}

func neonAddRows(t term) {
	arm.Func("addRows"+t.name, blockSignature)
	lanes := vectorBytes / t.wide
	count, termStep := arm.Field("k", "Terms"), arm.Field("k", "TermStep")
	width, batchStep := arm.Field("k", "Width"), arm.Field("k", "BatchStep")
	first, row, left := arm.NewR(), arm.NewR(), arm.NewR()
	// Accumulator i is the registers 2i and 2i+1. The one after them holds a row.
	const loaded = 4
	load := func(_, acc int) { t.neonLoad(row, termStep, arm.V(2*acc), 2) }
	add := func(from, to int) {
		t.neonAdd(arm.V(2*from), arm.V(2*to))
		t.neonAdd(arm.V(2*from+1), arm.V(2*to+1))
	}
	sum := tree{
		load: load,
		addRow: func(i, acc int) {
			load(i, loaded)
			add(loaded, acc)
		},
		add: add,
		move: func(from, to int) {
			arm.I("VMOV %s.B16, %s.B16", arm.V(2*from), arm.V(2*to))
			arm.I("VMOV %s.B16, %s.B16", arm.V(2*from+1), arm.V(2*to+1))
		},
		compare: func(n int) { arm.I("CMP $%d, %s", n, count) },
		ifFewer: func(label string) { arm.I("BLO %s", label) },
		ifEqual: func(label string) { arm.I("BEQ %s", label) },
		label:   arm.Label,
	}
	prefetch := neonPrefetcher(t)
	neonGroups(arm.Field("k", "Dst"), arm.Field("k", "Src"), termStep, func(dst, src, batches arm.R) {
		arm.Label("batch")
		arm.I("MOVD %s, %s", src, first)
		arm.I("MOVD %s, %s", width, left)
		arm.Label("vector")
		prefetch()
		arm.I("MOVD %s, %s", first, row)
		sum.emit()
		arm.I("VST1.P [V0.B16, V1.B16], %d(%s)", vectorBytes, dst)
		arm.I("ADD $%d, %s", lanes*t.size, first)
		arm.I("SUBS $%d, %s", lanes, left)
		arm.I("BGT vector")
		arm.Comment("Step back over the surplus lanes.")
		arm.I("ADD %s<<%d, %s", left, bits.TrailingZeros(uint(t.wide)), dst)
		arm.I("ADD %s, %s", batchStep, src)
		arm.I("SUB $1, %s", batches)
		arm.I("CBNZ %s, batch", batches)
	})
	arm.I("RET")
}

// The registers of neonFold, above the eight that its terms fill.
const (
	neonSurplus arm.V = 16 // one mask for each piece of a group
	neonNeutral arm.V = 20
)

func neonFold(t term) {
	arm.Func("fold"+t.name, blockSignature)
	lanes := 16 / t.wide // of one register
	count, batchStep := arm.Field("k", "Terms"), arm.Field("k", "BatchStep")
	neonSetSurplus(t, count)
	prefetch := neonPrefetcher(t)
	dst, src, repeats := arm.Field("k", "Dst"), arm.Field("k", "Src"), arm.Field("k", "Repeats")
	groupDst, groupSrc := arm.NewR(), arm.NewR()
	arm.Label("repeat")
	arm.I("MOVD %s, %s", dst, groupDst)
	arm.I("MOVD %s, %s", src, groupSrc)
	neonGroups(groupDst, groupSrc, arm.Field("k", "TermStep"), func(dst, src, batches arm.R) {
		arm.Label("batch")
		prefetch()
		for _, whole := range []string{"low", "high"} {
			for batch := range lanes {
				t.neonLoad(src, batchStep, arm.V(batch*t.pieces()), t.pieces())
			}
			arm.I("CMP $%d, %s", fan, count)
			arm.I("BEQ %s", whole)
			for v := range arm.V(fan) {
				arm.I("VBIT %s.B16, %s.B16, %s.B16", neonSurplus+v%arm.V(t.pieces()), neonNeutral, v)
			}
			arm.Label(whole)
			sum := fold(0, fan, func(i int) arm.V { return arm.V(i) }, t.neonPairwise)
			arm.I("VST1.P [%s.B16], 16(%s)", sum, dst)
		}
		arm.I("SUBS $%d, %s", 2*lanes, batches)
		arm.I("BGT batch")
	})
	arm.I("ADD %s<<%d, %s", arm.Field("k", "Batches"), bits.TrailingZeros(uint(t.wide)), dst)
	arm.I("ADD %s, %s", arm.Field("k", "RepeatStep"), src)
	arm.I("SUBS $1, %s", repeats)
	arm.I("BGE repeat")
	arm.I("RET")
}

// neonSetSurplus makes, for each piece of a group, a mask of the terms from count
// on, and the value to put in their place: -0 changes no sum.
func neonSetSurplus(t term, count arm.R) {
	r, lanes := arm.NewR(), arrangements[t.wide]
	for i := range fan {
		arm.I("CMP $%d, %s", i, count)
		arm.I("CSETM LS, %s", r)
		arm.I("VMOV %s, %s.%c[%d]", r, neonSurplus+arm.V(i*t.wide/16), lanes[0], i%(16/t.wide))
	}
	if t.float {
		arm.I("MOVD $(1<<%d), %s", 8*t.wide-1, r)
		arm.I("VDUP %s, %s.%s", r, neonNeutral, lanes)
	} else {
		arm.I("VMOVI $0, %s.B16", neonNeutral)
	}
}
