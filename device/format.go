package device

import (
	"fmt"
	"math"
	"strconv"
)

// A Format says how the bytes of a row of a quantised table stand for float32 values.
// Fields of several bytes are little-endian.
type Format uint8

// The formats.
const (
	Plain Format = iota // not quantised

	// The blocks of ggml, which give its bits.
	Q8_0
	Q4_0
	Q4_1
	Q5_0
	Q5_1
	Q2_K
	Q3_K
	Q4_K
	Q5_K
	Q6_K
	IQ4_NL
	IQ4_XS

	// The rows of FBGEMM: unsigned codes, then a scale and a bias.
	Rowwise8 // a code in each byte, and two float32
	Rowwise4 // two codes in each byte, the low half first, and two float16

	// Codes that stand for themselves, unless they are given scales.
	E4M3       // float8 with no infinity
	E5M2       // float8, the high byte of a float16
	Int8Codes  // signed bytes
	Uint8Codes // unsigned bytes
	Uint4Codes // two codes in each byte, the low half first
)

// A row is whole blocks, and then a trailer.
var formats = [...]struct {
	name            string
	elements, bytes int // in a block
	trailer         int // in bytes
}{
	Plain:      {"plain", 1, 1, 0},
	Q8_0:       {"q8_0", 32, 34, 0},
	Q4_0:       {"q4_0", 32, 18, 0},
	Q4_1:       {"q4_1", 32, 20, 0},
	Q5_0:       {"q5_0", 32, 22, 0},
	Q5_1:       {"q5_1", 32, 24, 0},
	Q2_K:       {"q2_k", 256, 84, 0},
	Q3_K:       {"q3_k", 256, 110, 0},
	Q4_K:       {"q4_k", 256, 144, 0},
	Q5_K:       {"q5_k", 256, 176, 0},
	Q6_K:       {"q6_k", 256, 210, 0},
	IQ4_NL:     {"iq4_nl", 32, 18, 0},
	IQ4_XS:     {"iq4_xs", 256, 136, 0},
	Rowwise8:   {"rowwise8", 1, 1, 8},
	Rowwise4:   {"rowwise4", 2, 1, 4},
	E4M3:       {"e4m3", 1, 1, 0},
	E5M2:       {"e5m2", 1, 1, 0},
	Int8Codes:  {"int8", 1, 1, 0},
	Uint8Codes: {"uint8", 1, 1, 0},
	Uint4Codes: {"uint4", 2, 1, 0},
}

// String returns the format's name in lower case, such as "q4_k".
func (f Format) String() string {
	if int(f) >= len(formats) {
		return "Format(" + strconv.Itoa(int(f)) + ")"
	}
	return formats[f].name
}

// TakesScales reports whether f leaves scales and biases to tensors of their own.
func (f Format) TakesScales() bool { return E4M3 <= f && f <= Uint4Codes }

// Width returns the number of values in a row of so many bytes.
// For Plain, which decodes nothing, that is the number given.
func (f Format) Width(rowBytes int) (int, error) {
	if int(f) >= len(formats) {
		return 0, fmt.Errorf("%v is not a format", f)
	}
	switch t := &formats[f]; {
	case rowBytes < t.trailer:
		return 0, fmt.Errorf("a row of %d bytes is too short for %v, which takes at least %d", rowBytes, f, t.trailer)
	case (rowBytes-t.trailer)%t.bytes != 0:
		return 0, fmt.Errorf("a row of %d bytes is not whole blocks of %v, which hold %d values in %d bytes", rowBytes, f, t.elements, t.bytes)
	case (rowBytes-t.trailer)/t.bytes > math.MaxInt/t.elements:
		return 0, fmt.Errorf("a row of %d bytes of %v has more than %d values", rowBytes, f, math.MaxInt)
	default:
		return (rowBytes - t.trailer) / t.bytes * t.elements, nil
	}
}

// RowBytes is the inverse of Width.
func (f Format) RowBytes(width int) (int, error) {
	if int(f) >= len(formats) {
		return 0, fmt.Errorf("%v is not a format", f)
	}
	switch t := &formats[f]; {
	case width < 0 || width%t.elements != 0:
		return 0, fmt.Errorf("a row of %d values is not whole blocks of %v, which hold %d values in %d bytes", width, f, t.elements, t.bytes)
	case width/t.elements > (math.MaxInt-t.trailer)/t.bytes:
		return 0, fmt.Errorf("a row of %d values of %v has more than %d bytes", width, f, math.MaxInt)
	default:
		return width/t.elements*t.bytes + t.trailer, nil
	}
}

// An Encoding says how a kernel reads the rows of its table Src. The zero Encoding
// reads them as they are, and any other needs [FeatureEncoding].
//
// An encoded Src is Uint8, at any alignment. The coordinate's stride thus counts
// bytes, and a row's bytes lie side by side. The axis of columns has the decoded
// width for its length, and no Src stride. The kernel decodes only the rows that
// it reads, and goes on as if Src were Float32.
type Encoding struct {
	Format Format

	// Scale and Bias are Float32 or halves, with a row for each of the table's and
	// Groups columns, one for each equal run of the table's. Strides of 0 broadcast.
	// A value is code*scale, rounded, plus bias, rounded, as in the row-wise formats.
	// Bias may be absent, and then nothing is added. Scale may be absent with it.
	Scale, Bias Matrix
	Groups      int
}

// decoded returns the dtype of the rows that a kernel reads from src.
func (e *Encoding) decoded(src *Operand) DType {
	if e.Format != Plain {
		return Float32
	}
	return src.DType
}
