package tensorfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/sheaf/sheaf/internal/plaintext"
)

type format int

const (
	formatOther format = iota
	formatNPY
	formatNPZ
	formatSafetensors
	formatIndex
	formatGGUF
)

// headSize is enough of a file to tell its format, with room for blank lines before JSON.
const headSize = 512

// sniff tells a file's format from its first bytes. Suffixes are often wrong or missing.
func sniff(head string) format {
	// A safetensors file starts with a number, whose low bytes may spell anything.
	afterLength := head[min(len(head), lengthSize):]
	hasObject := startsObject(afterLength)
	switch {
	case head != "" && strings.HasPrefix(npyMagic, head), strings.HasPrefix(head, npyMagic):
		return formatNPY
	case strings.HasPrefix(head, ggufMagic):
		return formatGGUF
	case len(head) >= lengthSize && head[4:lengthSize] == "\x00\x00\x00\x00" && (hasObject || afterLength == ""):
		return formatSafetensors
	case strings.HasPrefix(head, "PK\x03\x04"), strings.HasPrefix(head, "PK\x05\x06"):
		return formatNPZ
	}
	if text := string(plaintext.Decode([]byte(head))); startsObject(text) && !strings.Contains(text, "\x00") {
		return formatIndex
	}
	if hasObject && !isASCIIText(head[:lengthSize]) {
		return formatSafetensors // with a length that is far too large
	}
	return formatOther
}

// isText reports whether text has none of ASCII's control characters but white space.
func isText(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) })
}

func isASCIIText(text string) bool {
	return isText(text) && !strings.ContainsFunc(text, func(r rune) bool { return r > '~' })
}

func startsObject(text string) bool {
	return strings.HasPrefix(strings.TrimLeft(text, " \t\r\n"), "{")
}

// lookalikes are the files that people take for ours, by how they start.
var lookalikes = []struct {
	starts []string
	what   string
}{
	{[]string{"version https://git-lfs", "version https://hawser"}, "a Git LFS pointer, not the data; fetch that with git lfs pull"},
	{[]string{"/annex/objects/"}, "a git-annex pointer, not the data; fetch that with git annex get"},
	{[]string{"\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05", "cnumpy", "(dp", "(lp"}, "a Python pickle; save the tensors as safetensors or .npy"},
	{[]string{"\x1f\x8b", "BZh", "\xfd7zXZ", "\x28\xb5\x2f\xfd"}, "compressed with gzip, bzip2, xz or zstd; decompress it first"},
	{[]string{"lmgg", "fmgg", "tjgg"}, "a ggml model from before GGUF; convert it to GGUF"},
	{[]string{"\x89HDF"}, "an HDF5 file; save the tensors as safetensors or .npy"},
}

var webPage = regexp.MustCompile(`(?i)^\s*<(!doctype|html|\?xml)`)

// describeOther says what a file of formatOther is.
func describeOther(head string) error {
	if head == "" {
		return errors.New("the file is empty")
	}
	text := string(plaintext.Decode([]byte(head)))
	for _, kind := range lookalikes {
		for _, start := range kind.starts {
			if strings.HasPrefix(head, start) || strings.HasPrefix(text, start) {
				return errors.New("it is " + kind.what)
			}
		}
	}
	if webPage.MatchString(text) {
		return errors.New("it is an HTML or XML page, as a failed download leaves")
	}
	const shown = 16
	switch {
	case len(head) < lengthSize:
		return fmt.Errorf("it is cut short or is not a tensor file: all that it holds is %q", head)
	case isText(text):
		return fmt.Errorf("it is plain text, not a .npy, .npz, safetensors or GGUF file or a JSON index: it starts with %.*q", shown, text)
	default:
		return fmt.Errorf("it is not a .npy, .npz, safetensors or GGUF file, or its header is damaged: it starts with %q", head[:min(len(head), shown)])
	}
}
