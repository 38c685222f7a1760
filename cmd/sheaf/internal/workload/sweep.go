package workload

import (
	"fmt"
	"math"
	"strconv"

	"github.com/sheaf/sheaf/device"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	usualWidth = 64 // of the rows, where the sweep varies something else
	bagMembers = 32
	ndRows     = 16 // the bound of the second of two coordinates

	// The length of a middle axis that is gathered along, or broadcast.
	middleRows, middleCopies = 64, 7
)

// A point is what the sweep varies. Sizes are in bytes, index included.
type point struct {
	width       int
	table, work int64
	dtype       device.DType
}

func (p point) rows(bytes int64, indexBytes int) int {
	return int(max(1, bytes/int64(p.width*p.dtype.Size()+indexBytes)))
}

// A kind is a family of work with rows of any width.
type kind struct {
	name  string
	table bool // it has a table whose size is independent of the work's
	spec  func(p point) Spec
}

var kinds = []kind{
	{"gather", true, func(p point) Spec {
		return Spec{Op: opGather, Shapes: Shapes{X: []int{p.rows(p.table, 0), p.width}, Index: []int{p.rows(p.work, 8)}}}
	}},
	{"gather_nd", true, func(p point) Spec {
		x := []int{max(1, p.rows(p.table, 0)/ndRows), ndRows, p.width}
		return Spec{Op: opGatherND, Shapes: Shapes{X: x, Index: []int{p.rows(p.work, 16), 2}}}
	}},
	{"embedding_bag", true, func(p point) Spec {
		index := []int{max(1, p.rows(p.work, 8)/bagMembers), bagMembers}
		return Spec{Op: opBag, Shapes: Shapes{X: []int{p.rows(p.table, 0), p.width}, Index: index}}
	}},
	{"gather_columns", false, func(p point) Spec {
		return Spec{Op: opGather, Axis: 1, Shapes: Shapes{X: []int{p.rows(p.work/2, 0), 2 * p.width}, Index: []int{p.width}}}
	}},
	{"gather_middle", false, func(p point) Spec {
		x := []int{max(1, p.rows(p.work, 0)/middleRows), middleRows, p.width}
		return Spec{Op: opGather, Axis: 1, Shapes: Shapes{X: x, Index: []int{middleRows / 2}}}
	}},
	{"index_sample", false, func(p point) Spec {
		rows := p.rows(p.work, 8*p.width)
		return Spec{Op: opIndexSample, Shapes: Shapes{X: []int{rows, 2 * p.width}, Index: []int{rows, p.width}}}
	}},
	{"roll_rows", false, func(p point) Spec {
		return Spec{Op: opRoll, Shifts: []int{3}, Axes: []int{1}, Shapes: Shapes{X: []int{max(1, p.rows(p.work, 0)/14), 14, p.width}}}
	}},
	{"roll_columns", false, func(p point) Spec {
		return Spec{Op: opRoll, Shifts: []int{p.width/3 + 1}, Axes: []int{1}, Shapes: Shapes{X: []int{p.rows(p.work, 0), p.width}}}
	}},
	{"broadcast_row", false, func(p point) Spec {
		return Spec{Op: opBroadcast, Shapes: Shapes{X: []int{p.width}, Full: []int{p.rows(p.work, 0), p.width}}}
	}},
	{"broadcast_column", false, func(p point) Spec {
		rows := p.rows(p.work, 0)
		return Spec{Op: opBroadcast, Shapes: Shapes{X: []int{rows, 1}, Full: []int{rows, p.width}}}
	}},
	{"broadcast_middle", false, func(p point) Spec {
		rows := max(1, p.rows(p.work, 0)/middleCopies)
		return Spec{Op: opBroadcast, Shapes: Shapes{X: []int{rows, 1, p.width}, Full: []int{rows, middleCopies, p.width}}}
	}},
}

// Sweep returns cases that vary one thing at a time, to find cliffs between the
// standard workloads. Each is named KIND/WHAT/VALUE. Host says whether the device
// uses host memory: one that does not has transfers, and fewer layouts.
func Sweep(size Size, host bool) []Spec {
	sw := sweeper{
		base:    point{width: usualWidth, table: 64 * mib, work: 32 * mib, dtype: device.Float32},
		widths:  []int{1, 2, 3, 4, 7, 8, 16, 25, 33, 64, 100, 128, 255, 300, 768, 1024},
		tables:  []int64{256 * kib, 4 * mib, 256 * mib, 2560 * mib},
		works:   []int64{4 * kib, 64 * kib, mib, 8 * mib, 100 * mib, 1000 * mib},
		layouts: []Layout{Offset, ColumnRange},
	}
	if size == GPU {
		sw.base.table, sw.base.work = 256*mib, 256*mib
		sw.widths = append(sw.widths, 4096, 8191, 8192)
		sw.tables = []int64{256 * kib, 16 * mib, 1024 * mib, 10240 * mib}
		sw.works = []int64{64 * kib, mib, 16 * mib, 512 * mib, 5120 * mib}
	}
	if host {
		sw.layouts = append(sw.layouts, GoMemory, Unaligned)
	}
	return append(sw.all(), singles(host)...)
}

type sweeper struct {
	base          point
	widths        []int
	tables, works []int64
	layouts       []Layout
}

func (sw sweeper) all() []Spec {
	var specs []Spec
	for _, k := range kinds {
		specs = append(specs, sw.vary(k, "")...)
		// A roll's gradient is a roll, and a bag's is a gather's.
		if op := k.spec(sw.base).Op; op != opRoll && op != opBag {
			specs = append(specs, sw.vary(k, gradSuffix)...)
		}
	}
	return specs
}

// vary returns the cases of one kind, or with gradSuffix those of its gradient.
func (sw sweeper) vary(k kind, suffix string) []Spec {
	var specs []Spec
	add := func(what, value string, p point, like Spec) {
		if max(p.table, p.work) > math.MaxInt/8 {
			return // with its copies it would not fit a 32-bit address space
		}
		w := k.spec(p)
		w.Name = k.name + suffix + "/" + what + "/" + value
		w.Op += suffix
		w.DType, w.Int32, w.Layout, w.Dist = p.dtype.String(), like.Int32, like.Layout, like.Dist
		specs = append(specs, w)
	}
	byWidth := func(what string, widths []int, dtype device.DType, like Spec) {
		for _, width := range widths {
			add(what, strconv.Itoa(width), point{width, sw.base.table, sw.base.work, dtype}, like)
		}
	}
	few, usual := []int{1, 25, usualWidth}, k.spec(sw.base)
	byWidth("width", sw.widths, device.Float32, Spec{})
	if usual.Op != opBag { // the plain loop would widen the whole table
		byWidth("float16", few, device.Float16, Spec{})
		byWidth("bfloat16", few[2:], device.BFloat16, Spec{})
	}
	if usual.Index != nil {
		byWidth("int32", few, device.Float32, Spec{Int32: true})
	}
	for _, layout := range sw.layouts {
		byWidth(string(layout), few[1:], device.Float32, Spec{Layout: layout})
	}
	for _, work := range sw.works {
		add("work", sizeName(work), point{usualWidth, min(sw.base.table, work), work, device.Float32}, Spec{})
	}
	if k.table {
		byWidth(string(Zipf), few, device.Float32, Spec{Dist: Zipf})
		byWidth(string(Same), few[1:], device.Float32, Spec{Dist: Same})
		for _, table := range sw.tables {
			add("table", sizeName(table), point{usualWidth, table, sw.base.work, device.Float32}, Spec{})
		}
	}
	return specs
}

// singles returns the cases that belong to no kind.
func singles(host bool) []Spec {
	float32s := device.Float32.String()
	specs := []Spec{{
		Name: "gather_grad/same/1", Op: opGather + gradSuffix, DType: float32s, Dist: Same,
		Shapes: Shapes{X: []int{1024, 1}, Index: []int{1 << 22}},
	}}
	if host {
		return specs
	}
	for _, op := range []string{opUpload, opDownload} {
		for _, bytes := range []int64{64 * kib, 4 * mib, 256 * mib} {
			x := []int{int(bytes) / device.Float32.Size()}
			specs = append(specs, Spec{Name: op + "/size/" + sizeName(bytes), Op: op, DType: float32s, Shapes: Shapes{X: x}})
		}
	}
	return specs
}

func sizeName(bytes int64) string {
	if bytes < mib {
		return fmt.Sprintf("%dKiB", bytes/kib)
	}
	return fmt.Sprintf("%dMiB", bytes/mib)
}
