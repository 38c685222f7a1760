package suite

import (
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// A queued wrapper with Takes also shares its memory and its streams.

func (b *queuedBuffer) Address() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b.Bytes()))) }

func (w *takingWrapper) Lend(device.Stream, device.Buffer) error { return nil }

func (w *takingWrapper) Borrow(address uintptr, bytes int) (device.Buffer, error) {
	first := *(**byte)(unsafe.Pointer(&address))
	return &queuedBuffer{device.Host(unsafe.Slice(first, bytes)), w.freesBorrowed}, nil
}

func (s *wrapperStream) Handle() (uintptr, error) {
	if s.handle == 0 {
		s.handle = uintptr(unsafe.Pointer(s))
		s.owner.streams.Store(s.handle, s)
	}
	return s.handle, nil
}

func (w *takingWrapper) WrapStream(handle uintptr) (device.Stream, error) {
	s, err := w.Stream()
	first, _ := w.streams.Load(handle)
	own, peer := s.(*wrapperStream), first.(*wrapperStream)
	own.handle = handle
	if !w.wrapsApart {
		own.peer, peer.peer = peer, own
	}
	if w.closesHandle {
		own.Stream = peer.Stream
	}
	return own, err
}
