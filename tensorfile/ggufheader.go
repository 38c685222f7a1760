package tensorfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// The types of a GGUF key's value.
const (
	ggufUint8 = iota
	ggufInt8
	ggufUint16
	ggufInt16
	ggufUint32
	ggufInt32
	ggufFloat32
	ggufBool
	ggufString
	ggufArray
	ggufUint64
	ggufInt64
	ggufFloat64
)

// ggufSizes gives the bytes in a value, or the fewest if that varies.
var ggufSizes = [...]uint64{
	ggufUint8: 1, ggufInt8: 1, ggufBool: 1, ggufUint16: 2, ggufInt16: 2, ggufUint32: 4, ggufInt32: 4, ggufFloat32: 4,
	ggufUint64: 8, ggufInt64: 8, ggufFloat64: 8, ggufString: 8, ggufArray: 12,
}

// A ggufReader reads the fields of a GGUF header where they lie. After its first
// error it returns zeros, so callers look at err only where they loop or decide.
type ggufReader struct {
	text      []byte // the file, up to the limit of a header
	fileSize  uint64
	at        uint64
	bigEndian bool
	err       error
}

func (r *ggufReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// holds reports whether n items of size bytes can follow, and fails if not.
func (r *ggufReader) holds(n, size uint64, what string) bool {
	switch {
	case r.err != nil:
	case n <= maxHeader && n*size <= uint64(len(r.text))-r.at:
		return true
	case n > (r.fileSize-r.at)/size:
		r.fail(fmt.Errorf("cut short, or wrong about a length: at byte %d it needs %d %s, but only %d bytes follow", r.at, n, what, r.fileSize-r.at))
	default:
		r.fail(fmt.Errorf("at byte %d it claims %d %s, which take the header above the limit of %d bytes", r.at, n, what, maxHeader))
	}
	return false
}

func (r *ggufReader) bytes(n uint64) []byte {
	if !r.holds(n, 1, "bytes") {
		return nil
	}
	r.at += n
	return r.text[r.at-n : r.at]
}

// number reads an unsigned integer of 1 to 8 bytes.
func (r *ggufReader) number(size uint64) uint64 {
	var field [8]byte
	if r.bigEndian {
		copy(field[8-size:], r.bytes(size))
		return binary.BigEndian.Uint64(field[:])
	}
	copy(field[:], r.bytes(size))
	return binary.LittleEndian.Uint64(field[:])
}

func (r *ggufReader) string() []byte { return r.bytes(r.number(8)) }

// valueType reads the type of a value, or of an array's items.
func (r *ggufReader) valueType() uint64 {
	id := r.number(4)
	if id >= uint64(len(ggufSizes)) {
		r.fail(fmt.Errorf("the type %d at byte %d is not one of GGUF's", id, r.at-4))
		return ggufUint8
	}
	return id
}

// skip passes over n values of one type, which lie within depth arrays.
func (r *ggufReader) skip(n, valueType uint64, depth int) {
	switch {
	case !r.holds(n, ggufSizes[valueType], "values"):
	case depth > maxNesting:
		r.fail(fmt.Errorf("arrays nest more than %d deep", maxNesting))
	case valueType == ggufString:
		for ; n > 0 && r.err == nil; n-- {
			r.string()
		}
	case valueType == ggufArray:
		for ; n > 0 && r.err == nil; n-- {
			itemType := r.valueType()
			r.skip(r.number(8), itemType, depth+1)
		}
	default:
		r.at += n * ggufSizes[valueType]
	}
}

// scalar reads a value that is not an array, and returns it as text.
func (r *ggufReader) scalar(valueType uint64) string {
	if valueType == ggufString {
		return string(r.string())
	}
	size := ggufSizes[valueType]
	n := r.number(size)
	switch valueType {
	case ggufBool:
		return strconv.FormatBool(n != 0)
	case ggufFloat32:
		return fmt.Sprint(math.Float32frombits(uint32(n)))
	case ggufFloat64:
		return fmt.Sprint(math.Float64frombits(n))
	case ggufInt8, ggufInt16, ggufInt32, ggufInt64:
		unused := 64 - 8*size
		return strconv.FormatInt(int64(n<<unused)>>unused, 10)
	}
	return strconv.FormatUint(n, 10)
}

// readGGUFKeys reads a header up to its list of tensors, whose length it returns.
// It calls key with the type of each value, which key must consume.
func readGGUFKeys(src *source, key func(r *ggufReader, name []byte, valueType uint64)) (r *ggufReader, tensors uint64, err error) {
	text, err := src.bytes(0, min(src.size, maxHeader))
	if err != nil {
		return nil, 0, err
	}
	r = &ggufReader{text: text, fileSize: uint64(src.size)}
	r.bytes(uint64(len(ggufMagic)))
	switch version := r.number(4); version {
	case 2, 3:
	case 2 << 24, 3 << 24: // nothing else marks the byte order
		r.bigEndian = true
	default:
		r.fail(unsupportedf("the GGUF version is %d, not 2 or 3", version))
	}
	const leastTensor, leastKey = 8 + 4 + 4 + 8, 8 + 4 + 1
	tensors, keys := r.number(8), r.number(8)
	r.holds(tensors, leastTensor, "tensors")
	r.holds(keys, leastKey, "keys")
	if tensors > maxTensors {
		r.fail(errTooManyTensors)
	}
	for ; keys > 0 && r.err == nil; keys-- {
		name := r.string()
		if r.err != nil {
			break
		}
		if key(r, name, r.valueType()); r.err != nil {
			return nil, 0, fmt.Errorf("key %s: %w", quote(name), r.err)
		}
	}
	return r, tensors, r.err
}

// A ggufLayout holds the keys that say where a file's tensors lie.
type ggufLayout map[string]int64

const (
	keyAlignment    = "general.alignment"
	keySplitNumber  = "split.no" // from 0
	keySplitCount   = "split.count"
	keySplitTensors = "split.tensors.count"
)

// note is a callback for readGGUFKeys.
func (l ggufLayout) note(r *ggufReader, name []byte, valueType uint64) {
	switch string(name) {
	case keyAlignment, keySplitNumber, keySplitCount, keySplitTensors:
	default:
		r.skip(1, valueType, 0)
		return
	}
	if _, seen := l[string(name)]; seen {
		r.fail(errors.New("it is there twice"))
	}
	if valueType == ggufArray || valueType == ggufString {
		r.fail(errors.New("it must be an integer"))
		return
	}
	text := r.scalar(valueType)
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil || n == 0 && string(name) == keyAlignment {
		r.fail(fmt.Errorf("the value %s is out of range", text))
	}
	l[string(name)] = int64(n)
}

func visitGGUFKeys(src *source, visit metadataVisitor) error {
	_, _, err := readGGUFKeys(src, func(r *ggufReader, name []byte, valueType uint64) {
		if valueType == ggufArray {
			r.skip(1, valueType, 0)
		} else {
			r.fail(visit(string(name), r.scalar(valueType)))
		}
	})
	return err
}
