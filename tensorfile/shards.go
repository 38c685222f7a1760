package tensorfile

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/sheaf/sheaf/internal/hostmem"
	"github.com/sheaf/sheaf/internal/plaintext"
)

// listShards reads an index, such as model.safetensors.index.json, and the
// safetensors files that it names. A shard that is missing or damaged fails only
// its own tensors, so that part of a download is of use.
func (f *File) listShards(index *source) ([]*stored, error) {
	shards, err := readIndex(index)
	if err != nil {
		return nil, err
	}
	var entries []*stored
	var failures []error
	for _, shard := range slices.Sorted(maps.Keys(shards)) {
		held, err := f.listShard(shard)
		if err != nil {
			err = fmt.Errorf("shard %s: %w", quote(shard), err)
			failures = append(failures, err)
		}
		absent := err
		if err == nil {
			absent = fmt.Errorf("the index puts it in shard %s, which %w", quote(shard), errNotHeld)
		}
		for _, name := range shards[shard] {
			e := held[name]
			if e == nil {
				if e, err = newEntry(name, nil); err != nil {
					return nil, err
				}
				e.Err = absent
			}
			entries = append(entries, e)
		}
	}
	if len(failures) > 0 && len(failures) == len(shards) {
		return nil, failures[0]
	}
	return entries, nil
}

// readIndex returns the names of the tensors in each shard.
func readIndex(src *source) (map[string][]string, error) {
	if src.size > maxHeader {
		return nil, fmt.Errorf("it is JSON of %d bytes, above the limit of %d for an index of shards", src.size, maxHeader)
	}
	text, err := src.bytes(0, src.size)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(text) || slices.Contains(text, 0) { // decoding it takes several copies
		if err := hostmem.Check(8 * len(text)); err != nil {
			return nil, err
		}
	}
	var weights weightMap
	r := &jsonReader{text: plaintext.Decode(text)}
	err = r.object(func(key string) error {
		if key != "weight_map" {
			return r.skip()
		}
		weights = weightMap{shards: map[string]string{}}
		return r.object(func(name string) error {
			shard, err := r.string()
			if err != nil {
				return err
			}
			weights.refusal = weights.add(name, shard)
			return weights.refusal
		})
	})
	if err == nil && !r.atEnd() {
		err = r.expected("the end")
	}
	switch {
	case weights.refusal != nil:
		return nil, weights.refusal
	case err != nil:
		return nil, fmt.Errorf("the index of shards is cut short or malformed at line %d: %w", r.line(), err)
	case weights.shards == nil:
		return nil, errors.New(`it is JSON, but has no "weight_map" as an index of safetensors shards does`)
	}
	return weights.byShard(), nil
}

// A weightMap says which shard holds each tensor.
type weightMap struct {
	pairs   []struct{ name, shard string }
	shards  map[string]string // one copy of each shard's name
	refusal error             // of JSON that is sound
}

func (w *weightMap) add(name, shard string) error {
	known, seen := w.shards[shard]
	switch {
	case len(w.pairs) == maxTensors:
		return errTooManyTensors
	case seen:
		shard = known
	case !filepath.IsLocal(shard):
		return fmt.Errorf("the shard %s is not a path within the index's folder", quote(shard))
	case len(w.shards) == maxShards:
		return fmt.Errorf("the index names at least %d shards, above the limit of %d", maxShards+1, maxShards)
	default:
		w.shards[shard] = shard
	}
	w.pairs = append(w.pairs, struct{ name, shard string }{name, shard})
	return hostmem.Check(entryBytes + len(name))
}

// byShard returns the names in each shard. Of a repeated name the last counts, as in Python.
func (w *weightMap) byShard() map[string][]string {
	shards, seen := map[string][]string{}, map[string]bool{}
	for _, p := range slices.Backward(w.pairs) {
		if !seen[p.name] {
			seen[p.name], shards[p.shard] = true, append(shards[p.shard], p.name)
		}
	}
	return shards
}

// openShard opens a file that the first one names.
func (f *File) openShard(name string) (*source, error) {
	path, err := findShard(f.path, name)
	if err != nil {
		return nil, withoutPath(err)
	}
	return f.openSource(path)
}

func (f *File) listShard(name string) (map[string]*stored, error) {
	src, err := f.openShard(name)
	if err != nil {
		return nil, err
	}
	switch head := src.peek(0); sniff(head) {
	case formatSafetensors:
	case formatOther:
		return nil, describeOther(head)
	case formatNPZ:
		return nil, errors.New("it is not a safetensors file, but a zip archive, as PyTorch's pickles are")
	default:
		return nil, errors.New("it is not a safetensors file")
	}
	entries, err := listSafetensors(src)
	held := map[string]*stored{}
	for _, e := range entries {
		held[e.Name] = e
	}
	return held, err
}

// findShard looks beside the index and, if that is a link, beside each file that
// it leads to. In Hugging Face's cache the last of those is in a folder of hashes.
func findShard(index, name string) (path string, err error) {
	for link := range linkChain(index) {
		dir, _ := filepath.Split(link)
		var info fs.FileInfo
		if info, err = os.Stat(dir + name); err == nil && !info.Mode().IsRegular() {
			return "", errors.New("it is not a regular file") // opening a pipe could wait for ever
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return dir + name, err
		}
	}
	return "", err
}

// linkChain yields path and, for as long as the last one is a link, its target.
func linkChain(path string) iter.Seq[string] {
	const maxLinks = 40 // as on Linux
	return func(yield func(string) bool) {
		for hops := 0; hops <= maxLinks && yield(path); hops++ {
			target, err := os.Readlink(path)
			if err != nil {
				return
			}
			if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
				target = dir + target
			}
			path = target
		}
	}
}
