package tensorfile

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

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
	entries, err := decodeHeader(io.NewSectionReader(src, lengthSize, length))
	if err != nil {
		return nil, fmt.Errorf("the safetensors header is malformed: %w", err)
	}
	if err := checkCover(entries, src.size-lengthSize-length); err != nil {
		return nil, err
	}
	for _, e := range entries {
		e.source, e.offset = src, lengthSize+length+e.offset
	}
	return entries, nil
}

// decodeHeader walks the object key by key, as a map would hide a repeated name.
func decodeHeader(r io.Reader) ([]*stored, error) {
	header := json.NewDecoder(r)
	if first, err := header.Token(); err != nil || first != json.Delim('{') {
		return nil, errors.New("it is not a JSON object")
	}
	var entries []*stored
	seen := map[string]bool{}
	for header.More() {
		key, err := header.Token()
		if err != nil {
			return nil, explainJSON(err)
		}
		name, _ := key.(string)
		if seen[name] {
			return nil, fmt.Errorf("the name %s is there twice", quote(name))
		}
		seen[name] = true
		if name == metadataKey {
			if err := header.Decode(new(json.RawMessage)); err != nil {
				return nil, explainJSON(err)
			}
			continue
		}
		e, err := decodeEntry(header, name)
		if err != nil {
			return nil, fmt.Errorf("tensor %s: %w", quote(name), err)
		}
		entries = append(entries, e)
	}
	if _, err := header.Token(); err != nil {
		return nil, explainJSON(err)
	}
	if _, err := header.Token(); err != io.EOF {
		return nil, errors.New("its stated length goes beyond the JSON object")
	}
	return entries, nil
}

func decodeEntry(header *json.Decoder, name string) (*stored, error) {
	var d descriptor
	switch err := header.Decode(&d); {
	case err != nil:
		return nil, explainJSON(err)
	case d.DType == "" || d.Shape == nil || len(d.Offsets) != 2:
		return nil, errors.New("it needs a dtype, a shape and two data_offsets")
	case d.Offsets[0] < 0 || d.Offsets[1] < d.Offsets[0]:
		return nil, fmt.Errorf("the data_offsets %v are negative or out of order", d.Offsets)
	}
	e := &stored{Entry: Entry{Name: name}, offset: d.Offsets[0], size: d.Offsets[1] - d.Offsets[0]}
	for dtype, code := range safetensorsCodes {
		if code == d.DType {
			e.DType = dtype
		}
	}
	size, err := byteSize(e.DType.Size(), d.Shape)
	if err != nil {
		return nil, err
	}
	if e.setShape(d.Shape); e.DType == 0 {
		e.Err = unsupportedf("the dtype %s is unsupported", quote(d.DType))
	}
	if e.Err == nil && size != e.size {
		return nil, fmt.Errorf("%v of shape %v takes %d bytes, but the data_offsets %v span %d", e.DType, e.Shape, size, d.Offsets, e.size)
	}
	return e, nil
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
func safetensorsHeaderFor(names []string, tensors map[string]*tensor.Tensor) ([]byte, error) {
	descriptors := map[string]descriptor{}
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
		descriptors[name] = descriptor{code, dims, []int64{offset, offset + size}}
		offset += size
	}
	text, err := json.Marshal(descriptors)
	if err != nil {
		return nil, err
	}
	if text = append(text, padding(len(text), lengthSize)...); len(text) > maxHeader {
		return nil, fmt.Errorf("the header takes %d bytes, above the limit of %d", len(text), maxHeader)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}
