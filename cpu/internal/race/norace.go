//go:build !race

package race

import "unsafe"

// Enabled reports whether the race detector is built in.
const Enabled = false

// Read records a read of the n bytes at p.
func Read(unsafe.Pointer, int) {}

// Write records a write of the n bytes at p.
func Write(unsafe.Pointer, int) {}
