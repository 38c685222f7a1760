package routine

import "unsafe"

// Dense holds the routines of the kernels that have no index.
var Dense [ISAs]DenseTable

// A DenseTable holds the routines of Copy and Sum for one instruction set.
type DenseTable struct {
	// Stream copies n bytes past the cache, and StreamZero clears them so.
	// The goroutine must call Fence before another may read them.
	Stream     func(dst, src unsafe.Pointer, n int)
	StreamZero func(dst unsafe.Pointer, n int)
	Fence      func()

	// These convert n elements to float32, or from it.
	WidenFloat16, WidenBFloat16 func(dst, src unsafe.Pointer, n int)
	RoundFloat16, RoundBFloat16 func(dst, src unsafe.Pointer, n int)
}
