package arm

// A Half is a 16-bit float format.
type Half string

// The formats, spelled as in the names of routines.
const (
	Float16  Half = "Float16"
	BFloat16 Half = "BFloat16"
)

// WidenLow converts the low four elements of src to float32 in dst.
func (h Half) WidenLow(src, dst V) {
	map[Half]Op{Float16: FCVTL, BFloat16: SHLL}[h].Emit(dst, src)
}

// WidenHigh converts the high four elements of src to float32 in dst.
func (h Half) WidenHigh(src, dst V) {
	map[Half]Op{Float16: FCVTL2, BFloat16: SHLL2}[h].Emit(dst, src)
}

// Rounder sets up constants, and returns an emitter that rounds the float32 of
// low and high, to nearest even, into eight elements in low. High is lost.
// For bfloat16 it takes the registers from V27 up.
func (h Half) Rounder() func(low, high V) {
	if h == Float16 {
		return func(low, high V) {
			FCVTN.Emit(low, low)
			FCVTN2.Emit(low, high)
		}
	}
	const one, bias, quiet, rounded, ordered V = 27, 28, 29, 30, 31
	Splat(1, one)
	Splat(0x7FFF, bias)
	Splat(1<<22, quiet)
	return func(low, high V) {
		for _, v := range []V{low, high} {
			I("VUSHR $16, %s.S4, %s.S4", v, rounded)
			I("VAND %s.B16, %s.B16, %[2]s.B16", one, rounded)
			I("VADD %s.S4, %s.S4, %[2]s.S4", bias, rounded)
			I("VADD %s.S4, %s.S4, %[2]s.S4", v, rounded)
			FCMEQ4S.Emit(ordered, v, v)
			I("VORR %s.B16, %s.B16, %[2]s.B16", quiet, v)
			I("VBIT %s.B16, %s.B16, %s.B16", ordered, rounded, v)
		}
		I("VUZP2 %s.H8, %s.H8, %[2]s.H8", high, low)
	}
}
