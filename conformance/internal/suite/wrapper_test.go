package suite

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
)

// A launcher runs a kernel on a correct device.
type launcher func(device.Kernel) error

// A fault says how a wrapper differs from the CPU. The zero fault is correct.
type fault struct {
	launch  func(k device.Kernel, correct launcher) error
	copy    func(dst, src *device.Span)
	alloc   func(device.Buffer, error) (device.Buffer, error)
	inexact bool

	takes        func(device.Kernel) bool // beside what the CPU takes
	withoutTakes bool

	// queued defers each kernel, and its error, for as long as the contract allows.
	queued bool

	// These break a queued device.
	syncReturnsEarly, keepsKernel, freesAtOnce, copiesOvertake bool
	diesOfError, lastErrorWins, runsOnAfterError, closeDrops   bool
	freesBorrowed, wrapsApart, closesHandle                    bool
}

type wrapper struct {
	device.Device
	fault
	self    device.Device // the wrapper, with or without Takes
	streams sync.Map      // by handle
}

func (q fault) open() (device.Device, error) {
	inner, err := cpu.New(1, cpu.Generic)
	w := &wrapper{Device: inner, fault: q}
	w.self = w
	if !q.withoutTakes {
		w.self = &takingWrapper{w}
	}
	return w.self, err
}

// A takingWrapper passes on the work that the first release did not have.
type takingWrapper struct{ *wrapper }

func (w *takingWrapper) Takes(k device.Kernel) bool {
	return w.takes != nil && w.takes(k) || w.Device.(device.Taker).Takes(k)
}

func (w *takingWrapper) PreparedBytes(entries, bound int) int {
	return w.Device.(device.Preparer).PreparedBytes(entries, bound)
}

func (w *wrapper) Info() device.Info {
	info := w.Device.Info()
	info.Name, info.HostMemory, info.InexactSums = "wrapper", !w.queued, w.inexact
	info.Memory = 1 << 40 // huge operands are mapped, and these tests touch few of their pages
	return info
}

// A queuedBuffer leaves its memory to the collector, unless it spoils it on purpose.
type queuedBuffer struct {
	device.HostBuffer
	spoil bool
}

func (b *queuedBuffer) Free() {
	if b.spoil {
		clear(b.Bytes())
	}
}

func (w *wrapper) Alloc(bytes int) (device.Buffer, error) {
	b, err := w.Device.Alloc(bytes)
	if w.alloc != nil {
		return w.alloc(b, err)
	}
	if err != nil || !w.queued {
		return b, err
	}
	b.Free()
	return &queuedBuffer{device.Host(make([]byte, bytes)), w.freesAtOnce}, nil
}

type wrapperStream struct {
	device.Stream
	owner   *wrapper
	queue   []device.Kernel
	failure error
	handle  uintptr
	peer    *wrapperStream // with the same handle
}

func (w *wrapper) Stream() (device.Stream, error) {
	inner, err := w.Device.Stream()
	return &wrapperStream{Stream: inner, owner: w}, err
}

func (w *wrapper) Copy(s device.Stream, dst, src device.Span) error {
	own := s.(*wrapperStream)
	own.peer.drain()
	_, toDevice := dst.Buffer.(*queuedBuffer)
	if !w.copiesOvertake || !toDevice {
		own.drain()
	}
	if w.copy != nil {
		w.copy(&dst, &src)
	}
	return w.Device.Copy(own.Stream, dst, src)
}

func (w *wrapper) Launch(s device.Stream, k device.Kernel) error {
	own, kept := s.(*wrapperStream), clone(k)
	own.peer.drain()
	if !w.queued || kept == nil || own.Stream.Sync() != nil {
		return own.run(k)
	}
	if w.keepsKernel {
		kept = k
	}
	own.queue = append(own.queue, kept)
	return nil
}

func (s *wrapperStream) run(k device.Kernel) error {
	correct := func(k device.Kernel) error {
		if s.owner.queued {
			forgetPrepared(k)
		}
		return s.owner.Device.Launch(s.Stream, k)
	}
	if s.owner.launch == nil {
		return correct(k)
	}
	return s.owner.launch(cmp.Or(clone(k), k), correct)
}

// forgetPrepared has a kernel check its index again. The CPU reports a bad one from
// Prepare's Launch, so what it writes need not fail later kernels.
func forgetPrepared(k device.Kernel) {
	if clone(k) == nil {
		return
	}
	switch k := k.(type) {
	case *device.Gather:
		k.Index.Prepared = device.Span{}
	case *device.Scatter:
		k.Index.Prepared = device.Span{}
	case *device.BagGrad:
		k.Bags.Index.Prepared = device.Span{}
	case *device.Step:
		k.Bags.Index.Prepared = device.Span{}
	}
}

func (s *wrapperStream) drain() {
	if s == nil {
		return
	}
	for _, k := range s.queue {
		switch w := s.owner; {
		case w.lastErrorWins:
			s.failure = cmp.Or(s.run(k), s.failure)
		case s.failure == nil || w.runsOnAfterError:
			s.failure = cmp.Or(s.failure, s.run(k))
		}
	}
	s.queue = nil
}

func (s *wrapperStream) Device() device.Device { return s.owner.self }

func (s *wrapperStream) Sync() error {
	if !s.owner.syncReturnsEarly {
		s.drain()
	}
	err := s.failure
	if !s.owner.diesOfError {
		s.failure = nil
	}
	return err
}

func (s *wrapperStream) Close() error {
	s.drain()
	err := s.Sync()
	if s.owner.closeDrops {
		err = nil
	}
	return cmp.Or(s.Stream.Close(), err)
}

// clone returns a deep copy of a kernel, or nil if it is unknown or not valid.
func clone(k device.Kernel) device.Kernel {
	if _, unknown := k.(futureKernel); unknown || k == nil || k.Validate() != nil {
		return nil
	}
	c := reflect.New(reflect.TypeOf(k).Elem())
	c.Elem().Set(reflect.ValueOf(k).Elem())
	ownSlices(c.Elem())
	return c.Interface().(device.Kernel)
}

func ownSlices(v reflect.Value) {
	switch v.Kind() {
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
	case reflect.Struct:
		for _, field := range v.Fields() {
			ownSlices(field)
		}
	default:
	}
}

// on returns a fault that changes the kernels of one type.
func on[K device.Kernel](change func(k K, correct launcher) error) fault {
	return fault{launch: func(k device.Kernel, correct launcher) error {
		if k, ok := k.(K); ok && k.Validate() == nil {
			return change(k, correct)
		}
		return correct(k)
	}}
}

func (q fault) declaredInexact() fault {
	q.inexact = true
	return q
}

// at returns element i of an operand, which may lie outside its buffer.
func at[T any](o device.Operand, i int) *T {
	first := unsafe.Pointer(&o.Buffer.(device.HostBuffer).Bytes()[o.Offset])
	return (*T)(unsafe.Add(first, i*int(unsafe.Sizeof(*new(T)))))
}

// positions returns the offset in each operand of every position of the axes.
func positions(lists ...[]device.Axis) []device.Axis {
	all := []device.Axis{{}}
	for _, a := range slices.Concat(lists...) {
		var longer []device.Axis
		for _, p := range all {
			for i := range a.Len {
				longer = append(longer, device.Axis{Dst: p.Dst + i*a.Dst, Src: p.Src + i*a.Src, Index: p.Index + i*a.Index, Weight: p.Weight + i*a.Weight})
			}
		}
		all = longer
	}
	return all
}

// entryByEntry runs a scatter as one kernel for each entry, forwards or backwards.
func entryByEntry(k *device.Scatter, correct launcher, backwards bool) error {
	list := positions(k.Index.Entries)
	if backwards {
		slices.Reverse(list)
	}
	for _, p := range list {
		one := *k
		one.Index.Entries = nil
		one.Dst.Offset += p.Dst * k.Dst.DType.Size()
		one.Src.Offset += p.Src * k.Src.DType.Size()
		one.Index.Values.Offset += p.Index * k.Index.Values.DType.Size()
		one.Index.Weights.Offset += p.Weight * k.Index.Weights.DType.Size()
		if err := correct(&one); err != nil {
			return err
		}
	}
	return nil
}

// checkIndex runs the kernel that only checks an index.
func checkIndex(x device.Index, correct launcher) error {
	x.Weights = device.Operand{}
	return correct(&device.Gather{Index: x})
}

// mapIndex replaces the values of an index that has one coordinate.
func mapIndex(x *device.Index, change func(int64) int64) {
	list := positions(x.Entries)
	values := device.Operand{Buffer: device.Host(make([]byte, 8*(list[len(list)-1].Index+1))), DType: device.Int64}
	for _, p := range list {
		*at[int64](values, p.Index) = change(indexValue(x, p.Index))
	}
	x.Values = values
}

func indexValue(x *device.Index, i int) int64 {
	if x.Values.DType == device.Int32 {
		return int64(*at[int32](x.Values, i))
	}
	return *at[int64](x.Values, i)
}

// sumWith runs a Sum of float32 through add, and any other soundly.
func sumWith(add func(terms []float32) float32) fault {
	return on(func(k *device.Sum, correct launcher) error {
		if k.Src.DType != device.Float32 || k.Dst.DType != device.Float32 {
			return correct(k)
		}
		for _, kept := range positions(k.Kept) {
			var terms []float32
			for _, p := range positions(k.Terms) {
				terms = append(terms, *at[float32](k.Src, kept.Src+p.Src))
			}
			*at[float32](k.Dst, kept.Dst) = add(terms)
		}
		return nil
	})
}

func leftToRight(terms []float32) float32 {
	total := float32(math.Copysign(0, -1))
	for _, term := range terms {
		total += term
	}
	return total
}

// afterSum changes each result of a Sum of float32.
func afterSum(change func(float32) float32) fault {
	return on(func(k *device.Sum, correct launcher) error {
		err := correct(k)
		for _, p := range positions(k.Kept) {
			*at[float32](k.Dst, p.Dst) = change(*at[float32](k.Dst, p.Dst))
		}
		return err
	})
}
