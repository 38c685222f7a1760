package tensorfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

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
		held, err := f.openShard(shard)
		if err != nil {
			err = fmt.Errorf("shard %s: %w", quote(shard), err)
			failures = append(failures, err)
		}
		for _, name := range shards[shard] {
			e := held[name]
			if e == nil {
				e = &stored{Entry: Entry{Name: name, Err: err}}
				if err == nil {
					e.Err = fmt.Errorf("the index puts it in shard %s, which does not hold it", quote(shard))
				}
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
	text, err := io.ReadAll(src.section(0))
	if err != nil {
		return nil, err
	}
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	text = plaintext.Decode(text)
	if err := json.Unmarshal(text, &index); err != nil {
		where := ""
		if e, ok := errors.AsType[*json.SyntaxError](err); ok {
			where = fmt.Sprint(" at line ", 1+bytes.Count(text[:e.Offset], []byte("\n")))
		}
		return nil, fmt.Errorf("the index of shards is cut short or malformed%s: %w", where, explainJSON(err))
	}
	if index.WeightMap == nil {
		return nil, errors.New(`it is JSON, but has no "weight_map" as an index of safetensors shards does`)
	}
	shards := map[string][]string{}
	for name, shard := range index.WeightMap {
		if !filepath.IsLocal(shard) {
			return nil, fmt.Errorf("the shard %s is not a path within the index's folder", quote(shard))
		}
		shards[shard] = append(shards[shard], name)
	}
	if len(shards) > maxShards {
		return nil, fmt.Errorf("the index names %d shards, above the limit of %d", len(shards), maxShards)
	}
	return shards, nil
}

func (f *File) openShard(name string) (map[string]*stored, error) {
	path, err := findShard(f.path, name)
	if err != nil {
		return nil, withoutPath(err)
	}
	src, err := f.openSource(path)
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
func findShard(index, name string) (string, error) {
	const maxLinks = 40 // as on Linux
	for hops := 0; ; hops++ {
		dir, _ := filepath.Split(index)
		info, err := os.Stat(dir + name)
		if err == nil && !info.Mode().IsRegular() {
			return "", errors.New("it is not a regular file") // opening a pipe could wait for ever
		}
		target, linkErr := os.Readlink(index)
		if !errors.Is(err, fs.ErrNotExist) || linkErr != nil || hops == maxLinks {
			return dir + name, err
		}
		if index = target; !filepath.IsAbs(target) {
			index = dir + target
		}
	}
}
