package plan

import (
	"fmt"
	"math"
	"math/bits"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// A Name is a CUDA kernel's name, in two parts so that choosing one allocates nothing.
type Name struct{ Stem, Variant string }

func (n Name) String() string { return n.Stem + "_" + n.Variant }

// SharedPercent returns how much of the memory that a multiprocessor divides between
// shared memory and its cache the kernel should take for the first, or 0 for as much
// as its blocks can use. Random reads need the cache, which holds those in flight.
func (n Name) SharedPercent() int {
	if n.Stem == "tiles_sorted" {
		return 72 // one block fewer than would fit
	}
	return 0
}

// A Queue takes the work for one stream. After a failure it ignores further
// work, and its owner reports that failure.
type Queue interface {
	// Address returns where an operand starts, or 0 if it is absent.
	Address(o *device.Operand) uint64
	// Padded reports whether kernels may read all of the aligned 16 bytes in which an
	// operand's buffer ends. Borrowed memory may stop short of that.
	Padded(o *device.Operand) bool
	// Scratch returns memory, aligned to 256 bytes, for the rest of the current call.
	Scratch(bytes int64) uint64
	Zero(address uint64, bytes int64)
	// Load readies a kernel, which can fail. It is for those that are launched after
	// another has begun to write in place.
	Load(name Name)
	// Resident loads a kernel too, and returns how many of its blocks a multiprocessor
	// of this card holds at once: at least 1.
	Resident(name Name) int64
	Launch(name Name, blocks, threads int, params []uint64)
	Fail(err error)
}

// Limits are the sizes that a plan must fit.
type Limits struct {
	Processors  int64 // the card's multiprocessors
	CacheBytes  int64 // in the card's L2 cache
	SortEntries int64 // in one sort
	SortPlaces  int64 // that one sort's keys tell apart
	FusedTiles  int64 // in a sort that takes one launch
	BucketTiles int64 // in a scatter by buckets
	Narrow      int64 // positions that kernels may count in 32 bits; offsets may be twice as large
	Winners     int64 // bytes of scratch memory for the gradient of a maximum
}

// LimitsFor returns the limits for a card.
func LimitsFor(processors, cacheBytes int) Limits {
	return Limits{
		Processors:  int64(processors),
		CacheBytes:  int64(cacheBytes),
		SortEntries: 1<<30 - sortTile, // a word of the sort's progress has 30 bits for a count
		SortPlaces:  1 << 31,
		FusedTiles:  maxFusedTiles,
		BucketTiles: maxBucketTiles,
		Narrow:      narrow - 1<<24, // leaves room for the positions beyond the end of a grid
		Winners:     64 << 20,
	}
}

// A Planner plans the work of one stream.
type Planner struct {
	Limits
	queue    Queue
	status   uint64 // the address of the stream's Status
	arrivals uint64 // the address of a word that is zero between launches
	launches uint64
	unread   bool     // a kernel that can fail was queued since the Status was last read
	captured bool     // a graph was made, which may run at any time
	ops      []string // that may be named in the Status
	opTags   map[string]uint64
	arena    arena
	current  scatter
	params   [maxParamBytes / 8]uint64
}

// New returns a planner whose kernels report failures to the [Status] at the
// given address.
func New(queue Queue, status uint64, limits Limits) *Planner {
	p := &Planner{Limits: limits, queue: queue, status: status, opTags: map[string]uint64{}}
	p.EndGraph()
	return p
}

// features are what the kernels can do beyond the work that every device is handed.
const features = device.FeatureCast | device.FeatureGroup | device.FeaturePrepare | device.FeatureWeightsGrad |
	device.FeatureStep | device.FeatureMean | device.FeatureMixed | device.FeatureUint64 | device.FeatureWindow |
	device.FeatureTables | device.FeatureEncoding

// Takes reports whether [Planner.Run] knows all that k asks for.
func Takes(k device.Kernel) bool { return device.Needs(k)&^features == 0 }

// Run queues k, which must be valid.
func (p *Planner) Run(k device.Kernel) {
	if !Takes(k) {
		p.unsupported(fmt.Sprintf("work that needs %v", device.Needs(k)&^features))
		return
	}
	switch k := k.(type) {
	case *device.Copy:
		p.copy(k)
	case *device.Cast:
		p.cast(k)
	case *device.Sum:
		p.sum(k)
	case *device.Gather:
		p.gather(k)
	case *device.Scatter:
		p.scatter(p.newScatter(k))
	case *device.Bag:
		p.bag(k)
	case *device.BagWeightsGrad:
		p.bagWeightsGrad(k)
	case *device.BagGrad:
		p.bagGrad(k)
	case *device.Step:
		p.step(k)
	case *device.Group:
		p.writeGroups(k)
	case *device.Unique:
		p.writeUnique(k)
	case *device.Prepare:
		p.prepare(k)
	default:
		p.unsupported(fmt.Sprintf("a kernel of type %T", k))
	}
	p.current.unchecked = nil // which would keep the buffers of k from the collector
}

func (p *Planner) unsupported(work string) {
	p.queue.Fail(fmt.Errorf("%s is %w", work, device.ErrUnsupported))
}

const (
	threads       = 256 // in a block, unless a kernel says otherwise
	warp          = 32
	vectorBytes   = 16      // the widest load or store
	sectorBytes   = 32      // the least that memory reads or writes
	lineBytes     = 128     // of the caches
	narrow        = 1 << 31 // positions below this take 32-bit arithmetic
	maxParamBytes = 4096
)

// launch queues a kernel with the usual number of threads in a block.
func launch[P any](p *Planner, name Name, blocks int64, params *P) {
	launchWith(p, name, blocks, threads, params)
}

func launchWith[P any](p *Planner, name Name, blocks, blockThreads int64, params *P) {
	if blocks > math.MaxInt32 {
		p.unsupported(fmt.Sprintf("a launch of %d blocks", blocks))
		return
	}
	*(*P)(unsafe.Pointer(&p.params)) = *params
	p.queue.Launch(name, int(blocks), int(blockThreads), p.params[:unsafe.Sizeof(*params)/8])
}

// looping returns the blocks for a kernel that loops over its items: enough for
// them all, but at most so many for each multiprocessor.
func (p *Planner) looping(items, perBlock, perProcessor int64) int64 {
	return min(ceilDiv(items, perBlock), perProcessor*p.Processors)
}

// launchLooping queues a kernel that loops over its items, with no more blocks than run
// at once, and at most so many for each multiprocessor.
func launchLooping[P any](p *Planner, name Name, items, perBlock, perProcessor int64, params *P) {
	launch(p, name, p.looping(items, perBlock, min(perProcessor, p.queue.Resident(name))), params)
}

func ceilDiv(a, b int64) int64 {
	if a <= 0 {
		return 0
	}
	return (a-1)/b + 1
}

// ceilLog returns the least k with 2^k >= n, and floorLog the greatest with 2^k <= n.
// Both return 0 for n below 2.
func ceilLog(n int64) int  { return bits.Len64(uint64(max(n, 1) - 1)) }
func floorLog(n int64) int { return bits.Len64(uint64(max(n, 1))) - 1 }

func flag[T uint32 | uint64 | int64](set bool) T {
	if set {
		return 1
	}
	return 0
}

// sizeNames are the variants of kernels that only move bytes.
var sizeNames = [...]string{1: "1", 2: "2", 4: "4", 8: "8", 16: "16"}

// A number is an element type that kernels compute with.
type number struct {
	name  string
	size  int64
	float bool
}

var (
	unsigned = [...]number{1: {"u8", 1, false}, 2: {"u16", 2, false}, 4: {"u32", 4, false}, 8: {"u64", 8, false}}
	f16      = number{"f16", 2, true}
	bf16     = number{"bf16", 2, true}
	f32      = number{"f32", 4, true}
	f64      = number{"f64", 8, true}

	// floats are the parts of the dtypes that are made of them.
	floats = [...]number{
		device.Float16: f16, device.BFloat16: bf16, device.Float32: f32, device.Float64: f64, device.Complex64: f32, device.Complex128: f64,
	}
)

// numberOf returns the type that stands for d, and how many make one element.
// [Takes] has refused any dtype that is not known here.
func numberOf(d device.DType) (n number, parts int64) {
	if n = floats[d]; d.IsInteger() || d == device.Bool {
		n = unsigned[d.Size()]
	}
	return n, int64(d.Size()) / n.size
}

// storedAs returns the code by which a kernel that computes with n writes elements of dtype d.
func storedAs(d device.DType, n number) uint64 {
	switch to, _ := numberOf(d); to {
	case n:
		return asSrc
	case f16:
		return asF16
	case bf16:
		return asBF16
	}
	return asWide
}

func (n number) half() bool { return n.float && n.size == 2 }
