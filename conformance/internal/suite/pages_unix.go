//go:build unix

package suite

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sheaf/sheaf/device"
)

// mapPages returns at least n zero bytes between two pages that fault.
// They take up memory only where they are touched.
func mapPages(n int) (pages []byte, release func() error, err error) {
	page := os.Getpagesize()
	end := (n/page + 2) * page
	all, err := unix.Mmap(-1, 0, end+page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		if err = unix.Mprotect(all[page:end], unix.PROT_READ|unix.PROT_WRITE); err == nil {
			return all[page:end:end], func() error { return unix.Munmap(all) }, nil
		}
		_ = unix.Munmap(all)
	}
	return nil, nil, fmt.Errorf("%w: mapping %d bytes of host memory: %w", device.ErrOutOfMemory, n, err)
}
