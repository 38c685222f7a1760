package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sheaf/sheaf/cpu/asm/_gen/x86"
)

// avx2 is the machine for amd64.
type avx2 struct {
	used   gp
	opened map[vec]operand.Mem // where on the stack their copies lie
}

var (
	generals = []reg.GPPhysical{
		1: reg.RAX, reg.RBX, reg.RCX, reg.RDX, reg.RSI, reg.RDI,
		reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15,
	}
	ymms = []reg.VecPhysical{
		reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7,
		reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15,
	}
)

// The vectors that a machine keeps for itself.
const scratch1, scratch2 vec = 14, 15

func (v vec) x86(bytes int) reg.Register {
	if bytes < vectorBytes {
		return ymms[v].AsX()
	}
	return ymms[v]
}

func (m mem) x86() operand.Mem {
	out := operand.Mem{Base: generals[m.base], Disp: m.offset}
	if m.index != 0 {
		out.Index, out.Scale = generals[m.index], uint8(m.scale)
	}
	return out
}

func (m *avx2) begin(name, signature string) {
	m.used, m.opened = 0, map[vec]operand.Mem{}
	x86.Func(name, signature)
}

func (*avx2) end()              { x86.Return() }
func (*avx2) write(path string) { x86.Write(path) }

func (m *avx2) answer(ok bool) {
	build.MOVB(operand.U8(truth[ok]), reg.AL)
	build.Store(reg.AL, build.ReturnIndex(0))
	m.end()
}

func (m *avx2) register() gp {
	m.used++
	return m.used
}

func (m *avx2) arg(name string) gp {
	build.Load(build.Param(name), generals[m.register()])
	return m.used
}

func (m *avx2) flag(name string) gp { return m.arg(name) } // avo extends it

func (m *avx2) base(list string) gp {
	build.Load(build.Param(list).Base(), generals[m.register()])
	return m.used
}

func (m *avx2) lastOf(list string) gp {
	build.DECQ(build.Load(build.Param(list).Len(), generals[m.register()]))
	return m.used
}

func (*avx2) reload(name string, dst gp) { build.Load(build.Param(name), generals[dst]) }

func (m *avx2) reloadFlag(name string, dst gp) { m.reload(name, dst) }

func (*avx2) field(param, name string, dst gp) {
	build.Load(build.Param(param).Field(name), generals[dst])
}

func (*avx2) result(r gp, i int) { build.Store(generals[r], build.ReturnIndex(i)) }
func (*avx2) label(name string)  { build.Label(name) }
func (*avx2) jump(label string)  { build.JMP(operand.LabelRef(label)) }

func (*avx2) branch(a gp, c condition, b any, label string) {
	switch b := b.(type) {
	case gp:
		build.CMPQ(generals[a], generals[b])
	case int:
		build.CMPQ(generals[a], operand.I32(b))
	}
	jumps := [...]func(operand.Op){eq: build.JEQ, ne: build.JNE, lt: build.JLT, le: build.JLE, gt: build.JGT, ge: build.JGE, notBelow: build.JCC}
	jumps[c](operand.LabelRef(label))
}

func (*avx2) set(n int, dst gp) { build.MOVQ(operand.I32(n), generals[dst]) }

func (*avx2) address(of mem, dst gp) {
	if of == at(of.base) {
		build.MOVQ(generals[of.base], generals[dst])
	} else {
		build.LEAQ(of.x86(), generals[dst])
	}
}

func (*avx2) subtract(r, dst gp) { build.SUBQ(generals[r], generals[dst]) }
func (*avx2) times(r, dst gp)    { build.IMULQ(generals[r], generals[dst]) }
func (*avx2) halve(dst gp)       { build.SHRQ(operand.U8(1), generals[dst]) }

func (*avx2) limit(most, dst gp) {
	build.CMPQ(generals[dst], generals[most])
	build.CMOVQGT(generals[most], generals[dst])
}

type mover = func(src, dst operand.Op)

func (*avx2) load(bytes int, src mem, dst gp) {
	if r := generals[dst]; bytes == intBytes {
		build.MOVQ(src.x86(), r)
	} else {
		map[int]mover{1: build.MOVBLZX, 2: build.MOVWLZX, 4: build.MOVL}[bytes](src.x86(), r.As32())
	}
}

func (*avx2) loadSigned(bytes int, src mem, dst gp) {
	map[int]mover{4: build.MOVLQSX, 8: build.MOVQ}[bytes](src.x86(), generals[dst])
}

func (*avx2) store(bytes int, src gp, dst mem) {
	r := generals[src]
	part := map[int]reg.Register{1: r.As8(), 2: r.As16(), 4: r.As32(), 8: r}[bytes]
	map[int]mover{1: build.MOVB, 2: build.MOVW, 4: build.MOVL, 8: build.MOVQ}[bytes](part, dst.x86())
}

func (*avx2) streamScalar(bytes int, src gp, dst mem) {
	if bytes == intBytes {
		build.MOVNTIQ(generals[src], dst.x86())
	} else {
		build.MOVNTIL(generals[src].As32(), dst.x86())
	}
}

func (*avx2) prefetch(at mem) { build.PREFETCHT0(at.x86()) }

func moveVector(bytes int, src, dst operand.Op) {
	switch bytes {
	case 2:
		build.VPBROADCASTW(src, dst) // the only load of just two bytes; they are never stored
	case 4:
		build.VMOVD(src, dst)
	case 8:
		build.VMOVQ(src, dst)
	default:
		build.VMOVDQU(src, dst)
	}
}

func (*avx2) loadVector(bytes int, src mem, dst vec)  { moveVector(bytes, src.x86(), dst.x86(bytes)) }
func (*avx2) storeVector(bytes int, src vec, dst mem) { moveVector(bytes, src.x86(bytes), dst.x86()) }
func (*avx2) stream(src vec, dst mem)                 { build.VMOVNTDQ(ymms[src], dst.x86()) }
func (*avx2) loadExtended(src mem, dst vec)           { build.VPMOVSXDQ(src.x86(), ymms[dst]) }
func (*avx2) anyNegative(src vec, dst gp)             { build.VMOVMSKPD(ymms[src], generals[dst].As32()) }

func (m *avx2) loadWidened(t dtype, bytes int, src mem, dst vec) {
	var halves operand.Op = src.x86()
	if bytes < vectorBytes/2 {
		m.loadVector(bytes/2, src, dst)
		halves = dst.x86(bytes)
	}
	x86.Half(t).Widen(halves, dst.x86(bytes))
}

func (*avx2) rounder(t dtype) func(low, high vec) {
	round := x86.Half(t).Rounder()
	return func(low, high vec) {
		build.VMOVDQA(round(ymms[high]), ymms[high].AsX())
		build.VMOVDQA(round(ymms[low]), ymms[low].AsX())
		build.VINSERTI128(operand.U8(1), ymms[high].AsX(), ymms[low], ymms[low])
	}
}

func (*avx2) branchIfZero(v vec, label string) {
	build.VPTEST(ymms[v], ymms[v])
	build.JEQ(operand.LabelRef(label))
}

var avx2Broadcasts = map[dtype]func(...operand.Op){f32: build.VBROADCASTSS, f64: build.VBROADCASTSD}

func (m *avx2) broadcast(t dtype, src mem, dst vec) {
	if t == f16 {
		m.loadVector(t.size(), src, dst)
		m.convert(f16, f32, dst, dst)
		return
	}
	avx2Broadcasts[t](src.x86(), ymms[dst])
}

func (*avx2) broadcastArg(t dtype, name string, dst vec) {
	build.Load(build.Param(name), ymms[dst].AsX())
	avx2Broadcasts[t](ymms[dst].AsX(), ymms[dst])
}

func (*avx2) splat(src gp, dst vec) {
	build.VMOVQ(generals[src], ymms[dst].AsX())
	build.VPBROADCASTQ(ymms[dst].AsX(), ymms[dst])
}

var avx2Forms = map[form]func(...operand.Op){
	{add, f32}: build.VADDPS, {add, f64}: build.VADDPD, {add, i32}: build.VPADDD, {add, i64}: build.VPADDQ,
	{multiply, f32}: build.VMULPS, {multiply, f64}: build.VMULPD, {multiply, i64}: build.VPMULUDQ,
	{root, f32}: build.VSQRTPS, {root, f64}: build.VSQRTPD,
	{divide, f32}: build.VDIVPS, {divide, f64}: build.VDIVPD,
	{minimum, f32}: build.VMINPS, {minimum, f64}: build.VMINPD,
	{maximum, f32}: build.VMAXPS, {maximum, f64}: build.VMAXPD,
	{multiply, i32}: build.VPMULLD, {minimum, i32}: build.VPMINSD, {maximum, i32}: build.VPMAXSD,
	{minimum, u32}: build.VPMINUD, {maximum, u32}: build.VPMAXUD,
	{subtract, i64}: build.VPSUBQ, {equal, i64}: build.VPCMPEQQ, {greater, i64}: build.VPCMPGTQ,
	{greater, i32}:  build.VPCMPGTD,
	{subtract, f32}: build.VSUBPS, {shiftLeft, i32}: build.VPSLLVD,
	{subtract, i8}: build.VPSUBB, {equal, i8}: build.VPCMPEQB, {lookUp, i8}: build.VPSHUFB,
}

func (m *avx2) applyLoaded(o op, t dtype, bytes int, a vec, b mem, dst vec) {
	if bytes >= vectorBytes/2 && (o == add || o == multiply) {
		avx2Forms[form{o, t}](b.x86(), a.x86(bytes), dst.x86(bytes))
		return
	}
	if scalar := map[dtype]func(...operand.Op){f32: build.VADDSS, f64: build.VADDSD}[t]; scalar != nil && o == add && bytes == t.size() {
		scalar(b.x86(), a.x86(bytes), dst.x86(bytes))
		return
	}
	m.loadVector(bytes, b, term)
	m.apply(o, t, bytes, a, term, dst)
}

func (*avx2) apply(o op, t dtype, bytes int, va, vb, vdst vec) {
	a, b, dst, s1, s2 := va.x86(bytes), vb.x86(bytes), vdst.x86(bytes), scratch1.x86(bytes), scratch2.x86(bytes)
	instruction := avx2Forms[form{o, t}]
	if (o == minimum || o == maximum) && t != f32 && t != f64 {
		instruction(b, a, dst)
		return
	}
	// Given a NaN or two zeros, VMINPS and VMAXPS return a fixed operand, so both orders are merged.
	switch o {
	case minimum:
		instruction(a, b, s1)
		instruction(b, a, dst)
		build.VPOR(s1, dst, dst)
	case maximum:
		const unordered = 3
		map[dtype]func(...operand.Op){f32: build.VCMPPS, f64: build.VCMPPD}[t](operand.U8(unordered), a, b, s2)
		instruction(a, b, s1)
		instruction(b, a, dst)
		build.VPAND(s1, dst, dst)
		build.VPOR(s2, dst, dst)
	case root:
		instruction(a, dst)
	case and:
		build.VPAND(b, a, dst)
	case andNot:
		build.VPANDN(a, b, dst)
	case xor:
		build.VPXOR(b, a, dst)
	case or:
		build.VPOR(b, a, dst)
	default:
		instruction(b, a, dst)
	}
}
