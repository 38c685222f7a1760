//go:build unix

package hostmem

import "golang.org/x/sys/unix"

const canMap = true

func mapBlock(bytes int) ([]byte, error) {
	block, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil && bytes > HugePage {
		adviseHuge(block)
	}
	return block, err
}

func unmapBlock(block []byte) error { return unix.Munmap(block) }
