package main

import "slices"

// lanes is the part of a machine that moves data between the lanes of a vector, and
// converts it. A vector has two halves of halfBytes, and few instructions cross them.
type lanes interface {
	constant(c constant, dst vec)
	loadTwice(src mem, dst vec)          // the same bytes into each half
	loadInts(t dtype, src mem, dst vec)  // eight narrow integers, as int32
	loadFloat64s(src mem, dst vec)       // from four float32
	splatFloat(t dtype, src gp, dst vec) // an integer, rounded, to each lane
	shift(n int, src, dst vec)           // each uint32 to the left, or if n is negative to the right

	// open readies a vector to be taken apart by the next two, until it changes.
	open(v vec)
	widenBytes(src vec, part int, dst vec)    // a quarter of the int8s, as int32
	broadcastLane(src vec, lane int, dst vec) // one of the float32s

	// convert gives float32 for int32, or for the float16s of the first half. It gives
	// int32 for float32, as a device.Cast does.
	convert(from, to dtype, src, dst vec)

	// narrower returns an emitter that converts a vector, as a device.Cast does, to a
	// dtype of half the size. The result is the vector's first half.
	narrower(to dtype) func(v vec)

	// These are for float32s whose product is exact, so that a machine may fuse it with the
	// sum. On amd64 that takes FMA3.
	scaleExactly(v, scale, bias vec) // v = v*scale + bias
	addBy(one, v, sum vec)           // sum += v, in a unit that multiplies if those are idle

	// loadHalves fills each half of dst from its own address.
	loadHalves(low, high mem, dst vec)

	// interleave takes elements of the given number of bytes from a and b in turn. Each half of low
	// gets the first of those in that half of both, and high, which is neither, the rest.
	interleave(size int, a, b, low, high vec)

	// addPairs sums neighbouring float32s. Each half of dst gets two sums from that
	// half of a, and then two from b's.
	addPairs(a, b, dst vec)
	addHalves(v vec) // adds the float32s of the second half to the first
}

const halfBytes = vectorBytes / 2

// A constant holds the bytes of a vector.
type constant [vectorBytes]byte

// repeated returns the constant with the given bits in each lane of the given number of bytes.
func repeated(size int, bits uint64) (c constant) {
	for i := range c {
		c[i] = byte(bits >> (i % size * 8))
	}
	return c
}

// A hoisting is a machine that keeps constants in the vectors that a routine has to spare.
type hoisting struct {
	machine
	free      []vec
	constants *[]constant // in the first of those
}

// hoistConstants emits a routine whose body returns by itself. Only after that is it known
// which constants it uses, so the routine begins with a jump to the code that loads them.
func hoistConstants(m machine, free []vec, body func(m hoisting)) {
	var constants []constant
	m.jump("constants")
	m.label("start")
	body(hoisting{m, free, &constants})
	m.label("constants")
	for i, c := range constants {
		m.constant(c, free[i])
	}
	m.jump("start")
}

// held returns a vector that holds c: one of its own while there are some to spare,
// and after that the given one.
func (m hoisting) held(c constant, otherwise vec) vec {
	if i := slices.Index(*m.constants, c); i >= 0 {
		return m.free[i]
	}
	if len(*m.constants) == len(m.free) {
		m.constant(c, otherwise)
		return otherwise
	}
	*m.constants = append(*m.constants, c)
	return m.free[len(*m.constants)-1]
}
