//go:build !unix && !windows

package memory

func mapBlock(bytes int) ([]byte, error) { return make([]byte, bytes), nil }

func unmapBlock([]byte) {}

// total is half of WebAssembly's address space. Go's heap ends the process when
// it cannot grow, so some bound is needed.
func total() int64 { return 2 << 30 }
