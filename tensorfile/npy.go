package tensorfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/sheaf/sheaf/tensor"
)

// A .npy file is the magic, two bytes of version, the header's length, the
// header, which is a Python dict, and the data.
const npyMagic = "\x93NUMPY"

// npyCodes gives NumPy's kind and size for each dtype that it has.
var npyCodes = map[tensor.DType]string{
	tensor.Bool: "b1",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
	tensor.Complex64: "c8", tensor.Complex128: "c16",
}

// npyAliases gives the other spellings that NumPy reads: C's types by letter and by
// name, with the sizes that they have on 64-bit Unix.
var npyAliases = map[tensor.DType]string{
	tensor.Bool: "? bool_",
	tensor.Int8: "b byte", tensor.Int16: "h short", tensor.Int32: "i intc", tensor.Int64: "l q n p int int_ intp long longlong",
	tensor.Uint8: "B ubyte", tensor.Uint16: "H ushort", tensor.Uint32: "I uintc", tensor.Uint64: "L Q N P uint uintp ulong ulonglong",
	tensor.Float16: "e half", tensor.Float32: "f single", tensor.Float64: "d double float",
	tensor.Complex64: "F csingle", tensor.Complex128: "D cdouble complex",
}

// npyDTypes holds every spelling. NumPy knows bfloat16 once ml_dtypes is imported.
var npyDTypes = sync.OnceValue(func() map[string]tensor.DType {
	dtypes := map[string]tensor.DType{tensor.BFloat16.String(): tensor.BFloat16}
	for dtype, code := range npyCodes {
		for _, spelling := range append(strings.Fields(npyAliases[dtype]), code, dtype.String()) {
			dtypes[spelling] = dtype
		}
	}
	return dtypes
})

func listNPY(src *source) ([]*stored, error) {
	e := &stored{source: src}
	if err := e.readNPYHeader(src.section(0), src.size); err != nil {
		return nil, err
	}
	// Saving twice to one open file appends an array, and np.load reads the first.
	if end := e.offset + e.size; end < src.size && !strings.HasPrefix(src.peek(end), npyMagic) {
		return nil, e.surplus(src.size)
	}
	return []*stored{e}, e.Err
}

// surplus reports bytes after the data, which mean that the header is wrong or
// that the data is not where the header puts it.
func (e *stored) surplus(total int64) error {
	return fmt.Errorf("the header describes %d bytes of data, but %d follow it", e.size, total-e.offset)
}

// readNPYHeader fills e from the start of r, which holds total bytes.
func (e *stored) readNPYHeader(r io.Reader, total int64) error {
	text, err := e.readNPYText(r, total)
	if err != nil {
		return err
	}
	header, err := parseNPYHeader(text)
	if err != nil {
		return fmt.Errorf("the .npy header is malformed: %w", err)
	}
	e.fortran = header.fortran
	e.setShape(header.shape)
	if e.DType, e.bigEndian, err = parseDescr(header.descr); err != nil {
		return err
	}
	if e.size, err = byteSize(e.DType.Size(), header.shape); err != nil {
		return err
	}
	if e.size > total-e.offset {
		return cutShort("the data", e.size, total-e.offset)
	}
	return e.Err
}

// readNPYText returns the header, and moves e.offset past it.
func (e *stored) readNPYText(r io.Reader, total int64) (string, error) {
	next := func(n int64) ([]byte, error) {
		if n > total-e.offset {
			return nil, cutShort("the header", e.offset+n, total)
		}
		e.offset += n
		part := make([]byte, n)
		_, err := io.ReadFull(r, part)
		return part, err
	}
	start, err := next(int64(len(npyMagic)) + 2)
	if err != nil {
		return "", err
	}
	version, ok := strings.CutPrefix(string(start), npyMagic)
	if !ok {
		return "", fmt.Errorf("not a .npy file: it starts with %q", start)
	}
	fieldSize := map[string]int64{"\x01\x00": 2, "\x02\x00": 4, "\x03\x00": 4}[version]
	if fieldSize == 0 {
		return "", fmt.Errorf("the .npy version is %d.%d, not 1.0, 2.0 or 3.0", version[0], version[1])
	}
	field, err := next(fieldSize)
	if err != nil {
		return "", err
	}
	length := int64(binary.LittleEndian.Uint32(append(field, 0, 0)))
	if length > maxNPYHeader {
		return "", fmt.Errorf("the header claims %d bytes, above the limit of %d", length, maxNPYHeader)
	}
	text, err := next(length)
	return string(text), err
}

// parseDescr reads a dtype as NumPy names it, such as "<f4".
func parseDescr(descr any) (dtype tensor.DType, bigEndian bool, err error) {
	text, ok := descr.(string)
	if !ok {
		return 0, false, unsupportedf("the dtype is structured (records with named fields), which is unsupported; save each field as an array")
	}
	order, code := "=", text
	if strings.IndexAny(text, "<>=|") == 0 {
		order, code = text[:1], text[1:]
	}
	if dtype, ok := npyDTypes()[code]; ok {
		return dtype, order == ">" || order != "<" && hostIsBigEndian, nil
	}
	return 0, false, unsupportedf("the dtype %s is unsupported%s", quote(text), explainCode(code))
}

func explainCode(code string) string {
	if code == "V2" {
		return ": it is raw bytes, as NumPy saves bfloat16; save that as safetensors"
	}
	switch code[:min(len(code), 1)] {
	case "O":
		return ": it is Python objects, saved as a pickle"
	case "U", "S", "a":
		return ": it is text strings"
	case "M", "m":
		return ": it is dates or times"
	case "V":
		return ": it is raw bytes"
	}
	return ""
}

// npyHeaderFor returns all that precedes the data, as np.save writes it but for
// the room that it leaves for the shape to grow.
func npyHeaderFor(t *tensor.Tensor) ([]byte, error) {
	code, ok := npyCodes[t.DType()]
	if !ok {
		return nil, errors.New("the .npy format has no " + t.DType().String() + "; use a .safetensors file")
	}
	order := "<"
	if t.DType().Size() == 1 {
		order = "|"
	}
	var dims []string
	for _, n := range t.Shape() {
		dims = append(dims, strconv.Itoa(n))
	}
	shape := strings.Join(dims, ", ")
	if len(dims) == 1 {
		shape += ","
	}
	const start, alignment = npyMagic + "\x01\x00", 64
	dict := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, code, shape)
	dict += padding(len(start)+2+len(dict)+1, alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(start), uint16(len(dict))), dict...), nil
}

// padding returns the spaces that bring n to a multiple of alignment.
func padding(n, alignment int) string {
	return strings.Repeat(" ", (alignment-n%alignment)%alignment)
}
