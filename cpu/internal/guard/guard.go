// Package guard gives tests memory between inaccessible pages, so that a stray
// read or write at either end faults.
package guard

import (
	"os"
	"testing"
	"unsafe"
)

// A Region is a whole number of pages with a guard page on each side.
type Region []byte

// New returns a region of at least n bytes, which lasts until the test ends.
// On a system that cannot protect pages it is plain memory.
func New(tb testing.TB, n int) Region {
	tb.Helper()
	page := os.Getpagesize()
	return protect(tb, (n/page+1)*page, page)
}

// A Place says where in a region an operand lies.
type Place struct {
	AtEnd bool // against the upper guard, not the lower
	Gap   int  // bytes between the operand and that guard
}

// Places lists the two places flush against the guards, and others that give an
// operand each alignment below align.
func Places(align int) []Place {
	places := []Place{{AtEnd: true}}
	for gap := range align {
		places = append(places, Place{Gap: gap})
	}
	return places
}

// Slice returns n bytes of r at the given place.
func (r Region) Slice(at Place, n int) []byte {
	start := at.Gap
	if at.AtEnd {
		start = len(r) - at.Gap - n
	}
	return r[start : start+n : start+n]
}

// Pointer returns the address of b's first byte.
func Pointer(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }
