package tensorfile

import (
	"archive/zip"
	"cmp"
	"compress/bzip2"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
)

const (
	// maxDeflateRatio is the most that deflate can do: 258 bytes from 2 bits.
	maxDeflateRatio = 1032

	// maxChecked is the largest uncompressed member whose checksum is verified.
	// Reading all of a larger one would undo the gain of mapping it.
	maxChecked = 1 << 20

	zipEncrypted = 1  // a bit of a member's flags
	zipBzip2     = 12 // a method

	npySuffix = ".npy"
)

// A member is a .npy file within an archive.
type member struct {
	*zip.File
	start int64 // of its contents, in the archive
}

// listNPZ reads a zip archive of .npy files.
func listNPZ(src *source) ([]*stored, error) {
	archive, err := zip.NewReader(src, src.size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name becomes a path here
		return nil, fmt.Errorf("the .npz archive is cut short or damaged: %w", err)
	}
	archive.RegisterDecompressor(zipBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	members := map[string]*stored{} // as in NumPy, a member hides an earlier one of its name
	headerBytes := int64(0)
	for _, m := range archive.File {
		if path.Base(m.Name) == "data.pkl" {
			return nil, errors.New("it is a PyTorch checkpoint, which is a pickle; save the tensors as safetensors or .npy")
		}
		if !mayBeArray(m) {
			continue
		}
		e, err := newEntry(m.Name, src)
		if err != nil {
			return nil, err
		}
		e.member = &member{File: m}
		e.Err = e.readMemberHeader()
		if headerBytes += e.offset; headerBytes > maxHeader {
			return nil, fmt.Errorf("the members' headers together exceed the limit of %d bytes", maxHeader)
		}
		members[m.Name] = e
	}
	if len(members) == 0 && len(archive.File) > 0 {
		return nil, fmt.Errorf("it is a zip archive with no .npy file in it; the first member is %s", quote(archive.File[0].Name))
	}
	entries := slices.Collect(maps.Values(members))
	trimSuffixes(entries)
	return entries, nil
}

func hasNPYSuffix(name string) bool { return strings.EqualFold(path.Ext(name), npySuffix) }

// mayBeArray goes by a member's name or, as NumPy does, by its first bytes. One that
// cannot be read may be, so that it is listed with its error and not silently lost.
func mayBeArray(m *zip.File) bool {
	switch {
	case strings.HasPrefix(m.Name, "__MACOSX/"):
		return false
	case hasNPYSuffix(m.Name):
		return true
	case m.UncompressedSize64 < uint64(len(npyMagic)):
		return false
	}
	r, err := m.Open()
	if err != nil {
		return true
	}
	defer r.Close()
	var start [len(npyMagic)]byte
	_, err = io.ReadFull(r, start[:])
	return err != nil || string(start[:]) == npyMagic
}

// trimSuffixes takes .npy off each name, unless another member has a better claim
// to what is left: first a, then a.npy, then a.NPY.
func trimSuffixes(entries []*stored) {
	slices.SortFunc(entries, func(a, b *stored) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(b.Name, a.Name)) // lower case first
	})
	taken := map[string]bool{}
	for _, e := range entries {
		if hasNPYSuffix(e.Name) {
			if stem := e.Name[:len(e.Name)-len(npySuffix)]; !taken[stem] {
				e.Name = stem
			}
		}
		taken[e.Name] = true
	}
}

func (e *stored) readMemberHeader() error {
	if err := e.member.locate(e.source.size); err != nil {
		return err
	}
	r, err := e.member.Open()
	if err != nil {
		return damagedMember(err)
	}
	defer r.Close()
	total := int64(e.member.UncompressedSize64)
	if err := e.readNPYHeader(memberReader{r}, total); err != nil {
		return err
	}
	if e.offset+e.size < total {
		return e.surplus(total)
	}
	return nil
}

// locate finds the member, and holds its claims against what the archive can contain.
func (m *member) locate(archiveSize int64) error {
	start, err := m.DataOffset()
	m.start = start
	packed, inflated := m.CompressedSize64, m.UncompressedSize64
	switch {
	case err != nil:
		return damagedMember(err)
	case m.Flags&zipEncrypted != 0:
		return unsupportedf("the member is encrypted, which is unsupported")
	case m.Method != zip.Store && m.Method != zip.Deflate && m.Method != zipBzip2:
		return unsupportedf("zip compression method %d is unsupported; use np.savez or np.savez_compressed", m.Method)
	case start < 0 || start > archiveSize || packed > uint64(archiveSize-start):
		return cutShort("the member", int64(min(packed, math.MaxInt64)), max(archiveSize-start, 0))
	case m.Method != zip.Store && inflated > maxLoaded:
		return fmt.Errorf("the member inflates to %d bytes, above the limit of %d; save it uncompressed, with np.savez", inflated, uint64(maxLoaded))
	case m.Method == zip.Deflate && inflated/maxDeflateRatio > packed, m.Method == zip.Store && inflated != packed:
		return fmt.Errorf("the member claims a size of %d bytes, which its %d bytes in the archive cannot hold", inflated, packed)
	}
	return nil
}

// readMember fills data with e's elements, and verifies the member's checksum.
func (e *stored) readMember(data []byte) error {
	contents, err := e.member.Open()
	if err != nil {
		return damagedMember(err)
	}
	defer contents.Close()
	r := memberReader{contents}
	if _, err := io.CopyN(io.Discard, r, e.offset); err != nil {
		return err
	}
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, r) // the zip reader gives its verdict at the end
	return err
}

// mappedMember returns e's elements where they lie in a mapped archive.
func (e *stored) mappedMember(archive region) (region, error) {
	whole := archive.cut(e.member.start, e.offset+e.size)
	if len(whole.bytes) <= maxChecked && crc32.ChecksumIEEE(whole.bytes) != e.member.CRC32 {
		return region{}, damagedMember(zip.ErrChecksum)
	}
	return whole.cut(e.offset, e.size), nil
}

func (e *stored) isCompressed() bool { return e.member != nil && e.member.Method != zip.Store }

// A memberReader explains the zip, flate and bzip2 packages' terse errors.
type memberReader struct{ io.Reader }

func (r memberReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damagedMember(err)
	}
	return n, err
}

func damagedMember(cause error) error {
	return fmt.Errorf("the member is cut short or damaged: %w", cause)
}
