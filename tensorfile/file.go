package tensorfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

var errNilFile = errors.New("tensorfile: the file is nil")

// A File is an open file of tensors. It may be used from any goroutine.
type File struct {
	path    string
	entries []*stored // sorted by name

	lostPart error // set if a part of a split file could not be read

	mu      sync.RWMutex // held for reading while sources are read
	sources []*source
	closed  bool
}

// Open opens a file and reads its header. An index of shards, or the first part of a
// split GGUF file, opens the others too.
// A pipe is read to its end. The file must not be changed in place until Close,
// though it may be replaced, as [Save] does, except on Windows.
//
// A tensor that Sheaf cannot hold, a damaged .npz member or a missing shard or part
// does not stop the file's other tensors from opening: see [Entry].
func Open(path string) (*File, error) {
	f := &File{path: path}
	src, err := f.openSource(path)
	if err == nil {
		err = f.list(src)
	}
	if err != nil {
		return nil, errors.Join(f.failure(err), f.Close())
	}
	return f, nil
}

func (f *File) openSource(path string) (*source, error) {
	src, err := openSource(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	f.sources = append(f.sources, src)
	return src, nil
}

func (f *File) list(src *source) (err error) {
	switch head := src.peek(0); sniff(head) {
	case formatNPY:
		f.entries, err = listNPY(src)
	case formatNPZ:
		f.entries, err = listNPZ(src)
	case formatSafetensors:
		f.entries, err = listSafetensors(src)
	case formatIndex:
		f.entries, err = f.listShards(src)
	case formatGGUF:
		f.entries, err = f.listGGUF(src)
	default:
		err = describeOther(head)
	}
	slices.SortFunc(f.entries, func(a, b *stored) int { return cmp.Compare(a.Name, b.Name) })
	return err
}

// Entries lists the file's tensors, sorted by name.
func (f *File) Entries() []Entry {
	if f == nil {
		return nil
	}
	entries := make([]Entry, len(f.entries))
	for i, e := range f.entries {
		entries[i] = e.Entry
		entries[i].Shape = slices.Clone(e.Shape)
	}
	return entries
}

// Tensor returns the tensor with the given name, which may be empty if the file
// holds only one.
//
// The tensor is in host memory, is read-only and ends when the file is closed,
// whether or not it is mapped; [tensor.Tensor.To] makes a copy that is neither.
// One saved in Fortran order is a permuted view. Freeing it leaves the file, and
// the results of other calls, as they are.
func (f *File) Tensor(name string) (*tensor.Tensor, error) {
	if f == nil {
		return nil, errNilFile
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.closed {
		return nil, f.failure(device.ErrClosed)
	}
	e, err := f.find(name)
	if err != nil {
		return nil, f.failure(f.explainAbsence(name, err))
	}
	t, err := e.tensor()
	if err != nil && e.Name != "" {
		err = fmt.Errorf("tensor %s: %w", quote(e.Name), err)
	}
	if errors.Is(err, errNotHeld) {
		err = f.explainAbsence(name, err)
	}
	if err != nil {
		return nil, f.failure(err)
	}
	return t, nil
}

func (f *File) search(name string) (position int, found bool) {
	return slices.BinarySearchFunc(f.entries, name, func(e *stored, name string) int { return cmp.Compare(e.Name, name) })
}

func (f *File) find(name string) (*stored, error) {
	i, found := f.search(name)
	switch {
	case found, name == "" && len(f.entries) == 1:
		return f.entries[i], nil
	case len(f.entries) == 0:
		return nil, errors.New("it holds no tensors")
	case name == "":
		return nil, fmt.Errorf("it holds %d tensors, so a name is needed: %s", len(f.entries), f.namesNear(0))
	case f.lostPart != nil:
		return nil, fmt.Errorf("no tensor is called %s, unless it is in %w", quote(name), f.lostPart)
	case len(f.entries) == 1 && f.entries[0].Name == "":
		return nil, fmt.Errorf("no tensor is called %s: its one tensor has no name", quote(name))
	}
	return nil, fmt.Errorf("no tensor is called %s: it holds %s", quote(name), f.namesNear(i))
}

// namesNear lists a few names from around position i, which a misspelt one shares a start with.
func (f *File) namesNear(i int) string {
	const shown = 8
	start := max(0, min(i-shown/2, len(f.entries)-shown))
	var names []string
	for _, e := range f.entries[start:min(start+shown, len(f.entries))] {
		names = append(names, quote(e.Name))
	}
	if more := len(f.entries) - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// Close ends every tensor that came from the file, and gives their memory back
// once the calls that are using them have finished. Later calls on those tensors
// get [device.ErrClosed]. Close may be repeated.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	var err error
	for _, src := range f.sources {
		err = errors.Join(err, src.close())
	}
	f.sources = nil
	for _, e := range f.entries {
		e.loaded.close()
	}
	return err
}

func (f *File) failure(err error) error {
	return fmt.Errorf("%s: %w", cmp.Or(printable(f.path), `""`), err)
}
