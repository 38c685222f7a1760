//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"unsafe"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// A location is a byte of a buffer, counted from the start of its block.
type location struct {
	buffer *buffer
	offset int
}

// locate takes a buffer that the job has claimed.
func locate(b device.Buffer, offset int) location {
	own, ok := b.(*buffer)
	if !ok {
		return location{}
	}
	return location{own, own.start + offset}
}

func (l location) plus(bytes int) location { return location{l.buffer, l.offset + bytes} }
func (l location) address() acl.Address    { return l.buffer.block.address + acl.Address(l.offset) }
func (l location) aligned() bool           { return l.offset%acl.Alignment == 0 }

// transfer does the work of Device.Copy. ACL cannot queue a copy of Go's memory,
// so one that involves the host waits for the stream.
func (j *job) transfer(dst, src device.Span) {
	dstBytes, dstBuffer := split(dst)
	srcBytes, srcBuffer := split(src)
	if !j.claim(dstBuffer, srcBuffer) || dst.Len == 0 {
		return
	}
	to, from := locate(dstBuffer, dst.Offset), locate(srcBuffer, src.Offset)
	switch {
	case dstBuffer != nil && srcBuffer != nil:
		j.copyBytes(to, from, dst.Len)
	case dstBuffer != nil:
		if j.wait() {
			j.fail(j.context.Upload(to.address(), srcBytes))
		}
	case srcBuffer != nil:
		j.download(dstBytes, from)
	default:
		copy(dstBytes, srcBytes)
	}
}

// split returns a span's bytes if they are the host's, and otherwise its buffer.
func split(s device.Span) ([]byte, device.Buffer) {
	if host, ok := s.Buffer.(device.HostBuffer); ok {
		return host.Bytes()[s.Offset:][:s.Len], nil
	}
	return nil, s.Buffer
}

func (j *job) copyBytes(dst, src location, bytes int) {
	switch {
	case j.err != nil:
	case dst.aligned() && src.aligned():
		j.fail(j.stream.queue.Copy(dst.address(), src.address(), bytes))
	case j.wait():
		j.fail(j.context.Copy(dst.address(), src.address(), bytes))
	}
}

func (j *job) zeroBytes(dst location, bytes int) {
	if j.err == nil {
		j.fail(j.stream.queue.Zero(dst.address(), bytes))
	}
}

func (j *job) download(dst []byte, src location) {
	if j.wait() {
		j.fail(j.context.Download(dst, src.address()))
	}
}

// fetch waits for element i of an int64 array.
func (j *job) fetch(x array, i int) int64 {
	x.location = x.plus(i * x.dtype.Size())
	return j.fetchAll(x.reshape())[0]
}

// fetchAll waits for an int64 array.
func (j *job) fetchAll(x array) []int64 {
	values := make([]int64, x.len())
	j.download(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), x.bytes()), x.location)
	return values
}
