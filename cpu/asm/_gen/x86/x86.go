// Package x86 holds what the generators of AVX2 routines share, on top of avo.
package x86

import (
	"flag"
	"log"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Func begins a routine. Its Go declaration is written by hand, beside its twin.
func Func(name, signature string) {
	build.Function(name)
	build.Attributes(attr.NOSPLIT)
	// avo resolves no imports here, and one pointer is laid out like another.
	build.SignatureExpr(strings.ReplaceAll(signature, "unsafe.Pointer", "*byte"))
}

// Write writes the routines to the named file. It is called once, at the end.
func Write(path string) {
	build.ConstraintExpr("!purego")
	if err := flag.Set("out", path); err != nil {
		log.Fatal(err)
	}
	build.Generate()
}

// Arg loads a parameter that is a pointer or a 64-bit integer into a new register.
func Arg(name string) reg.GPVirtual {
	r := build.GP64()
	build.Load(build.Param(name), r)
	return r
}

// Return ends a routine that has used 256-bit registers.
func Return() {
	build.VZEROUPPER() // compiled Go uses SSE encodings
	build.RET()
}

// Splat returns a new YMM register with the given bits in each 32-bit lane.
func Splat(bits uint32) reg.VecVirtual {
	r, v := build.GP32(), build.YMM()
	build.MOVL(operand.U32(bits), r)
	build.VMOVD(r, v.AsX())
	build.VPBROADCASTD(v.AsX(), v)
	return v
}
