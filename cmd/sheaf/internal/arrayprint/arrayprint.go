// Package arrayprint writes a tensor as NumPy 2.3's print writes an array.
package arrayprint

import (
	"slices"
	"strings"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// NumPy's default print options.
const (
	threshold = 1000 // a tensor with more elements is shortened
	edgeItems = 3    // to this many at each end of an axis
	lineWidth = 75
	precision = 8 // digits after the point, at most
)

// maxShown bounds the elements printed from a tensor of many short axes, where
// NumPy's rule leaves out next to nothing. It is what NumPy shows of six long axes.
const maxShown = 6 * 6 * 6 * 6 * 6 * 6

// Sprint returns t as text, with no final newline.
// It reads only the elements that it shows.
func Sprint(s device.Stream, t *tensor.Tensor) (string, error) {
	return SprintDecoded(s, t, tensor.Plain)
}

// SprintDecoded is like Sprint for the values of a tensor whose last axis holds rows
// in the given format. Unless that is Plain, t is dense and s uses host memory.
func SprintDecoded(s device.Stream, t *tensor.Tensor, format tensor.Format) (string, error) {
	shape, err := DecodedShape(t.Shape(), format)
	if err != nil {
		return "", err
	}
	dtype := t.DType()
	if format != tensor.Plain {
		dtype = tensor.Float32
	}
	p := printer{shape: shape, edge: edgeFor(shape)}
	data, err := p.appendShown(nil, s, t, format, 0)
	switch {
	case err != nil:
		return "", err
	case len(data) == 0:
		return "[]", nil
	case len(shape) == 0:
		return scalarWord(dtype, data), nil
	}
	p.words = alignedWords(dtype, data)
	p.block(0)
	return p.text.String(), nil
}

// edgeFor returns how many items are shown at each end of a long axis.
func edgeFor(shape []int) int {
	shown := func(edge int) float64 { // a float, as the product may overflow
		n := 1.0
		for _, length := range shape {
			n *= float64(min(length, 2*edge))
		}
		return n
	}
	if shown(threshold) <= threshold {
		return threshold
	}
	edge := edgeItems
	for edge > 1 && shown(edge) > maxShown {
		edge--
	}
	return edge
}

type printer struct {
	shape []int
	edge  int
	words []string // the elements that are yet to be written
	text  strings.Builder
}

// gap stands for the items that are left out.
const gap = -1

// items lists the positions that are shown along an axis.
func (p *printer) items(axis int) []int {
	var items []int
	for i, n := 0, p.shape[axis]; i < n; i++ {
		if i == p.edge && n > 2*p.edge {
			items, i = append(items, gap), n-p.edge
		}
		items = append(items, i)
	}
	return items
}

// appendShown appends the elements of t that are shown, in row-major order.
// The axes before axis have been cut to one item.
func (p *printer) appendShown(data []byte, s device.Stream, t *tensor.Tensor, format tensor.Format, axis int) ([]byte, error) {
	empty := slices.Contains(p.shape, 0)
	allShown := !slices.ContainsFunc(p.shape[axis:], func(n int) bool { return n > 2*p.edge })
	switch {
	case format != tensor.Plain && !empty && (allShown || axis == len(p.shape)-1):
		values, err := decode(s, t, format)
		if err != nil {
			return nil, err
		}
		defer values.Free()
		return p.appendShown(data, s, values, tensor.Plain, axis)
	case empty || allShown:
		whole, err := t.Bytes(s)
		return append(data, whole...), err
	}
	for _, i := range p.items(axis) {
		if i == gap {
			continue
		}
		item, err := t.Slice(axis, i, i+1)
		if err != nil {
			return nil, err
		}
		if data, err = p.appendShown(data, s, item, format, axis+1); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// block writes one bracketed run along an axis.
func (p *printer) block(axis int) {
	p.text.WriteByte('[')
	defer p.text.WriteByte(']')
	inner := len(p.shape) - 1 - axis
	if inner == 0 {
		p.row()
		return
	}
	for n, i := range p.items(axis) {
		if n > 0 {
			p.text.WriteString(strings.Repeat("\n", inner) + strings.Repeat(" ", axis+1))
		}
		if i == gap {
			p.text.WriteString("...")
		} else {
			p.block(axis + 1)
		}
	}
}

// row writes a run along the last axis, leaving room on each line for the
// brackets that may open and close it.
func (p *printer) row() {
	rank := len(p.shape)
	line := ""
	for _, i := range p.items(rank - 1) {
		word := "..."
		if i != gap {
			word, p.words = p.words[0], p.words[1:]
		}
		if line != "" && len(line)+len(word) > lineWidth-2*rank {
			p.text.WriteString(strings.TrimRight(line, " ") + "\n" + strings.Repeat(" ", rank))
			line = ""
		}
		line += word + " "
	}
	p.text.WriteString(strings.TrimSuffix(line, " "))
}
