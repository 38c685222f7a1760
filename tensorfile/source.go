package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/hostmem"
)

// A region is memory that tensors may lie in. It lasts as long as its lease.
type region struct {
	lease *core.Lease
	bytes []byte
}

// allocate takes memory from the CPU device, where too much is an error.
// From the Go heap it would end the process.
func allocate(size int64) (region, error) {
	if size > math.MaxInt {
		return region{}, fmt.Errorf("%w: %d bytes do not fit in this machine's address space", device.ErrOutOfMemory, size)
	}
	buffer, err := cpu.Stream().Device().Alloc(int(size))
	if err != nil {
		return region{}, err
	}
	return newRegion(buffer.(device.HostBuffer), size), nil
}

// newRegion takes over a buffer. Forgetting it counts as forgetting cost bytes.
func newRegion(buffer device.HostBuffer, cost int64) region {
	return region{core.NewMapping(buffer, cost), buffer.Bytes()}
}

func (r region) cut(offset, size int64) region {
	return region{r.lease, r.bytes[offset : offset+size : offset+size]}
}

func (r region) close() {
	if r.lease != nil {
		r.lease.Close()
	}
}

// A source is the bytes of one file: all in memory, or else read on demand.
type source struct {
	io.ReaderAt
	size  int64
	whole region   // if in memory
	file  *os.File // if not

	metadata func(metadataVisitor) error // set by a format that has any
}

func inMemory(r region) *source {
	return &source{ReaderAt: bytes.NewReader(r.bytes), size: int64(len(r.bytes)), whole: r}
}

func openSource(path string) (src *source, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if src == nil || src.file == nil {
			file.Close() // a mapping outlives it
		}
	}()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a directory; name a file in it, such as model.safetensors or the index JSON")
	case !info.Mode().IsRegular() || info.Size() == 0:
		return readStream(file)
	case info.Size() <= smallFile:
		return readWhole(file, info.Size())
	}
	if r, ok := mapWhole(file, info.Size()); ok {
		return inMemory(r), nil
	}
	return &source{ReaderAt: file, size: info.Size(), file: file}, nil
}

func readWhole(file io.Reader, size int64) (*source, error) {
	r, err := allocate(size)
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(file, r.bytes); err != nil {
		r.close()
		return nil, err
	}
	return inMemory(r), nil
}

// readStream reads a pipe or the like to its end, unless it starts wrong.
func readStream(stream io.Reader) (*source, error) {
	head, err := io.ReadAll(io.LimitReader(stream, headSize))
	if err != nil {
		return nil, err
	}
	if sniff(string(head)) == formatOther {
		return nil, describeOther(string(head))
	}
	r, size := region{bytes: head}, len(head)
	for size == len(r.bytes) {
		if r, err = grow(r); err != nil {
			return nil, err
		}
		n, err := io.ReadFull(stream, r.bytes[size:])
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			r.close()
			return nil, err
		}
		size += n
	}
	return inMemory(r.cut(0, int64(size))), nil
}

// grow moves r to a region of twice the size.
func grow(r region) (region, error) {
	defer r.close()
	size := int64(len(r.bytes))
	if size >= maxLoaded {
		return region{}, fmt.Errorf("the pipe reaches the limit of %d bytes; save it to a file first", int64(maxLoaded))
	}
	larger, err := allocate(2 * size)
	copy(larger.bytes, r.bytes)
	return larger, err
}

// section reads from offset to the end.
func (s *source) section(offset int64) io.Reader {
	return io.NewSectionReader(s, offset, s.size-offset)
}

// bytes returns a part of the file, which must not be changed or used after close.
func (s *source) bytes(offset, size int64) ([]byte, error) {
	if s.whole.lease != nil {
		return s.whole.cut(offset, size).bytes, nil
	}
	if err := hostmem.Check(int(size)); err != nil {
		return nil, err
	}
	part := make([]byte, size)
	_, err := io.ReadFull(s.section(offset), part)
	return part, withoutPath(err)
}

// peek returns up to headSize bytes from offset on.
func (s *source) peek(offset int64) string {
	var head [headSize]byte
	n, _ := s.ReadAt(head[:], offset) // short at the end of the file
	return string(head[:n])
}

func (s *source) close() error {
	s.whole.close()
	if s.file != nil {
		return s.file.Close()
	}
	return nil
}
