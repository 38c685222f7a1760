package suite

import (
	"strconv"

	"github.com/sheaf/sheaf/device"
)

// A recipe says how to draw the operands and options of a call.
type recipe struct {
	geometry
	dtype        device.DType
	indexType    device.DType // or 0 for either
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
	widen            bool // As(float32)
	weights          weighting
	broadcastUpdates bool // the updates are broadcast

	badValue   badValue
	badPlaces  badPlaces
	badOffsets badOffsets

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
}

// A weighting says what form the weights of a call have.
type weighting int

const (
	noWeights weighting = iota
	sameWeights
	wideWeights
	broadcastWeights // broadcast to the index
)

// valid reports whether ops accepts the recipe's options with its dtype.
func (r *recipe) valid() bool {
	switch {
	case !r.combiner.Takes(r.dtype),
		r.mode != 0 && !r.dtype.IsFloat(),
		r.weights != noWeights && (!r.dtype.IsFloat() || r.combiner != device.Add || r.mode > device.BagSum),
		r.overwrite && (r.inPlace || r.weights != noWeights),
		(r.widen || r.weights == wideWeights) && r.dtype.Wide() == r.dtype,
		r.values != ordinary && (r.dtype.IsInteger() || r.combiner == device.Assign && !r.widen),
		r.intoTable && r.mode == device.BagMax,
		r.badOffsets != nil && len(r.index) != 1:
		return false
	}
	return true
}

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

// A sampleRate says that one case of a group in so many belongs to each tier, or none
// if it is 0. Each number is a multiple of the next.
type sampleRate [Full + 1]uint64

// Groups whose product is too large to run whole are sampled by name.
var (
	whole   = sampleRate{12, 1, 1}
	most    = sampleRate{36, 3, 1}
	sampled = sampleRate{96, 8, 1}
	sparse  = sampleRate{384, 32, 4}

	// These are for large shapes, on which the reference takes long.
	bulk       = sampleRate{4, 1, 1} // the race detector must see workers
	notShort   = sampleRate{0, 1, 1}
	costly     = sampleRate{0, 64, 8}
	veryCostly = sampleRate{0, 256, 32}
	fullOnly   = sampleRate{0, 0, 1}
)

func (s sampleRate) tier(name []byte) (Tier, bool) {
	hash := seed(name)
	for tier, n := range s {
		if n != 0 && hash%n == 0 {
			return Tier(tier), true
		}
	}
	return 0, false
}

// A group is the valid recipes that take one trait from each list, dtypes first.
type group struct {
	sampleRate sampleRate
	lists      []traits
}

func cross(s sampleRate, lists ...traits) group { return group{s, lists} }

// thinned returns the group with fewer of its cases in every tier.
func (g group) thinned(by uint64) group {
	for tier := range g.sampleRate {
		g.sampleRate[tier] *= by
	}
	return g
}

// each visits the name and the traits of every combination. It keeps neither,
// since most combinations are in no tier and listing them must be cheap.
func (g group) each(name []byte, chosen traits, visit func(name []byte, chosen traits)) {
	if len(chosen) == len(g.lists) {
		visit(name, chosen)
		return
	}
	for _, t := range g.lists[len(chosen)] {
		longer := name
		if t.name != "" {
			longer = append(append(name, '/'), t.name...)
		}
		g.each(longer, append(chosen, t), visit)
	}
}

// cases returns the op's cases in a tier. One that several groups have takes the lowest of their tiers.
func (op *operation) cases(tier Tier) []*Case {
	const nameRoom, traitRoom = 256, 8 // so that each need not allocate
	var cases []*Case
	named := map[string]*Case{}
	for _, g := range op.groups() {
		g.each(append(make([]byte, 0, nameRoom), op.name...), make(traits, 0, traitRoom), func(name []byte, chosen traits) {
			lowest, ok := g.sampleRate.tier(name)
			if !ok || lowest > tier {
				return
			}
			if c := named[string(name)]; c != nil {
				c.Tier = min(c.Tier, lowest)
			} else if r := op.recipe(chosen); r.valid() {
				c = op.newCase(string(name), lowest, r)
				cases, named[c.Name] = append(cases, c), c
			}
		})
	}
	return cases
}

func (op *operation) recipe(chosen traits) *recipe {
	r := op.base
	for _, t := range chosen {
		t.set(&r)
	}
	return &r
}

func (op *operation) newCase(name string, tier Tier, r *recipe) *Case {
	return &Case{Name: name, Tier: tier, op: op.name, dtype: r.dtype, stage: results, run: func(t *trial) {
		t.check(op.calls(*r, t.src)...)
	}}
}

// calls draws the recipe's call and, if that is bad on purpose, a good one to follow it.
func (op *operation) calls(r recipe, src *source) []*call {
	if r.randomize != nil {
		r.randomize(&r, src)
	}
	calls := []*call{op.newCall(r, src)}
	if r.badValue != nil || r.badOffsets != nil {
		r.badValue, r.badOffsets = nil, nil
		calls = append(calls, op.newCall(r, src))
	}
	return calls
}
