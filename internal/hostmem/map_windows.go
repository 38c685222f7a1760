package hostmem

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

const canMap = true

// mapBlock commits its pages, so Windows itself refuses more than it can hold.
func mapBlock(bytes int) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(bytes), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), bytes), nil
}

func unmapBlock(block []byte) error {
	return windows.VirtualFree(uintptr(unsafe.Pointer(&block[0])), 0, windows.MEM_RELEASE)
}

func total() int64 { return 0 }
