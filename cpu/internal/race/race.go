//go:build race

package race

import (
	"runtime"
	"unsafe"
)

// Enabled reports whether the race detector is built in.
const Enabled = true

// Read records a read of the n bytes at p.
func Read(p unsafe.Pointer, n int) { runtime.RaceReadRange(p, n) }

// Write records a write of the n bytes at p.
func Write(p unsafe.Pointer, n int) { runtime.RaceWriteRange(p, n) }
