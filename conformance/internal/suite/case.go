// Package suite holds the conformance cases and runs them on a device.
//
// A case of an op is a recipe: one trait from each of several lists, such as a
// dtype, a shape and an option. Its name lists those traits and seeds its data.
//
// To add an op, give it a function in package reference and an entry in
// operations. To add a shape or an option, add a trait in a file named cases_*.
// Names are a promise, since lists of expected failures hold them, and so are the
// operands that a name draws: a change must leave the random numbers of older cases alone.
package suite

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/device"
)

// A Tier is a set of cases that includes the tiers before it.
type Tier int

// The tiers.
const (
	Short Tier = iota // for emulators and the race detector
	Quick
	Full
)

func (t Tier) String() string { return [...]string{"short", "quick", "full"}[t] }

// A stage is a set of cases that start once the stage before has ended.
type stage int

const (
	prerequisite stage = iota // one at a time; the other stages mean nothing if one fails
	contract                  // one at a time
	results                   // in parallel; the only stage that the digest covers
	vast                      // one at a time; their bounds depend on the size of an int
	huge                      // one at a time, as each takes gigabytes
)

// A Case is one check of a device.
type Case struct {
	Name string
	Tier Tier

	// Extended marks a case that the first release did not have. A device may lack its work and still be complete.
	Extended bool

	op    string
	dtype device.DType // or 0
	stage stage
	run   func(*trial)
}

// Select returns the cases of a tier whose names match filter, which may be nil,
// in the order in which they run.
func Select(tier Tier, filter *regexp.Regexp) []*Case {
	cases := append(contractCases(), extendedContractCases()...)
	for _, op := range operations {
		cases = append(append(cases, op.cases(tier, false)...), op.cases(tier, true)...)
	}
	cases = slices.Concat(cases, knownCases(), hugeCases())
	cases = slices.DeleteFunc(cases, func(c *Case) bool {
		return c.Tier > tier || filter != nil && !filter.MatchString(c.Name)
	})
	slices.SortStableFunc(cases, func(a, b *Case) int { return cmp.Compare(a.stage, b.stage) })
	return cases
}

// ReadExpected reads a list of expected failures, and warns of each line that
// names no case of any tier. An empty path gives an empty list.
func ReadExpected(path string, warn func(message string)) (report.Expected, error) {
	if path == "" {
		return nil, nil
	}
	list, err := report.ReadExpected(path)
	if len(list) == 0 {
		return list, err
	}
	cases := Select(Full, nil)
	for i := range list {
		e := &list[i]
		e.FirstRelease = slices.ContainsFunc(cases, func(c *Case) bool { return !c.Extended && e.Matches(c.Name) })
		if !e.FirstRelease && !slices.ContainsFunc(cases, func(c *Case) bool { return e.Matches(c.Name) }) {
			warn(fmt.Sprintf("%s:%d: %s matches no case", path, e.Line, e.Pattern))
		}
	}
	return list, nil
}

// seed derives a case's data and its tier from its name alone, so that adding
// one case changes no other.
func seed(name []byte) uint64 {
	h := fnv.New64a()
	h.Write(name)
	sum := h.Sum64()
	sum = (sum ^ sum>>32) * 0x9e3779b97f4a7c15 // FNV's low bits depend only on the low bits of the name
	return sum ^ sum>>32
}
