//go:build !purego

package asm

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/sheaf/sheaf/cpu/internal/routine"
)

const vectorISA = routine.AVX2

// The sums of bags of codes fuse some products that are exact.
var hasFMA = cpuid.CPU.Supports(cpuid.FMA3)

func init() {
	if cpuid.CPU.Supports(cpuid.AVX, cpuid.AVX2, cpuid.F16C) {
		routine.Enable(vectorISA)
	}
}
