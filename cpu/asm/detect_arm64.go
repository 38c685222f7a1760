//go:build !purego

package asm

import "github.com/sheaf/sheaf/cpu/internal/routine"

const vectorISA = routine.NEON

const hasFMA = true

// Go's arm64 port requires NEON, so there is nothing to detect.
func init() { routine.Enable(vectorISA) }
