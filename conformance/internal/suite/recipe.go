package suite

import (
	"cmp"
	"strconv"

	"github.com/sheaf/sheaf/device"
)

// A recipe says how to draw the operands and options of a call.
type recipe struct {
	geometry
	extended bool // the case is newer than the first release

	dtype       device.DType // of the table's values or, if the op has no table, of its first operand
	termType    device.DType // of updates or a gradient, if it differs
	weightType  device.DType // likewise
	as          device.DType // likewise
	castTo      device.DType
	indexType   device.DType // or 0 for int32 or int64
	anyIntegers bool         // the index and each list of boundaries have a random dtype
	narrow      bool         // a sort gives int32

	values       values
	distribution distribution
	layout       layout

	combiner         device.Combiner // Add for any op that sums, and Assign for one that moves
	mode             device.BagMode
	fromEnd          bool
	skip             *int64
	overwrite        bool
	excludeSelf      bool
	inPlace          bool // Into(x) or Accumulate
	intoTable        bool // a bag's gradient accumulates into the table itself
	weights          weighting
	broadcastUpdates bool
	prepare          *preparation
	window           func(entries int) (first, last int)
	tables           int

	rule      device.Rule
	firstStep bool // the state and epsilon are 0

	format      device.Format
	signedTable bool
	scale, bias scaleShape

	badValue                 badValue
	badPlaces                badPlaces
	badOffsets, badFirstRows badOffsets

	// randomize, if it is set, fills in the rest of the recipe at random.
	randomize func(*recipe, *source)
}

// A geometry holds the shapes and axes of a call.
type geometry struct {
	x, index     []int
	axis, batch  int
	shifts, axes []int
	full         []int // the shape that x is broadcast to
	bags         int   // over a 1-D index
	parts        []int // the lengths that Concat joins along the axis
	inBlocks     bool  // the width of x counts the blocks of a quantised row
}

// A weighting says what form the weights of a call have.
type weighting int

const (
	noWeights weighting = iota
	sameWeights
	wideWeights
	broadcastWeights // broadcast to the index
)

// valid reports whether ops accepts the recipe's options with its dtype and its shapes.
func (r *recipe) valid() bool {
	weighted := r.weights != noWeights
	switch {
	case !r.combiner.Takes(r.dtype),
		r.mode != 0 && !r.dtype.IsFloat(),
		weighted && (!r.dtype.IsFloat() || r.combiner != device.Add || r.mode == device.BagMax),
		weighted && r.mode == device.BagMean && !r.extended,
		r.overwrite && (r.inPlace || weighted || r.rule != 0),
		r.weights == wideWeights && (r.dtype.Wide() == r.dtype || r.weightType != 0),
		r.values != ordinary && r.castTo == 0 && (r.dtype.IsInteger() || r.onlyMoves()),
		r.intoTable && (r.mode == device.BagMax || r.as != 0),
		r.badOffsets != nil && len(r.index) != 1,
		r.rule != 0 && (!r.dtype.IsFloat() || r.mode == device.BagMax || r.inPlace || r.as != 0 || !r.picksRows()),
		r.format != device.Plain && !r.picksRows(),
		r.scale != nil && !r.format.TakesScales(),
		r.signedTable && r.format != device.Int8Codes:
		return false
	}
	return r.dtypesMeet()
}

// dtypesMeet reports whether the operands that have a dtype of their own differ
// from the recipe's, and all are float32 or one half type.
func (r *recipe) dtypesMeet() bool {
	var half device.DType
	if r.dtype != device.Float32 {
		half = r.dtype
	}
	for _, d := range [...]device.DType{r.as, r.termType, r.weightType} {
		switch {
		case d == 0:
		case d == r.dtype || r.dtype.Wide() != device.Float32:
			return false
		case d != device.Float32:
			if half = cmp.Or(half, d); d != half {
				return false
			}
		}
	}
	return true
}

// onlyMoves reports whether the call keeps every bit of its data.
func (r *recipe) onlyMoves() bool {
	return r.combiner == device.Assign && r.as == 0 && r.termType == 0 && r.format == device.Plain
}

// picksRows reports whether the index chooses along axis 0 of a matrix, or is yet to be given a shape.
func (g *geometry) picksRows() bool { return g.x == nil || len(g.x) == 2 && g.axis%2 == 0 }

// A trait is a named change to a recipe.
type trait struct {
	name string
	set  func(*recipe)
}

// plain changes nothing, and adds nothing to a name.
var plain = trait{"", func(*recipe) {}}

func (t trait) and(u trait) trait {
	return trait{t.name + "/" + u.name, func(r *recipe) { t.set(r); u.set(r) }}
}

// traits are alternatives.
type traits []trait

// and returns each of the list together with each of others.
func (list traits) and(others ...trait) traits {
	var pairs traits
	for _, t := range list {
		for _, u := range others {
			pairs = append(pairs, t.and(u))
		}
	}
	return pairs
}

// optional returns the traits, after the alternative of having none.
func optional(list ...trait) traits { return append(traits{plain}, list...) }

func shaped(name string, g geometry) trait {
	return trait{name, func(r *recipe) { r.geometry = g }}
}

// sweep returns a shape for each size, named like "width-17".
func sweep(name string, sizes []int, shape func(n int) geometry) traits {
	var list traits
	for _, n := range sizes {
		list = append(list, shaped(name+"-"+strconv.Itoa(n), shape(n)))
	}
	return list
}

// randomized returns recipes that take a random shape and a trait from about half
// of the lists of options. They reach pairs of features that no group names.
func randomized(count int, shape func(*source) geometry, options ...traits) traits {
	randomize := func(r *recipe, src *source) {
		r.geometry = shape(src)
		for _, list := range options {
			if len(list) == 0 {
				continue
			}
			changed := *r
			pick(src, list...).set(&changed)
			if src.oneIn(2) && changed.valid() {
				*r = changed
			}
		}
	}
	var list traits
	for n := range count {
		list = append(list, trait{"mixed-" + strconv.Itoa(n), func(r *recipe) { r.randomize = randomize }})
	}
	return list
}
