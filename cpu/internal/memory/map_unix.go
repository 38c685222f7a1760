//go:build unix

package memory

import "golang.org/x/sys/unix"

func mapBlock(bytes int) ([]byte, error) {
	block, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil && bytes > hugePage {
		adviseHuge(block)
	}
	return block, err
}

// unmapBlock drops the error, since there is no remedy for a block left mapped.
func unmapBlock(block []byte) { _ = unix.Munmap(block) }
