package plan

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// A Status is where a stream's kernels record their first failure. Until then
// it is all zeros between launches. See index.cuh.
type Status struct {
	Launch uint64
	Facts  [4][4]uint64 // each in 16-bit pieces, below the inverted rank

	arrivals uint64
}

// A fault is the kind of value that is bad. Within one launch, an earlier kind is reported first.
type fault uint64

const (
	badFirstRow fault = iota
	badOffset
	badIndex
)

// A tag is the number of an op, above two flags and a fault.
const (
	faultMask   = 3
	tagUnsigned = 1 << 2 // the value is a uint64
	tagLenient  = 1 << 3 // an index may count from the end, or offsets are a window
	opShift     = 4

	// boundaryRanks is the room for each kind of boundary among the 2^48 ranks of reports.
	boundaryRanks = 1 << 40
)

// A reporter lets one launch record a failure. See index.cuh.
type reporter struct{ status, launch, tag, rank uint64 }

func (p *Planner) newReporter(op string) reporter {
	tag, ok := p.opTags[op]
	if !ok {
		tag = uint64(len(p.ops)) << opShift
		p.ops, p.opTags[op] = append(p.ops, op), tag
	}
	p.launches++
	p.unread = true
	return reporter{status: p.status, launch: p.launches, tag: tag}
}

// of returns the reporter of the same launch for one operand's values.
func (r reporter) of(kind fault, values *device.Operand, lenient bool) reporter {
	r.tag = r.tag>>opShift<<opShift | uint64(kind) | tagUnsigned*flag[uint64](!values.DType.IsSigned()) | tagLenient*flag[uint64](lenient)
	r.rank = uint64(kind) * boundaryRanks
	return r
}

type restartParams struct{ status, arrivals uint64 }

// BeginGraph says that the launches up to EndGraph are recorded, to be replayed. It takes
// the address of a word for the graph's own use, since two graphs may run at once.
func (p *Planner) BeginGraph(word uint64) {
	p.arrivals, p.captured = word, true
	launchWith(p, Name{"status", "restart"}, 1, 1, &restartParams{p.status, word})
}

// EndGraph says that launches run as they are queued.
func (p *Planner) EndGraph() { p.arrivals = p.status + uint64(unsafe.Offsetof(Status{}.arrivals)) }

type postParams struct{ status, mailbox uint64 }

var post = Name{"status", "post"}

// LoadPost readies the kernel of Post, so that no op fails for want of it after writing in place.
func (p *Planner) LoadPost() { p.queue.Load(post) }

// Post queues a move of the failure so far, if any, to the Status at another address.
func (p *Planner) Post(mailbox uint64) {
	if p.unread {
		p.unread = false
		launchWith(p, post, 1, 1, &postParams{p.status, mailbox})
	}
}

// MayHaveFailed reports whether a kernel that can fail may have run since the last
// call of Failure.
func (p *Planner) MayHaveFailed() bool { return p.unread || p.captured }

// Failure returns the error, if any, in the Status of a stream that is idle.
func (p *Planner) Failure(s *Status) error {
	p.unread = false
	if s.Launch == 0 {
		return nil
	}
	return p.Explain(s)
}

// Explain returns the error in a Status that has one.
func (p *Planner) Explain(s *Status) error {
	var facts [len(s.Facts)]int64
	for i, pieces := range s.Facts {
		for j, piece := range pieces {
			facts[i] |= int64(piece&0xffff) << (16 * j)
		}
	}
	tag, value, bound, parts := facts[0], facts[1], int(facts[2]), int(facts[3])
	op, kind, lenient := p.ops[tag>>opShift], fault(tag&faultMask), tag&tagLenient != 0
	position := int(^s.Facts[0][0]>>16 - uint64(kind)*boundaryRanks)
	if tag&tagUnsigned != 0 && value < 0 {
		value = math.MaxInt64
	}
	if kind == badIndex {
		return &device.IndexError{Op: op, Position: position, Value: value, Bound: bound, FromEnd: lenient}
	}
	return &device.OffsetError{Op: op, Position: position, Value: value, Bags: parts, Entries: bound, Window: lenient, Tables: kind == badFirstRow}
}
