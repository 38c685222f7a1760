package tensorfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sheaf/sheaf/tensor"
)

// A GGUF file is the magic, a version, two counts, the keys, a descriptor for each
// tensor, and the data. The data, and each tensor in it, starts at a multiple of
// the file's alignment.
const (
	ggufMagic        = "GGUF"
	defaultAlignment = 32
)

// ggml's types, by their numbers: the plain ones, those that Sheaf decodes, and the rest.
var (
	ggmlDTypes = map[uint64]tensor.DType{
		0: tensor.Float32, 1: tensor.Float16, 28: tensor.Float64, 30: tensor.BFloat16,
		24: tensor.Int8, 25: tensor.Int16, 26: tensor.Int32, 27: tensor.Int64,
	}
	ggmlFormats = map[uint64]tensor.Format{
		2: tensor.Q4_0, 3: tensor.Q4_1, 6: tensor.Q5_0, 7: tensor.Q5_1, 8: tensor.Q8_0,
		10: tensor.Q2_K, 11: tensor.Q3_K, 12: tensor.Q4_K, 13: tensor.Q5_K, 14: tensor.Q6_K,
		20: tensor.IQ4_NL, 23: tensor.IQ4_XS,
	}
	ggmlOthers = map[uint64]string{
		9: "q8_1", 15: "q8_k", 16: "iq2_xxs", 17: "iq2_xs", 18: "iq3_xxs", 19: "iq1_s", 21: "iq3_s", 22: "iq2_s",
		29: "iq1_m", 34: "tq1_0", 35: "tq2_0", 39: "mxfp4", 40: "nvfp4", 41: "q1_0", 42: "q2_0",
	}
)

// unknownSize is the size of a tensor whose type Sheaf lacks.
const unknownSize = -1

// listGGUF reads a GGUF file and, if it is the first part of a split one, the others.
func (f *File) listGGUF(src *source) ([]*stored, error) {
	entries, layout, err := listGGUFPart(src)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	if err := addNames(names, entries); err != nil {
		return nil, err
	}
	parts := layout[keySplitCount]
	switch {
	case parts <= 1 || layout[keySplitNumber] != 0:
		return entries, nil
	case parts > maxShards:
		return nil, fmt.Errorf("it claims %d parts, above the limit of %d", parts, maxShards)
	}
	for part := int64(1); part < parts; part++ {
		name, held, err := f.openGGUFPart(part, parts)
		if err == nil {
			err = addNames(names, held)
		}
		if err != nil { // only the part knows its tensors' names, so it is listed in their place
			err = fmt.Errorf("part %d of %d, %s: %w", part+1, parts, quote(name), err)
			held, f.lostPart = []*stored{{Entry: Entry{Name: name, Err: err}}}, cmp.Or(f.lostPart, err)
		}
		entries = append(entries, held...)
	}
	if want, stated := layout[keySplitTensors]; stated && f.lostPart == nil && want != int64(len(entries)) {
		return nil, fmt.Errorf("it claims %d tensors, but its %d parts hold %d", want, parts, len(entries))
	}
	return entries, nil
}

func addNames(names map[string]bool, entries []*stored) error {
	for _, e := range entries {
		if names[e.Name] {
			return fmt.Errorf("the name %s is there twice", quote(e.Name))
		}
		names[e.Name] = true
	}
	return nil
}

// openGGUFPart opens a later part of a split file, counting from 0, and returns its file's name.
func (f *File) openGGUFPart(part, parts int64) (name string, entries []*stored, err error) {
	suffix := func(part int64) string { return fmt.Sprintf("-%05d-of-%05d.gguf", part+1, parts) }
	for path := range linkChain(f.path) {
		if stem, ok := strings.CutSuffix(filepath.Base(path), suffix(0)); ok {
			name = stem + suffix(part)
			break
		}
	}
	if name == "" {
		return "*" + suffix(part), nil, fmt.Errorf("it cannot be found unless the first part's name ends in %s", suffix(0))
	}
	src, err := f.openShard(name)
	if err != nil {
		return name, nil, err
	}
	if head := src.peek(0); sniff(head) == formatOther {
		return name, nil, describeOther(head)
	} else if sniff(head) != formatGGUF {
		return name, nil, errors.New("it is not a GGUF file")
	}
	entries, layout, err := listGGUFPart(src)
	if number, count := layout[keySplitNumber], layout[keySplitCount]; err == nil && (number != part || count != parts) {
		err = fmt.Errorf("it calls itself part %d of %d", number+1, count)
	}
	return name, entries, err
}

// listGGUFPart reads one file.
func listGGUFPart(src *source) ([]*stored, ggufLayout, error) {
	layout := ggufLayout{}
	r, tensors, err := readGGUFKeys(src, layout.note)
	if err != nil {
		return nil, nil, err
	}
	var entries []*stored
	for range tensors {
		name := r.string()
		if r.err != nil {
			return nil, nil, r.err
		}
		e, err := newEntry(name, src)
		if err == nil {
			err = e.readGGUFDescriptor(r)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("tensor %s: %w", quote(name), err)
		}
		entries = append(entries, e)
	}
	if err := placeGGUF(entries, int64(r.at), cmp.Or(layout[keyAlignment], defaultAlignment), src.size); err != nil {
		return nil, nil, err
	}
	src.metadata = func(visit metadataVisitor) error { return visitGGUFKeys(src, visit) }
	return entries, layout, nil
}

// readGGUFDescriptor reads what follows a tensor's name.
func (e *stored) readGGUFDescriptor(r *ggufReader) error {
	rank := r.number(4)
	if rank > maxAxes {
		return fmt.Errorf("the rank is %d, above the limit of %d", rank, maxRank)
	}
	dims := make([]int64, rank)
	for i := range slices.Backward(dims) { // the file has the fastest axis first
		dims[i] = int64(r.number(8))
	}
	id, offset := r.number(4), r.number(8)
	if r.err != nil {
		return r.err
	}
	if _, err := byteSize(1, dims); err != nil {
		return err
	}
	e.DType, e.Format, e.offset, e.bigEndian = ggmlDTypes[id], ggmlFormats[id], int64(min(offset, math.MaxInt64)), r.bigEndian
	if e.Format != tensor.Plain {
		if rank == 0 || dims[rank-1] > math.MaxInt {
			return fmt.Errorf("the shape %v has no rows that %v could fill", dims, e.Format)
		}
		rowBytes, err := e.Format.RowBytes(int(dims[rank-1]))
		if err != nil {
			return err
		}
		e.DType, dims[rank-1] = tensor.Uint8, int64(rowBytes)
	}
	e.setShape(dims)
	switch {
	case e.DType == 0:
		e.size, e.Err = unknownSize, unsupportedf("the ggml type %s is unsupported", cmp.Or(ggmlOthers[id], strconv.FormatUint(id, 10)))
		return nil
	case e.Format != tensor.Plain && e.bigEndian:
		e.Err = unsupportedf("big-endian %v is unsupported; convert the file to little-endian", e.Format)
	}
	var err error
	e.size, err = byteSize(e.DType.Size(), dims)
	return err
}

// placeGGUF makes the offsets count from the file's start. Only padding may lie
// between tensors or after the last, since a wrong count or length shows nowhere else.
func placeGGUF(entries []*stored, headerSize, alignment, fileSize int64) error {
	pad := func(n int64) int64 { return (n + alignment - 1) / alignment * alignment }
	start := pad(headerSize)
	dataSize := fileSize - start
	slices.SortStableFunc(entries, func(a, b *stored) int {
		return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(uint64(a.size), uint64(b.size))) // unknownSize last
	})
	end, exact := int64(0), true
	for _, e := range entries {
		size := max(e.size, 0)
		switch {
		case e.offset > dataSize || size > dataSize-e.offset:
			return fmt.Errorf("cut short, or wrong about its offsets: tensor %s takes %d bytes from byte %d of the data, but only %d are there",
				quote(e.Name), size, e.offset, max(dataSize, 0))
		case e.offset%alignment != 0:
			return fmt.Errorf("the offset %d of tensor %s is not a multiple of the alignment, %d", e.offset, quote(e.Name), alignment)
		case e.offset < end:
			return fmt.Errorf("the offset %d of tensor %s overlaps the tensor that ends at %d", e.offset, quote(e.Name), end)
		case exact && e.offset > pad(end):
			return fmt.Errorf("the offsets leave a gap of %d bytes before tensor %s", e.offset-pad(end), quote(e.Name))
		}
		end, exact = e.offset+size, e.size != unknownSize
		e.offset += start
	}
	if exact && dataSize > pad(end) {
		return fmt.Errorf("the header describes %d bytes of data, but %d follow it", pad(end), dataSize)
	}
	return nil
}
