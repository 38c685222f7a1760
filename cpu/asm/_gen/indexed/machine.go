package main

// A machine emits code for one instruction set. As in Go's assembly, the
// destination comes last.
type machine interface {
	lanes

	begin(name, signature string)
	end()           // returns from the routine
	answer(ok bool) // does so with a result
	write(path string)

	// These return a general register that the routine has not yet been given.
	register() gp
	arg(name string) gp
	flag(name string) gp // a bool
	base(list string) gp
	lastOf(list string) gp // its length less one

	reload(name string, dst gp) // loads an argument that has no register of its own
	reloadFlag(name string, dst gp)
	field(param, name string, dst gp) // loads an int of a struct
	result(r gp, i int)

	label(name string)
	jump(label string)
	branch(a gp, c condition, b any, label string) // b is a gp or an int

	set(n int, dst gp)
	address(of mem, dst gp)
	subtract(r, dst gp)
	times(r, dst gp)
	halve(dst gp)
	limit(most, dst gp) // dst = min(dst, most)
	load(bytes int, src mem, dst gp)
	loadSigned(bytes int, src mem, dst gp) // 4 or 8
	store(bytes int, src gp, dst mem)
	streamScalar(bytes int, src gp, dst mem) // 4 or 8
	prefetch(at mem)

	// These work on the first 2, 4, 8, 16 or 32 bytes of a vector.
	loadVector(bytes int, src mem, dst vec)
	storeVector(bytes int, src vec, dst mem)
	loadWidened(t dtype, bytes int, src mem, dst vec)            // bytes counts the result, in t.wide()
	apply(o op, t dtype, bytes int, a, b, dst vec)               // dst = a o b
	applyLoaded(o op, t dtype, bytes int, a vec, b mem, dst vec) // may use term

	stream(src vec, dst mem)
	rounder(t dtype) func(low, high vec) // rounds both into low
	branchIfZero(v vec, label string)
	broadcast(t dtype, src mem, dst vec) // as t.wide(); not bf16
	broadcastArg(t dtype, name string, dst vec)
	splat(src gp, dst vec)         // to each int64
	loadExtended(src mem, dst vec) // int32 to int64
	anyNegative(src vec, dst gp)   // of the int64s; dst is 0 if none is
}

var truth = map[bool]int{false: 0, true: 1}

// A gp is one of 14 general registers. The zero gp is none.
type gp int

// A vec is one of 13 vectors, each of vectorBytes. Machines have three more for themselves.
type vec int

const (
	vectorBytes = 32
	lineBytes   = 64
	intBytes    = 8
)

// A mem is the address base + index*scale + offset.
type mem struct {
	base, index   gp
	scale, offset int
}

func at(base gp) mem         { return mem{base: base} }
func sum(base, index gp) mem { return mem{base, index, 1, 0} }

// item is the address of element i of a list of ints.
func item(list, i gp) mem { return mem{list, i, intBytes, 0} }

func (m mem) plus(n int) mem {
	m.offset += n
	return m
}

// A condition compares integers.
type condition int

const (
	eq condition = iota
	ne
	lt
	le
	gt
	ge
	notBelow // unsigned
)

// A dtype is spelled as in the names of routines.
type dtype string

const (
	f16  dtype = "Float16"
	bf16 dtype = "BFloat16"
	f32  dtype = "Float32"
	f64  dtype = "Float64"
	i8   dtype = "Int8"
	u8   dtype = "Uint8"
	i16  dtype = "Int16"
	u16  dtype = "Uint16"
	i32  dtype = "Int32"
	u32  dtype = "Uint32"
	i64  dtype = "Int64"
)

func (t dtype) size() int {
	return map[dtype]int{i8: 1, u8: 1, i16: 2, u16: 2, f16: 2, bf16: 2, f32: 4, i32: 4, u32: 4, f64: 8, i64: 8}[t]
}

func (t dtype) isFloat() bool { return t == f16 || t == bf16 || t == f32 || t == f64 }

func (t dtype) wide() dtype {
	if t.isFloat() && t.size() == 2 {
		return f32
	}
	return t
}

// An op is spelled as in the names of routines.
type op string

const (
	add         op = "add"
	addWeighted op = "addWeighted" // is no instruction
	addDivided  op = "addDivided"  // nor is this
	minimum     op = "min"         // as Go's built-in
	maximum     op = "max"
	multiply    op = "mul" // for i64, only the low halves, unsigned
	divide      op = "divide"
	root        op = "root" // the square root of the first operand

	subtract  op = "subtract"
	shiftLeft op = "shiftLeft" // each lane of a by that of b

	// lookUp gives, for each byte of b, that byte of the same half of a, or 0 for noByte.
	lookUp op = "lookUp"

	// These are for integers alone. A comparison gives all ones for true.
	and     op = "and"
	andNot  op = "andNot"
	or      op = "or"
	xor     op = "xor"
	equal   op = "equal"
	greater op = "greater"
)

const noByte = 0x80

// A form is an op on one dtype.
type form struct {
	op
	dtype
}
