package tensorfile

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// This file makes test files by hand, with none of the package's writers.

var (
	oneToSix = []float32{1, 2, 3, 4, 5, 6}
	sixBytes = encode(binary.LittleEndian, oneToSix)
	goodNPY  = npyFile(1, npyDict("<f4", "False", "(2, 3)"), sixBytes)
	goodJSON = `{"x":` + describe("F32", "[2,3]", 0, 24) + `}`
)

func encode(order binary.ByteOrder, values any) string {
	return string(must(binary.Append(nil, order, values)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func npyDict(descr, fortran, shape string) string {
	return fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr, fortran, shape)
}

func npyFile(version byte, dict, data string) string {
	length := encode(binary.LittleEndian, uint32(len(dict)))
	if version == 1 {
		length = length[:2]
	}
	return "\x93NUMPY" + string([]byte{version, 0}) + length + dict + data
}

func describe(dtype, shape string, start, end int64) string {
	return fmt.Sprintf(`{"dtype":%q,"shape":%s,"data_offsets":[%d,%d]}`, dtype, shape, start, end)
}

func safetensorsFile(header, data string) string {
	return encode(binary.LittleEndian, uint64(len(header))) + header + data
}

// goodNPYInBzip2 is what bzip2 -1 makes of goodNPY. Go has no such compressor.
const goodNPYInBzip2 = "425a6831314159265359d35063e900002ddff4601040e41c14c1034220af45dc0a400008004000400020005445369003" +
	"4000f4807a4da844f5269a03268f50000680c0d5042a026822adee610003b8c831e106e84ccd7a2d140ed269f60fa26a" +
	"13773e31f5e363d6e0e615981e42e244014999a66a02507e2ee48a70a121a6a0c7d2"

// A zipped is a member of an archive, whose header edit may falsify.
type zipped struct {
	name, contents string
	method         uint16
	edit           func(*zip.FileHeader)
}

func zipFile(members ...zipped) string {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, m := range members {
		packed := []byte(m.contents)
		if m.method == zip.Deflate {
			var buffer bytes.Buffer
			deflater := must(flate.NewWriter(&buffer, flate.BestSpeed))
			must(deflater.Write(packed))
			must(0, deflater.Close())
			packed = buffer.Bytes()
		}
		if m.method == zipBzip2 {
			packed = must(hex.DecodeString(goodNPYInBzip2))
		}
		header := &zip.FileHeader{
			Name: m.name, Method: m.method, CRC32: crc32.ChecksumIEEE([]byte(m.contents)),
			CompressedSize64: uint64(len(packed)), UncompressedSize64: uint64(len(m.contents)),
		}
		if m.edit != nil {
			m.edit(header)
		}
		must(must(w.CreateRaw(header)).Write(packed))
	}
	must(0, w.Close())
	return archive.String()
}

// put writes a file, and the folders that lead to it.
func put(t testing.TB, path, contents string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o666))
	return path
}

func putTemp(t testing.TB, contents string) string {
	return put(t, filepath.Join(t.TempDir(), "subject"), contents)
}

func mustOpen(t testing.TB, path string) *File {
	t.Helper()
	f, err := Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	return f
}

// openBytes opens contents as if they were at path, and were mapped or could not be.
func openBytes(path, contents string, mapped bool) (*File, error) {
	src := inMemory(newRegion(device.Host([]byte(contents)), 0))
	if !mapped {
		src.whole = region{}
	}
	f := &File{path: path, sources: []*source{src}}
	if err := f.list(src); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func assertTensor[T tensor.Element](t *testing.T, f *File, name string, want []T, shape ...int) {
	t.Helper()
	x, err := f.Tensor(name)
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprint(shape), fmt.Sprint(x.Shape()))
	got, err := tensor.Values[T](cpu.Stream(), x)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}
