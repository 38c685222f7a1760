package hostmem

import "github.com/sheaf/sheaf/device"

// An Origin, embedded in a buffer, says where its memory came from. Only this
// module can name the type, so no other device's buffer is ever mistaken for one.
type Origin struct{ GoHeap bool }

func (o *Origin) origin() Origin { return *o }

// InGoHeap reports whether b is known to be memory that Go's collector counts, and
// reclaims if Free is never called.
func InGoHeap(b device.Buffer) bool {
	known, ok := b.(interface{ origin() Origin })
	return ok && known.origin().GoHeap
}
