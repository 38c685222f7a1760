//go:build !linux

package hostmem

// These leave it to mapBlock to fail.

func available() int64    { return unlimited }
func addressSpace() int64 { return unlimited }
