package main

import (
	"fmt"
	"math/bits"

	"github.com/sheaf/sheaf/cpu/asm/_gen/arm"
)

// neon is the machine for arm64. A vec is a pair of its registers.
type neon struct{}

// temporary holds the addresses that an instruction cannot form. No gp reaches it.
const temporary arm.R = 16

func (r gp) arm() arm.R        { return arm.R(r - 1) }
func (v vec) half(i int) arm.V { return arm.V(2*int(v) + i) }

// arm returns m as a register and an offset.
func (m mem) arm() string {
	if m.index == 0 {
		return fmt.Sprintf("%d(%s)", m.offset, m.base.arm())
	}
	arm.I("ADD %s<<%d, %s, %s", m.index.arm(), bits.TrailingZeros(uint(m.scale)), m.base.arm(), temporary)
	return fmt.Sprintf("%d(%s)", m.offset, temporary)
}

// armIndexed is like arm, for a scalar access of the given number of bytes, which may also take an index.
func (m mem) armIndexed(bytes int) string {
	switch {
	case m.index == 0 || m.offset != 0:
	case m.scale == 1:
		return fmt.Sprintf("(%s)(%s)", m.base.arm(), m.index.arm())
	case m.scale == bytes:
		return fmt.Sprintf("(%s)(%s<<%d)", m.base.arm(), m.index.arm(), bits.TrailingZeros(uint(bytes)))
	}
	return m.arm()
}

// armRegister returns a register that holds m.
func (m mem) armRegister() arm.R {
	if m == at(m.base) {
		return m.base.arm()
	}
	m.armInto(temporary)
	return temporary
}

func (m mem) armInto(dst arm.R) {
	base := m.base.arm()
	if m.index != 0 {
		arm.I("ADD %s<<%d, %s, %s", m.index.arm(), bits.TrailingZeros(uint(m.scale)), base, dst)
		base = dst
	}
	switch {
	case m.offset > 0:
		arm.I("ADD $%d, %s, %s", m.offset, base, dst)
	case m.offset < 0:
		arm.I("SUB $%d, %s, %s", -m.offset, base, dst)
	case base != dst:
		arm.I("MOVD %s, %s", base, dst)
	}
}

func (*neon) begin(name, signature string) { arm.Func(name, signature) }
func (*neon) end()                         { arm.I("RET") }
func (*neon) write(path string)            { arm.Write(path) }

func (m *neon) answer(ok bool) {
	arm.I("MOVD $%d, %s", truth[ok], temporary)
	arm.I("MOVB %s, %s", temporary, arm.ResultSlot(0))
	m.end()
}

func fromArm(r arm.R) gp { return gp(r + 1) }

func (*neon) register() gp        { return fromArm(arm.NewR()) }
func (*neon) arg(name string) gp  { return fromArm(arm.Arg(name)) }
func (*neon) base(list string) gp { return fromArm(arm.SliceBase(list)) }

func (m *neon) flag(name string) gp {
	r := m.register()
	m.reloadFlag(name, r)
	return r
}

func (*neon) reloadFlag(name string, dst gp) { arm.I("MOVBU %s, %s", arm.Slot(name), dst.arm()) }

func (*neon) lastOf(list string) gp {
	r := arm.SliceLen(list)
	arm.I("SUB $1, %s", r)
	return fromArm(r)
}

func (*neon) reload(name string, dst gp) { arm.I("MOVD %s, %s", arm.Slot(name), dst.arm()) }

func (*neon) field(param, name string, dst gp) {
	arm.I("MOVD %s, %s", arm.FieldSlot(param, name), dst.arm())
}

func (*neon) result(r gp, i int) { arm.Result(r.arm(), i) }
func (*neon) label(name string)  { arm.Label(name) }
func (*neon) jump(label string)  { arm.I("B %s", label) }

func (*neon) branch(a gp, c condition, b any, label string) {
	switch b := b.(type) {
	case gp:
		arm.I("CMP %s, %s", b.arm(), a.arm())
	case int:
		arm.I("CMP $%d, %s", b, a.arm())
	}
	arm.I("%s %s", [...]string{eq: "BEQ", ne: "BNE", lt: "BLT", le: "BLE", gt: "BGT", ge: "BGE", notBelow: "BHS"}[c], label)
}

func (*neon) set(n int, dst gp)      { arm.I("MOVD $%d, %s", n, dst.arm()) }
func (*neon) address(of mem, dst gp) { of.armInto(dst.arm()) }
func (*neon) subtract(r, dst gp)     { arm.I("SUB %s, %s", r.arm(), dst.arm()) }
func (*neon) times(r, dst gp)        { arm.I("MUL %s, %s", r.arm(), dst.arm()) }
func (*neon) halve(dst gp)           { arm.I("LSR $1, %s", dst.arm()) }

func (*neon) limit(most, dst gp) {
	arm.I("CMP %s, %s", most.arm(), dst.arm())
	arm.I("CSEL GT, %s, %s, %[2]s", most.arm(), dst.arm())
}

func (*neon) load(bytes int, src mem, dst gp) {
	arm.I("%s %s, %s", map[int]string{1: "MOVBU", 2: "MOVHU", 4: "MOVWU", 8: "MOVD"}[bytes], src.armIndexed(bytes), dst.arm())
}

func (*neon) loadSigned(bytes int, src mem, dst gp) {
	arm.I("%s %s, %s", map[int]string{4: "MOVW", 8: "MOVD"}[bytes], src.armIndexed(bytes), dst.arm())
}

func (*neon) store(bytes int, src gp, dst mem) {
	arm.I("%s %s, %s", map[int]string{1: "MOVB", 2: "MOVH", 4: "MOVW", 8: "MOVD"}[bytes], src.arm(), dst.armIndexed(bytes))
}

// Only pairs can be streamed, but Arm cores stop caching a long run of stores by themselves.
func (m *neon) streamScalar(bytes int, src gp, dst mem) { m.store(bytes, src, dst) }

func (*neon) prefetch(m mem) {
	// The instruction's own offset is a multiple of 8, and never negative.
	if m.offset < 0 || m.offset%8 != 0 {
		arm.I("PRFM (%s), PLDL1KEEP", m.armRegister())
	} else {
		arm.I("PRFM %s, PLDL1KEEP", m.arm())
	}
}

var scalarMoves = map[int]string{4: "FMOVS", 8: "FMOVD"}

func (*neon) loadVector(bytes int, src mem, dst vec) {
	switch low := dst.half(0); bytes {
	case 2:
		arm.I("VLD1R (%s), [%s.H4]", src.armRegister(), low)
	case 16:
		arm.I("FMOVQ %s, %s", src.arm(), low.F())
	case 32:
		arm.I("FLDPQ %s, (%s, %s)", src.arm(), low.F(), dst.half(1).F())
	default:
		arm.I("%s %s, %s", scalarMoves[bytes], src.armIndexed(bytes), low.F())
	}
}

func (*neon) storeVector(bytes int, src vec, dst mem) {
	switch low := src.half(0); bytes {
	case 16:
		arm.I("FMOVQ %s, %s", low.F(), dst.arm())
	case 32:
		arm.I("FSTPQ (%s, %s), %s", low.F(), src.half(1).F(), dst.arm())
	default:
		arm.I("%s %s, %s", scalarMoves[bytes], low.F(), dst.armIndexed(bytes))
	}
}

func (*neon) stream(src vec, dst mem) { arm.STNP(src.half(0), src.half(1), dst.armRegister(), 0) }

func (m *neon) loadWidened(t dtype, bytes int, src mem, dst vec) {
	m.loadVector(bytes/2, src, dst)
	if bytes == vectorBytes {
		arm.Half(t).WidenHigh(dst.half(0), dst.half(1))
	}
	arm.Half(t).WidenLow(dst.half(0), dst.half(0))
}

var (
	sxtl  = arm.Op{Syntax: "sxtl v%d.2d, v%d.2s", Base: 0x0F20A400}
	sxtl2 = arm.Op{Syntax: "sxtl2 v%d.2d, v%d.4s", Base: 0x4F20A400}
	xtn   = arm.Op{Syntax: "xtn v%d.2s, v%d.2d", Base: 0x0EA12800}
)

func (m *neon) loadExtended(src mem, dst vec) {
	m.loadVector(vectorBytes/2, src, dst)
	sxtl2.Emit(dst.half(1), dst.half(0))
	sxtl.Emit(dst.half(0), dst.half(0))
}

func (*neon) broadcastArg(t dtype, name string, dst vec) {
	arm.I("%s %s, %s", scalarMoves[t.size()], arm.Slot(name), dst.half(1).F())
	for i := range 2 {
		arm.I("VDUP %s.%c[0], %s.%s", dst.half(1), arrangements[t][0], dst.half(i), arrangements[t])
	}
}

var arrangements = map[dtype]string{f16: "H4", f32: "S4", f64: "D2"}

func (*neon) broadcast(t dtype, src mem, dst vec) {
	arm.I("VLD1R (%s), [%s.%s]", src.armRegister(), dst.half(0), arrangements[t])
	if t == f16 {
		arm.FCVTL.Emit(dst.half(0), dst.half(0))
	}
	copyHalf(dst)
}

func (*neon) splat(src gp, dst vec) {
	for i := range 2 {
		arm.I("VDUP %s, %s.D2", src.arm(), dst.half(i))
	}
}

func (*neon) anyNegative(src vec, dst gp) {
	orLanes(src, dst.arm())
	arm.I("LSR $63, %s", dst.arm())
}

func (*neon) branchIfZero(v vec, label string) {
	const all = temporary + 1
	orLanes(v, all)
	arm.I("CBZ %s, %s", all, label)
}

// orLanes merges the int64s of src.
func orLanes(src vec, dst arm.R) {
	const both arm.V = 26 // below the rounder's
	arm.I("VORR %s.B16, %s.B16, %s.B16", src.half(0), src.half(1), both)
	arm.I("VMOV %s.D[0], %s", both, dst)
	arm.I("VMOV %s.D[1], %s", both, temporary)
	arm.I("ORR %s, %s", temporary, dst)
}

func (*neon) rounder(t dtype) func(low, high vec) {
	round := arm.Half(t).Rounder()
	return func(low, high vec) {
		round(low.half(0), low.half(1))
		round(high.half(0), high.half(1))
		arm.I("VMOV %s.B16, %s.B16", high.half(0), low.half(1))
	}
}

// threeWay describes an instruction whose three vectors have one arrangement.
func threeWay(name, lanes string, base uint32) arm.Op {
	return arm.Op{Syntax: fmt.Sprintf("%s v%%d.%s, v%%d.%[2]s, v%%d.%[2]s", name, lanes), Base: base}
}

// FMIN and FMAX treat NaNs and zeros as Go does.
var neonForms = map[form]arm.Op{
	{add, f32}:       arm.FADD4S,
	{add, f64}:       arm.FADD2D,
	{add, i32}:       threeWay("add", "4s", 0x4EA08400),
	{add, i64}:       threeWay("add", "2d", 0x4EE08400),
	{multiply, f32}:  threeWay("fmul", "4s", 0x6E20DC00),
	{multiply, f64}:  threeWay("fmul", "2d", 0x6E60DC00),
	{multiply, i64}:  {Syntax: "umull v%d.2d, v%d.2s, v%d.2s", Base: 0x2EA0C000},
	{divide, f32}:    threeWay("fdiv", "4s", 0x6E20FC00),
	{divide, f64}:    threeWay("fdiv", "2d", 0x6E60FC00),
	{root, f32}:      {Syntax: "fsqrt v%d.4s, v%d.4s", Base: 0x6EA1F800},
	{root, f64}:      {Syntax: "fsqrt v%d.2d, v%d.2d", Base: 0x6EE1F800},
	{minimum, f32}:   threeWay("fmin", "4s", 0x4EA0F400),
	{minimum, f64}:   threeWay("fmin", "2d", 0x4EE0F400),
	{maximum, f32}:   threeWay("fmax", "4s", 0x4E20F400),
	{maximum, f64}:   threeWay("fmax", "2d", 0x4E60F400),
	{multiply, i32}:  threeWay("mul", "4s", 0x4EA09C00),
	{minimum, i32}:   threeWay("smin", "4s", 0x4EA06C00),
	{maximum, i32}:   threeWay("smax", "4s", 0x4EA06400),
	{minimum, u32}:   threeWay("umin", "4s", 0x6EA06C00),
	{maximum, u32}:   threeWay("umax", "4s", 0x6EA06400),
	{subtract, i64}:  threeWay("sub", "2d", 0x6EE08400),
	{and, i64}:       threeWay("and", "16b", 0x4E201C00),
	{andNot, i64}:    threeWay("bic", "16b", 0x4E601C00),
	{or, i64}:        threeWay("orr", "16b", 0x4EA01C00),
	{equal, i64}:     threeWay("cmeq", "2d", 0x6EE08C00),
	{greater, i64}:   threeWay("cmgt", "2d", 0x4EE03400),
	{greater, i32}:   threeWay("cmgt", "4s", 0x4EA03400),
	{xor, i64}:       threeWay("eor", "16b", 0x6E201C00),
	{subtract, f32}:  threeWay("fsub", "4s", 0x4EA0D400),
	{shiftLeft, i32}: threeWay("ushl", "4s", 0x6EA04400),
	{subtract, i8}:   threeWay("sub", "16b", 0x6E208400),
	{equal, i8}:      threeWay("cmeq", "16b", 0x6E208C00),
	{lookUp, i8}:     {Syntax: "tbl v%d.16b, {v%d.16b}, v%d.16b", Base: 0x4E000000},
}

func (m *neon) applyLoaded(o op, t dtype, bytes int, a vec, b mem, dst vec) {
	m.loadVector(bytes, b, term)
	m.apply(o, t, bytes, a, term, dst)
}

func (*neon) apply(o op, t dtype, bytes int, va, vb, dst vec) {
	for i := range (bytes + 15) / 16 {
		a, b := va.half(i), vb.half(i)
		if o == root {
			neonForms[form{o, t}].Emit(dst.half(i), a)
			continue
		}
		if (form{o, t}) == (form{multiply, i64}) {
			xtn.Emit(scratch1.half(i), a)
			xtn.Emit(scratch2.half(i), b)
			a, b = scratch1.half(i), scratch2.half(i)
		}
		neonForms[form{o, t}].Emit(dst.half(i), a, b)
	}
}
