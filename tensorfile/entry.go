package tensorfile

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"sync"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/hostmem"
	"github.com/sheaf/sheaf/tensor"
)

// The limits, which the package's comment states.
const (
	maxRank      = device.MaxRank
	maxAxes      = 64          // NumPy's limit on rank; past it a whole file is refused, and not just the tensor
	maxTensors   = 2_000_000   // more than a safetensors header can hold
	maxNPYHeader = 1 << 20     // a real one is under 1 KiB, and NumPy stops at 10,000 bytes
	maxHeader    = 100_000_000 // the safetensors format's limit, applied to all that lists tensors
	maxShards    = 10_000      // each takes one of a process's 65,530 mappings

	// maxLoaded bounds what is inflated or taken from a pipe, whose true size
	// nothing vouches for: 4 GiB, or half of what an int can count.
	maxLoaded = min(4<<30, math.MaxInt/2+1)
)

var errTooManyTensors = fmt.Errorf("it lists more than the limit of %d tensors", maxTensors)

var hostIsBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// An Entry describes one tensor of a file.
type Entry struct {
	Name  string       // empty in a .npy file; it may hold any bytes, so quote it to print it
	DType tensor.DType // zero if Sheaf has no such dtype
	Shape []int

	// Format is how a quantised or float8 tensor is decoded, and otherwise Plain.
	// DType and Shape describe its bytes, as [File.Tensor] returns them.
	Format tensor.Format

	// Err says why the tensor cannot be read, if that is known without reading it.
	// For a sound tensor of a kind that Sheaf lacks, it wraps [errors.ErrUnsupported].
	Err error
}

// A stored is an entry with the place and layout of its data.
type stored struct {
	Entry
	source       *source
	member       *member // set in an .npz file
	offset, size int64   // in the member if there is one, else in the source
	bigEndian    bool
	fortran      bool

	loading sync.Mutex
	loaded  region // a copy of the data, if it cannot be used where it lies
}

// entryBytes is a generous guess at the memory that listing one tensor takes.
const entryBytes = 512

// newEntry starts an entry, unless a long list of them has used up the memory.
func newEntry[T string | []byte](name T, src *source) (*stored, error) {
	if err := hostmem.Check(entryBytes + len(name)); err != nil {
		return nil, err
	}
	return &stored{Entry: Entry{Name: string(name)}, source: src}, nil
}

// setShape records a shape that a file claims, or sets e.Err if no tensor can have it.
func (e *stored) setShape(dims []int64) {
	if len(dims) > maxRank {
		e.Err = unsupportedf("the rank is %d, above the limit of %d", len(dims), maxRank)
		return
	}
	if slices.ContainsFunc(dims, func(n int64) bool { return n > math.MaxInt }) {
		e.Err = unsupportedf("the shape %v is too large for a %d-bit machine", dims, strconv.IntSize)
		return
	}
	e.Shape = make([]int, len(dims))
	for i, n := range dims {
		e.Shape[i] = int(n)
	}
}

// byteSize returns the size of a dense tensor with the given elements.
func byteSize(elementSize int, dims []int64) (int64, error) {
	shown := dims[:min(len(dims), maxRank)]
	if i := slices.IndexFunc(dims, func(n int64) bool { return n < 0 }); i >= 0 {
		return 0, fmt.Errorf("the shape %v has the negative length %d", shown, dims[i])
	}
	if slices.Contains(dims, 0) {
		return 0, nil
	}
	size := uint64(elementSize)
	for _, n := range dims {
		var carry uint64
		if carry, size = bits.Mul64(size, uint64(n)); carry != 0 || size > math.MaxInt64 {
			return 0, fmt.Errorf("the shape %v is too large: its size overflows 64 bits", shown)
		}
	}
	return int64(size), nil
}

// swapBytes changes the byte order of each number in data.
func swapBytes(dtype tensor.DType, data []byte) {
	size := dtype.Size()
	if dtype == tensor.Complex64 || dtype == tensor.Complex128 {
		size /= 2
	}
	for number := range slices.Chunk(data, size) {
		slices.Reverse(number)
	}
}
