package plan

import "github.com/sheaf/sheaf/device"

// boundaries cut entries into bags, or rows into tables. See bags.cuh.
type boundaries struct {
	values               integers
	stride, parts, total int64
	window               uint64
	reporter             reporter
}

// bagRows locate the rows of the bags' matrix.
type bagRows struct {
	perTable          divisor
	pitch, tablePitch int64
}

// strides ors the strides together, as those of loops are.
func (r *bagRows) strides() int64 { return r.pitch | r.tablePitch }

type bags struct {
	count              int64
	offsets, firstRows boundaries
	checked            uint64
	members            int64
	perBag, perMember  offsets
	rows               bagRows
	index              index
}

// entries returns the length of the index.
func (b *bags) entries() int64 { return b.offsets.total + b.count*b.members }

// setBags describes b for one launch, which checks its boundaries.
func (p *Planner) setBags(to *bags, b *device.Bags) {
	var room [2]loop
	outer, members := appendLoops(room[:0], b.Index.Entries, 1).split()
	to.count, to.perMember = int64(b.Rows.Len), members.offsets
	p.setIndex(&to.index, &b.Index)
	if b.Offsets.Buffer == nil {
		to.members, to.perBag = members.len, outer[0].offsets
	} else {
		to.offsets = boundaries{
			values: p.integers(&b.Offsets), stride: int64(b.Rows.Index), parts: to.count, total: members.len,
			window: flag[uint64](b.Window), reporter: to.index.reporter.of(badOffset, &b.Offsets, b.Window),
		}
	}
	// The bags' matrix has either Dst or Src strides, and the others are 0.
	perTable := to.count
	to.rows.pitch = int64(b.Rows.Dst + b.Rows.Src)
	if b.FirstRows.Buffer != nil {
		to.firstRows = boundaries{
			values: p.integers(&b.FirstRows), stride: int64(b.Tables.Index), parts: int64(b.Tables.Len), total: to.index.coords[0].bound,
			reporter: to.index.reporter.of(badFirstRow, &b.FirstRows, false),
		}
		perTable, to.rows.tablePitch = to.count/int64(b.Tables.Len), int64(b.Tables.Dst+b.Tables.Src)
	}
	to.rows.perTable = newDivisor(max(perTable, 1))
}

// guardBags queues a check of the offsets ahead of a kernel that goes through each bag's entries.
// Bad offsets can make every bag as long as the index. Where even that is soon over, the
// kernel checks them itself, and this queues nothing.
func (p *Planner) guardBags(b *bags) {
	const maxWastedEntries = 1 << 26 // some tens of milliseconds
	if b.offsets.values.values == 0 || b.count <= maxWastedEntries/max(b.offsets.total, 1) {
		return
	}
	params := ownersParams{bags: *b}
	p.findOwners(&params)
	p.markChecked(b)
}

// markChecked readies b for a launch that follows the one that checked its boundaries.
func (p *Planner) markChecked(b *bags) {
	p.launches++
	b.checked, b.index.reporter.launch = 1, p.launches
}

type ownersParams struct {
	owners, rows              integers
	counts                    uint64
	doubleCounts, checksIndex uint32
	entries, stretch          int64
	members                   divisor
	byRow                     uint64
	bags                      bags
}

// findOwners queues the kernel that checks boundaries, and looks at so many entries. See owners.cu.
func (p *Planner) findOwners(params *ownersParams) {
	const entriesPerThread = 4 // at a time
	b := &params.bags
	params.members = newDivisor(max(b.members, 1))
	perBag := int64(1)
	if params.counts != 0 && b.index.hasSkip != 0 {
		perBag = warp
	}
	work := max(ceilDiv(params.entries, entriesPerThread), b.count*perBag+1)
	blocks := p.looping(work, threads, 4) // no more than run at once, since each warp starts with a search
	params.stretch = ceilDiv(params.entries, blocks*threads) * warp
	launch(p, Name{"owners", "find"}, blocks, params)
}

// checkBags queues a kernel that only looks for bad boundaries and values.
func (p *Planner) checkBags(b *device.Bags) {
	params := ownersParams{checksIndex: 1}
	p.setBags(&params.bags, b)
	params.entries = params.bags.entries()
	p.findOwners(&params)
}
