//go:build !unix && !windows

package hostmem

// canMap is false, so Go's heap stands in for the system.
const canMap = false

func mapBlock(bytes int) ([]byte, error) { return make([]byte, bytes), nil }

func unmapBlock([]byte) error { return nil }

// total is half of WebAssembly's address space. Go's heap ends the process when
// it cannot grow, so some bound is needed.
func total() int64 { return 2 << 30 }
