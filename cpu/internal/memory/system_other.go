//go:build !linux

package memory

import "math"

// available leaves it to mapBlock to fail.
func available() int64 { return math.MaxInt64 }
