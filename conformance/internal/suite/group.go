package suite

// A sampleRate says that one case of a group in n belongs to each tier, or none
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

// joined returns the groups of all the lists.
func joined(lists ...func() []group) func() []group {
	return func() (all []group) {
		for _, list := range lists {
			all = append(all, list()...)
		}
		return all
	}
}

// cases returns the op's cases in a tier: those of the first release, or the extended ones.
// One that several groups have takes the lowest of their tiers.
func (op *operation) cases(tier Tier, extended bool) []*Case {
	groups := op.groups
	if extended {
		groups = op.extensions
	}
	if groups == nil {
		return nil
	}
	const nameRoom, traitRoom = 256, 8 // so that each need not allocate
	var cases []*Case
	named := map[string]*Case{}
	for _, g := range groups() {
		g.each(append(make([]byte, 0, nameRoom), op.name...), make(traits, 0, traitRoom), func(name []byte, chosen traits) {
			lowest, ok := g.sampleRate.tier(name)
			if !ok || lowest > tier {
				return
			}
			if c := named[string(name)]; c != nil {
				c.Tier = min(c.Tier, lowest)
			} else if r := op.recipe(chosen, extended); r.valid() {
				c = op.newCase(string(name), lowest, r)
				cases, named[c.Name] = append(cases, c), c
			}
		})
	}
	return cases
}

func (op *operation) recipe(chosen traits, extended bool) *recipe {
	r := op.base
	r.extended = extended
	for _, t := range chosen {
		t.set(&r)
	}
	return &r
}

func (op *operation) newCase(name string, tier Tier, r *recipe) *Case {
	c := &Case{Name: name, Tier: tier, Extended: r.extended, op: op.name, dtype: r.dtype, stage: results, run: func(t *trial) {
		t.check(op.calls(*r, t.src)...)
	}}
	if len(r.x) == 1 && r.x[0] >= vastBound {
		c.stage = vast
	}
	return c
}

// calls draws the recipe's call and, if that is bad on purpose, a good one to follow it.
func (op *operation) calls(r recipe, src *source) []*call {
	if r.randomize != nil {
		r.randomize(&r, src)
	}
	calls := []*call{op.newCall(r, src)}
	if r.badValue != nil || r.badOffsets != nil || r.badFirstRows != nil {
		r.badValue, r.badOffsets, r.badFirstRows = nil, nil, nil
		calls = append(calls, op.newCall(r, src))
	}
	for _, c := range calls {
		if c.prepared != nil {
			c.prepared.op = operationNamed("prepare")
		}
	}
	return calls
}
