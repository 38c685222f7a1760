package tensorfile

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// A safetensors file is the header's length in 8 bytes, the header, which is a
// JSON object of descriptors, and the data, which the tensors cover exactly.
const (
	lengthSize  = 8
	metadataKey = "__metadata__"
)

var safetensorsCodes = map[tensor.DType]string{
	tensor.Bool: "BOOL",
	tensor.Int8: "I8", tensor.Int16: "I16", tensor.Int32: "I32", tensor.Int64: "I64",
	tensor.Uint8: "U8", tensor.Uint16: "U16", tensor.Uint32: "U32", tensor.Uint64: "U64",
	tensor.Float16: "F16", tensor.BFloat16: "BF16", tensor.Float32: "F32", tensor.Float64: "F64",
	tensor.Complex64: "C64",
}

// float8Codes are read as bytes with a format.
var float8Codes = map[string]tensor.Format{"F8_E4M3": tensor.E4M3, "F8_E5M2": tensor.E5M2}

type descriptor struct {
	DType   string  `json:"dtype"`
	Shape   []int64 `json:"shape"`
	Offsets []int64 `json:"data_offsets"` // the start and the end, within the data
}

func listSafetensors(src *source) ([]*stored, error) {
	if src.size < lengthSize {
		return nil, cutShort("the header's length", lengthSize, src.size)
	}
	var field [lengthSize]byte
	if _, err := src.ReadAt(field[:], 0); err != nil {
		return nil, err
	}
	claimed := binary.LittleEndian.Uint64(field[:])
	if claimed > maxHeader {
		return nil, fmt.Errorf("the header claims %d bytes, above the limit of %d", claimed, maxHeader)
	}
	length := int64(claimed)
	if length > src.size-lengthSize {
		return nil, cutShort("the header", length, src.size-lengthSize)
	}
	text, err := src.bytes(lengthSize, length)
	if err != nil {
		return nil, err
	}
	entries, err := decodeHeader(&jsonReader{text: text}, src)
	if errors.Is(err, device.ErrOutOfMemory) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("the safetensors header is malformed: %w", err)
	}
	if err := checkCover(entries, src.size-lengthSize-length); err != nil {
		return nil, err
	}
	for _, e := range entries {
		e.offset += lengthSize + length
	}
	return entries, nil
}

func decodeHeader(r *jsonReader, src *source) ([]*stored, error) {
	if r.next() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	var entries []*stored
	seen := map[string]bool{}
	err := r.object(func(name string) error {
		if seen[name] {
			return fmt.Errorf("the name %s is there twice", quote(name))
		}
		seen[name] = true
		if name == metadataKey {
			text, err := r.raw()
			if err == nil && text[0] == '{' {
				src.metadata = func(visit metadataVisitor) error { return visitMetadataObject(text, visit) }
			}
			return err
		}
		e, err := newEntry(name, src)
		if err == nil {
			err = e.readDescriptor(r)
		}
		if err != nil {
			return fmt.Errorf("tensor %s: %w", quote(name), err)
		}
		entries = append(entries, e)
		return nil
	})
	if err == nil && !r.atEnd() {
		err = errors.New("its stated length goes beyond the JSON object")
	}
	return entries, err
}

// visitMetadataObject takes values of any type, though the format allows only strings.
func visitMetadataObject(text []byte, visit metadataVisitor) error {
	r := jsonReader{text: text}
	return r.object(func(key string) error {
		if r.next() != '"' {
			value, err := r.raw()
			return cmp.Or(err, visit(key, string(value)))
		}
		value, err := r.string()
		return cmp.Or(err, visit(key, value))
	})
}

// read fills d from an object. Keys are case-sensitive, and unknown ones are ignored.
func (d *descriptor) read(r *jsonReader) error {
	return r.object(func(key string) (err error) {
		var repeated bool
		switch key {
		case "dtype":
			repeated = d.DType != ""
			d.DType, err = r.string()
		case "shape":
			repeated = d.Shape != nil
			d.Shape, err = r.integers(maxAxes)
		case "data_offsets":
			repeated = d.Offsets != nil
			d.Offsets, err = r.integers(maxAxes)
		default:
			return r.skip()
		}
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", key, err)
		case repeated:
			return fmt.Errorf("its %s is there twice", key)
		}
		return nil
	})
}

func (e *stored) readDescriptor(r *jsonReader) error {
	var d descriptor
	switch err := d.read(r); {
	case err != nil:
		return err
	case d.DType == "" || d.Shape == nil || len(d.Offsets) != 2:
		return errors.New("it needs a dtype, a shape and two data_offsets")
	case d.Offsets[0] < 0 || d.Offsets[1] < d.Offsets[0]:
		return fmt.Errorf("the data_offsets %v are negative or out of order", d.Offsets)
	}
	e.offset, e.size = d.Offsets[0], d.Offsets[1]-d.Offsets[0]
	if e.Format = float8Codes[d.DType]; e.Format != tensor.Plain {
		e.DType = tensor.Uint8
	}
	for dtype, code := range safetensorsCodes {
		if code == d.DType {
			e.DType = dtype
		}
	}
	size, err := byteSize(e.DType.Size(), d.Shape)
	if err != nil {
		return err
	}
	if e.setShape(d.Shape); e.DType == 0 {
		e.Err = unsupportedf("the dtype %s is unsupported", quote(d.DType))
	}
	if e.Err == nil && size != e.size {
		return fmt.Errorf("%s of shape %v takes %d bytes, but the data_offsets %v span %d", d.DType, e.Shape, size, d.Offsets, e.size)
	}
	return nil
}

// checkCover requires what the format does: each byte of the data belongs to
// exactly one tensor. A header that is a byte off fails nowhere else.
func checkCover(entries []*stored, dataSize int64) error {
	slices.SortFunc(entries, func(a, b *stored) int {
		return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.size, b.size))
	})
	end := int64(0)
	for i, e := range entries {
		switch {
		case e.offset+e.size > dataSize:
			return fmt.Errorf("cut short, or wrong about its offsets: tensor %s ends at byte %d of the data, but only %d are there", quote(e.Name), e.offset+e.size, dataSize)
		case e.offset < end:
			return fmt.Errorf("the data_offsets of tensors %s and %s overlap", quote(entries[i-1].Name), quote(e.Name))
		case e.offset > end:
			return fmt.Errorf("the data_offsets leave a gap of %d bytes before tensor %s", e.offset-end, quote(e.Name))
		}
		end += e.size
	}
	if end < dataSize {
		return fmt.Errorf("the data_offsets cover %d bytes of data, but %d follow the header", end, dataSize)
	}
	return nil
}

// safetensorsHeaderFor returns all that precedes the data of the named tensors.
func safetensorsHeaderFor(names []string, tensors map[string]*tensor.Tensor, metadata map[string]string) ([]byte, error) {
	header := map[string]any{}
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, fmt.Errorf("the metadata's key %s, or its value, is not UTF-8", quote(key))
		}
		header[metadataKey] = metadata
	}
	offset := int64(0)
	for _, name := range names {
		t := tensors[name]
		code, ok := safetensorsCodes[t.DType()]
		if !ok {
			return nil, fmt.Errorf("tensor %s: the safetensors format has no %v; use a .npy file", quote(name), t.DType())
		}
		if name == metadataKey || !utf8.ValidString(name) {
			return nil, fmt.Errorf("the name %s is reserved or is not UTF-8", quote(name))
		}
		dims := []int64{}
		for _, n := range t.Shape() {
			dims = append(dims, int64(n))
		}
		size, err := byteSize(t.DType().Size(), dims)
		if err != nil || offset+size < 0 {
			return nil, fmt.Errorf("tensor %s makes the file too large", quote(name))
		}
		header[name] = descriptor{code, dims, []int64{offset, offset + size}}
		offset += size
	}
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	if text = append(text, padding(len(text), lengthSize)...); len(text) > maxHeader {
		return nil, fmt.Errorf("the header takes %d bytes, above the limit of %d", len(text), maxHeader)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}
