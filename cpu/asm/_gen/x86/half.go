package x86

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A Half is a 16-bit float format.
type Half string

// The formats, spelled as in the names of routines.
const (
	Float16  Half = "Float16"
	BFloat16 Half = "BFloat16"
)

// Widen converts eight elements, in memory or an XMM register, to float32 in the
// YMM register dst.
func (h Half) Widen(src, dst operand.Op) {
	if h == Float16 {
		build.VCVTPH2PS(src, dst)
		return
	}
	build.VPMOVZXWD(src, dst)
	build.VPSLLD(operand.U8(16), dst, dst)
}

// Rounder sets up constants, and returns an emitter that rounds the eight
// float32 of the YMM register src, to nearest even, into a new XMM register.
// For bfloat16 the constants hold three registers.
func (h Half) Rounder() func(src reg.Register) reg.Register {
	if h == Float16 {
		return func(src reg.Register) reg.Register {
			const nearestEven = 0
			out := build.XMM()
			build.VCVTPS2PH(operand.U8(nearestEven), src, out)
			return out
		}
	}
	one, bias, quiet := Splat(1), Splat(0x7FFF), Splat(1<<22)
	return func(src reg.Register) reg.Register {
		const unordered = 3
		out, nan, quieted, high := build.YMM(), build.YMM(), build.YMM(), build.XMM()
		build.VPSRLD(operand.U8(16), src, out)
		build.VPAND(one, out, out)
		build.VPADDD(bias, out, out)
		build.VPADDD(src, out, out)
		build.VCMPPS(operand.U8(unordered), src, src, nan)
		build.VPOR(quiet, src, quieted)
		build.VBLENDVPS(nan, quieted, out, out)
		build.VPSRLD(operand.U8(16), out, out)
		build.VEXTRACTI128(operand.U8(1), out, high)
		build.VPACKUSDW(high, out.AsX(), high)
		return high
	}
}
