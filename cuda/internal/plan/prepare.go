package plan

import (
	"errors"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

var errShortState = errors.New("the state of a prepared index is shorter than PreparedBytes")

// A prepared is the state that Prepare leaves in an index. Its layout follows from the
// number of entries and the bound alone, so the host needs to keep nothing.
type prepared struct {
	status   uint64 // a Status of its own, which outlasts the report of a failure on the stream
	zerosEnd uint64
	sorted   bool // or else the index is too large for one sort, and is only checked
	grouping
}

// layOutPrepared places the state of an index from an address on, and returns where it ends.
func (l *Limits) layOutPrepared(x *prepared, address uint64, entries, bound int64) uint64 {
	const (
		// The rows that will be scattered are not known yet, so runs are hot as for a common width.
		rowBytes = 256
		// A mark and a bound for each place spare a search. They must not outgrow the index.
		placesPerEntry, placesAnyway = 4, 1 << 16
	)
	a := arena{address}
	x.status = a.take(int64(unsafe.Sizeof(Status{})))
	x.zerosEnd = a.next
	if x.sorted = entries <= l.SortEntries && bound <= l.SortPlaces; !x.sorted {
		return a.next
	}
	x.count, x.span, x.shortest = entries, bound, tierLengths(float64(entries)*rowBytes)
	x.marks = bound <= max(placesPerEntry*entries, placesAnyway)
	x.zerosEnd = x.layOut(&a)
	if x.marks {
		x.bounds = a.take(4 * x.boundsLen(0, 0))
	}
	return a.next
}

// PreparedBytes returns the size of the state that Prepare writes.
func (l *Limits) PreparedBytes(entries, bound int) int {
	return int(l.layOutPrepared(new(prepared), 0, int64(entries), int64(bound)))
}

// locatePrepared finds the state of an index in a span.
func (p *Planner) locatePrepared(x *prepared, state device.Span, entries, bound int64) {
	address := p.queue.Address(&device.Operand{Buffer: state.Buffer, Offset: state.Offset, DType: device.Uint8})
	if end := p.layOutPrepared(x, address, entries, bound); end-address > uint64(state.Len) {
		p.queue.Fail(errShortState)
	}
}

// prepare sorts whether or not the stream has failed, since its result outlives that failure.
func (p *Planner) prepare(k *device.Prepare) {
	source := p.newKeyed(&k.Index)
	var x prepared
	p.locatePrepared(&x, k.Dst, source.entries.count(), source.span)
	inherit := guard{source.index.reporter, x.status}
	source.index.reporter.status = x.status
	p.queue.Zero(x.status, int64(x.zerosEnd-x.status))
	if x.sorted {
		p.group(&source, sortSpec{grouping: x.grouping})
	} else {
		p.checkEntries(&source.index, source.entries)
	}
	if x.bounds != 0 {
		p.findBounds(&x.grouping, 0, 0)
	}
	launchWith(p, Name{"status", "inherit"}, 1, 1, &inherit)
}
