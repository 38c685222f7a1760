package tensorfile

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sheaf/sheaf/cpu"
)

// seeds returns the small files of the other tests, sound or not, in a fixed order.
func seeds() []string {
	files := slices.Sorted(maps.Values(soundFiles()))
	for _, r := range allRefusals() {
		files = append(files, r.contents)
	}
	files = append(files, `{"weight_map": {"x": "shard"}}`)
	return slices.DeleteFunc(files, func(contents string) bool { return len(contents) > 1000 })
}

// indexPath returns where a fuzzed file is taken to be: beside one shard.
func indexPath(t testing.TB) string {
	dir := t.TempDir()
	put(t, filepath.Join(dir, "shard"), safetensorsFile(goodJSON, sixBytes))
	return filepath.Join(dir, "subject")
}

// readAll returns each tensor's bytes, and fails on an error that is unfit to print.
func readAll(t *testing.T, path, contents string, mapped bool) map[string]string {
	failed := func(err error) bool {
		if err != nil && printable(err.Error()) != err.Error() {
			t.Fatalf("%q gives the unprintable error %q", contents, err)
		}
		return err != nil
	}
	f, err := openBytes(path, contents, mapped)
	if failed(err) {
		return nil
	}
	defer f.Close()
	if _, err := f.Metadata(); err != nil {
		t.Fatalf("%q opens, but its metadata gives %v", contents, err)
	}
	tensors := map[string]string{}
	for _, e := range f.Entries() {
		x, err := f.Tensor(e.Name)
		if failed(err) {
			continue
		}
		data, err := x.Bytes(cpu.Stream())
		if err != nil || x.DType() != e.DType || !slices.Equal(x.Shape(), e.Shape) || len(data) > maxDeflateRatio*len(contents) {
			t.Fatalf("%q lists %v, but gives %v %v in %d bytes: %v", contents, e, x.DType(), x.Shape(), len(data), err)
		}
		tensors[e.Name] = string(data)
	}
	return tensors
}

// checkAnyBytes reports whether contents gave a tensor.
func checkAnyBytes(t *testing.T, path, contents string) bool {
	mapped, unmapped := readAll(t, path, contents, true), readAll(t, path, contents, false)
	for name, data := range mapped {
		if other, ok := unmapped[name]; ok && other != data {
			t.Fatalf("%q gives %q when mapped and %q when read", contents, data, other)
		}
	}
	return len(mapped) > 0
}

func FuzzOpen(f *testing.F) {
	path := indexPath(f)
	for _, seed := range seeds() {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, contents string) { checkAnyBytes(t, path, contents) })
}

// FuzzNPYHeader keeps the framing right, so that every input reaches the parser.
func FuzzNPYHeader(f *testing.F) {
	f.Add(npyDict("<f4", "True", "(2L, 3)"), sixBytes)
	f.Add("{'descr': [('a', '<f4', (2,))], 'fortran_order': False, 'shape': ()}", "")
	f.Fuzz(func(t *testing.T, dict, data string) { checkAnyBytes(t, "", npyFile(2, dict, data)) })
}

// FuzzSafetensorsHeader does the same for safetensors.
func FuzzSafetensorsHeader(f *testing.F) {
	f.Add(goodJSON, sixBytes)
	f.Add(`{"__metadata__":{"a":"b"},"x":`+describe("F4", "[2]", 0, 1)+`,"y":`+describe("U8", "[]", 1, 2)+`}`, "ab")
	f.Fuzz(func(t *testing.T, header, data string) { checkAnyBytes(t, "", safetensorsFile(header, data)) })
}

// FuzzGGUF starts from headers with every kind of key, and keeps the magic.
func FuzzGGUF(f *testing.F) {
	for _, seed := range seeds() {
		if rest, ok := strings.CutPrefix(seed, ggufMagic); ok {
			f.Add(rest)
		}
	}
	f.Fuzz(func(t *testing.T, rest string) { checkAnyBytes(t, "", ggufMagic+rest) })
}

// FuzzJSON holds the reader's idea of valid JSON to the standard library's.
func FuzzJSON(f *testing.F) {
	f.Add(indexJSON)
	f.Add(`{"a\"":[1,{"]":null}] , "b":"\\","c":-1e3}`)
	f.Fuzz(func(t *testing.T, text string) {
		r := jsonReader{text: []byte(text)}
		accepted := r.object(func(string) error { return r.skip() }) == nil && r.atEnd()
		if accepted != (startsObject(text) && json.Valid(r.text)) && len(text) < 10_000 { // the library's limit of depth
			t.Fatalf("%q: accepted is %v", text, accepted)
		}
	})
}

var splices = []string{
	"\x00", "\xff\xff\xff\xff", "\xff\xff\xff\x7f", "\x1b", "\xc2\x9b", `\u001b`, "0", "1", "-", "9223372036854775807",
	"(", ")", "[", "]", "{", "}", ",", ":", "'", `"`, `\`, " ", "null", "True",
}

// mutate overwrites, inserts or deletes at a random place.
func mutate(random *rand.Rand, text string) string {
	at := random.IntN(len(text) + 1)
	splice := splices[random.IntN(len(splices))]
	if random.IntN(3) == 0 {
		splice = string([]byte{byte(random.Uint32())})
	}
	cut := len(splice)
	switch random.IntN(6) {
	case 0:
		cut = 0
	case 1:
		splice, cut = "", random.IntN(8)
	}
	return text[:at] + splice + text[min(at+cut, len(text)):]
}

// TestSeededMutations is a fuzzing run that tries the same inputs every time.
func TestSeededMutations(t *testing.T) {
	rounds := 20000
	if testing.Short() {
		rounds = 500
	}
	random, path, files := rand.New(rand.NewPCG(3, 3)), indexPath(t), seeds()
	opened, model := 0, soundFiles()["gguf with a vocabulary"]
	for range rounds {
		for _, contents := range []string{
			mutate(random, files[random.IntN(len(files))]),
			mutate(random, mutate(random, files[random.IntN(len(files))])),
			npyFile(1, mutate(random, npyDict(">f4", "True", "(2, 3)")), sixBytes),
			safetensorsFile(mutate(random, goodJSON), sixBytes),
			mutate(random, model),
		} {
			if checkAnyBytes(t, path, contents) {
				opened++
			}
		}
	}
	if opened < rounds/20 {
		t.Errorf("only %d inputs got past the parsers", opened)
	}
}
