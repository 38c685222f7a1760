// Package hostmem asks the operating system for memory, and whether it has any.
//
// Go ends the process when its heap cannot grow, and Linux ends one that touches
// more than it can hold, so a size that a user chose is checked first.
package hostmem

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/sheaf/sheaf/device"
)

// HugePage is the size and alignment of a huge page.
const HugePage = 2 << 20

// askEvery is how many bytes go by between looks at what the system has left.
// A look reads several files, at a small part of the cost of touching so much.
const askEvery = 16 << 20

// unasked counts the bytes since the last look that found room.
var unasked atomic.Int64

// Total returns the bytes that this process may use, or 0 if that is unknown.
func Total() int64 { return totalOnce() }

var totalOnce = sync.OnceValue(total)

// Check returns a [device.ErrOutOfMemory] if Go's heap may be unable to grow by so
// many bytes. It asks the system only once in every few megabytes.
func Check(bytes int) error {
	if !due(bytes) {
		return nil
	}
	// The heap grows by whole arenas, of up to 64 MiB.
	const arena = 64 << 20
	if bytes > math.MaxInt-arena {
		return fmt.Errorf("%w: %d bytes exceed the address space", device.ErrOutOfMemory, bytes)
	}
	if err := ask(bytes); err != nil {
		return err
	}
	// Only a trial shows whether the address space and the commit limit allow it.
	if err := probe(bytes + arena); err != nil {
		unasked.Store(askEvery)
		return fmt.Errorf("%w: %w", device.ErrOutOfMemory, err)
	}
	return nil
}

// Map returns a block outside Go's heap, with huge pages where the system has
// them, or a [device.ErrOutOfMemory].
func Map(bytes int) ([]byte, error) {
	if due(bytes) {
		if err := ask(bytes); err != nil {
			return nil, err
		}
	}
	block, err := mapBlock(bytes)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", device.ErrOutOfMemory, err)
	}
	return block, nil
}

// Unmap gives back a block from [Map]. There is no remedy if that fails.
func Unmap(block []byte) { _ = unmapBlock(block) }

func due(bytes int) bool { return unasked.Add(int64(min(bytes, askEvery))) >= askEvery }

// ask requires room for so many bytes, and for those until the next look.
func ask(bytes int) error {
	left := available() - askEvery
	if total := Total(); total > 0 {
		left = min(left, total)
	}
	if int64(bytes) > left {
		return fmt.Errorf("%w: the system has %d bytes to spare", device.ErrOutOfMemory, max(left, 0))
	}
	unasked.Store(0)
	return nil
}

func probe(bytes int) error {
	if !canMap {
		return nil
	}
	block, err := mapBlock(bytes)
	if err != nil {
		return err
	}
	return unmapBlock(block)
}
