package tensorfile

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/hostmem"
)

// A metadataVisitor is called with each of a file's keys, until it returns an error.
type metadataVisitor func(key, value string) error

// Metadata returns what a safetensors file has under __metadata__, or a GGUF file's
// keys, but for its arrays. A value that is not a string is given as its text.
// Where shards differ, the first one counts. Other files have no metadata.
func (f *File) Metadata() (map[string]string, error) {
	if f == nil {
		return nil, errNilFile
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.closed {
		return nil, f.failure(device.ErrClosed)
	}
	metadata := map[string]string{}
	err := f.visitMetadata(func(key, value string) error {
		if _, seen := metadata[key]; !seen {
			metadata[key] = value
		}
		return hostmem.Check(entryBytes + len(key) + len(value))
	})
	if err != nil {
		return nil, f.failure(err)
	}
	return metadata, nil
}

// visitMetadata parses the metadata anew, so that Open need not keep what few programs read.
func (f *File) visitMetadata(visit metadataVisitor) error {
	for _, src := range f.sources {
		if src.metadata == nil {
			continue
		}
		if err := src.metadata(visit); err != nil {
			return err
		}
	}
	return nil
}

// errNotHeld ends the error of a tensor that is not in the shard that an index names.
var errNotHeld = errors.New("does not hold it")

// explainAbsence returns a better error than absent if name is a tied weight, which
// safetensors' save_model drops and records in the metadata. The tensor is not handed
// out under that name, as the file does not say whether the two had one shape.
func (f *File) explainAbsence(name string, absent error) error {
	var tied error
	_ = f.visitMetadata(func(key, value string) error { // absent will do if this fails
		if key != name {
			return nil
		}
		if _, stored := f.search(value); stored {
			tied = fmt.Errorf("tensor %s is not stored: the metadata says that it shares the memory of %s, so ask for that", quote(name), quote(value))
		}
		return tied
	})
	return cmp.Or(tied, absent)
}
