//go:build !linux

package hostmem

import "math"

// available leaves it to mapBlock to fail.
func available() int64 { return math.MaxInt64 }
