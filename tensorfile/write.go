package tensorfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/atomicfile"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/core/bridge"
	"github.com/sheaf/sheaf/tensor"
)

// Save writes t to a file, in the format that the path's suffix names: .npy, or
// .safetensors, where the tensor is called "out".
//
// The file is replaced whole or not at all, so it may be the one that t came
// from. A symbolic link is followed, and an old file's permissions are kept.
func Save(s device.Stream, path string, t *tensor.Tensor) error {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".npy":
		return save(path, func(w io.Writer) error { return WriteNPY(s, w, t) })
	case ".safetensors":
		return SaveAll(s, path, map[string]*tensor.Tensor{"out": t})
	}
	return fmt.Errorf("write %q: the suffix must be .npy or .safetensors", path)
}

// SaveAll is like [Save] for several tensors, and always writes safetensors.
func SaveAll(s device.Stream, path string, tensors map[string]*tensor.Tensor) error {
	return SaveWithMetadata(s, path, tensors, nil)
}

// SaveWithMetadata is like [SaveAll], and also writes __metadata__ unless that is
// empty. Some of Hugging Face's loaders fail without {"format": "pt"}.
func SaveWithMetadata(s device.Stream, path string, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	if suffix := strings.ToLower(filepath.Ext(path)); suffix == ".npy" || suffix == ".npz" {
		return fmt.Errorf("write %q: named tensors are saved as safetensors, not as %s", path, suffix)
	}
	return save(path, func(w io.Writer) error { return WriteWithMetadata(s, w, tensors, metadata) })
}

func save(path string, write func(io.Writer) error) error {
	return atomicfile.Write(context.Background(), atomicfile.Output{Path: path, Write: write})
}

// WriteNPY writes t to w as a .npy file: version 1, little-endian, in C order.
// It waits for s. The format has no bfloat16.
func WriteNPY(s device.Stream, w io.Writer, t *tensor.Tensor) error {
	if err := bridge.Core(t).Check(); err != nil {
		return err
	}
	header, err := npyHeaderFor(t)
	if err != nil {
		return err
	}
	return write(s, w, header, t)
}

// WriteSafetensors writes the tensors to w as a safetensors file, each aligned
// for its dtype. It waits for s. The format has no complex128.
func WriteSafetensors(s device.Stream, w io.Writer, tensors map[string]*tensor.Tensor) error {
	return WriteWithMetadata(s, w, tensors, nil)
}

// WriteWithMetadata is like [WriteSafetensors], with metadata as for [SaveWithMetadata].
func WriteWithMetadata(s device.Stream, w io.Writer, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	names := slices.Sorted(maps.Keys(tensors))
	for _, name := range names {
		if err := bridge.Core(tensors[name]).Check(); err != nil {
			return fmt.Errorf("tensor %s: %w", quote(name), err)
		}
	}
	// The format allows no padding, but none is needed if the widest dtypes go first.
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Compare(tensors[b].DType().Size(), tensors[a].DType().Size())
	})
	header, err := safetensorsHeaderFor(names, tensors, metadata)
	if err != nil {
		return err
	}
	inOrder := make([]*tensor.Tensor, len(names))
	for i, name := range names {
		inOrder[i] = tensors[name]
	}
	return write(s, w, header, inOrder...)
}

func write(s device.Stream, w io.Writer, header []byte, tensors ...*tensor.Tensor) error {
	if s == nil || w == nil {
		return errors.New("the stream or the writer is nil")
	}
	if err := s.Sync(); err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, t := range tensors {
		if err := writeData(s, w, t); err != nil {
			return err
		}
	}
	return nil
}

// pieceBytes is large enough that a call's cost does not show, and small enough
// that saving a tensor never needs a second copy of it.
const pieceBytes = 4 << 20

// writeData writes t's elements in row-major order, little-endian.
func writeData(s device.Stream, w io.Writer, t *tensor.Tensor) error {
	shape := t.Shape()
	size, err := core.Bytes(t.DType(), shape)
	if err != nil {
		return err
	}
	if size <= pieceBytes {
		return writePiece(s, w, t)
	}
	axis := slices.IndexFunc(shape, func(n int) bool { return n > 1 })
	step := max(1, pieceBytes/(size/shape[axis]))
	for start := 0; start < shape[axis]; {
		end := start + min(step, shape[axis]-start)
		piece, err := t.Slice(axis, start, end)
		if err != nil {
			return err
		}
		if err := writeData(s, w, piece); err != nil {
			return err
		}
		start = end
	}
	return nil
}

func writePiece(s device.Stream, w io.Writer, t *tensor.Tensor) error {
	data, err := t.Bytes(s)
	if err != nil {
		return err
	}
	if hostIsBigEndian {
		swapBytes(t.DType(), data)
	}
	_, err = w.Write(data)
	return err
}
