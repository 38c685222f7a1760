package reclaim

import (
	"errors"
	"runtime/debug"

	"github.com/sheaf/sheaf/device"
)

// caches give back the memory that allocators keep for reuse.
var caches []func()

// AddCache has [Retry] call drop, which empties a cache. It is for init functions.
func AddCache(drop func()) { caches = append(caches, drop) }

// Retry calls alloc until it returns something other than [device.ErrOutOfMemory],
// or nothing is left to reclaim. The caller must hold no lock that freeing needs.
func Retry(alloc func() error) error {
	err := alloc()
	for _, remedy := range [...]func(){process.wait, shrinkHeap} {
		if !errors.Is(err, device.ErrOutOfMemory) || errors.Is(err, errFinal) {
			return err
		}
		remedy()
		for _, drop := range caches {
			drop()
		}
		err = alloc()
	}
	return Final(err)
}

// shrinkHeap gives Go's idle pages to the system. Its collection is the second in
// a row, which is the one that empties a sync.Pool.
func shrinkHeap() {
	debug.FreeOSMemory()
	awaitCleanups()
}

// Final marks err, if it is not nil, as one that no collection can cure, so that
// Retry returns it at once.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return finalError{err}
}

var errFinal = errors.New("nothing is left to reclaim")

type finalError struct{ error }

func (e finalError) Unwrap() error      { return e.error }
func (finalError) Is(target error) bool { return target == errFinal }
