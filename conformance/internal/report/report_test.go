package report

import (
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
)

func sampleReport() *Report {
	info := device.Info{Name: "npu:0", Model: "910B\x1b[2J", Driver: "CANN 8", Platform: device.StandIn, InexactSums: true}
	r := &Report{Format: "sheaf-check", Version: Version, Library: "v1.2.3", Go: "go1.26", Host: "linux/arm64", Tier: "quick"}
	r.Devices = append(r.Devices, Summarize(info, []Result{
		{Name: "contract/a", Op: "contract", Outcome: Skipped, Message: "no room"},
		{Name: "roll/int8/a", Op: "roll", DType: "int8", Outcome: Pass, Digest: "01", Worked: true, Seconds: 0.25},
		{Name: "roll/int8/b", Op: "roll", DType: "int8", Outcome: Unsupported, Message: "no", Digest: "02"},
		{Name: "roll/float16/a", Op: "roll", DType: "float16", Outcome: Fail, Message: "1 < 2\nin Roll", Repeat: "again", Digest: "03"},
		{Name: "roll/float32/a", Op: "roll", DType: "float32", Outcome: ExpectedFailure, Message: "wrong", Reason: "erratum", Digest: "04"},
		{Name: "roll/float64/a", Op: "roll", DType: "float64", Outcome: UnexpectedPass, Reason: "erratum", Digest: "05"},
	}, errors.New("a leak")))
	return r
}

// The files under testdata are version 1 of the formats. Only additions may change them.
func TestFormats(t *testing.T) {
	r, dir := sampleReport(), t.TempDir()
	require.NoError(t, Files{JSON: filepath.Join(dir, "report.json"), JUnit: filepath.Join(dir, "report.xml")}.Save(r))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "report.txt"), []byte(r.Text(&r.Devices[0])), 0o666))
	for name, parse := range map[string]func([]byte, any) error{"report.json": json.Unmarshal, "report.xml": xml.Unmarshal, "report.txt": nil} {
		got, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		want, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		assert.Equal(t, strings.ReplaceAll(string(want), "\r\n", "\n"), string(got))
		assert.NotContains(t, string(got), "\x1b")
		if parse != nil {
			assert.NoError(t, parse(got, new(struct{})))
		}
	}
}

func TestVerdict(t *testing.T) {
	for _, c := range []struct {
		results []Result
		passed  bool
	}{
		{nil, false},
		{[]Result{{Outcome: Skipped}}, false},
		{[]Result{{Outcome: Pass}}, true},
		{[]Result{{Outcome: Pass}, {Outcome: Unsupported}}, false},
		{[]Result{{Outcome: Pass, Worked: true}, {Outcome: Unsupported}, {Outcome: Skipped}, {Outcome: ExpectedFailure}}, true},
		{[]Result{{Outcome: Pass, Worked: true}, {Outcome: Fail}}, false},
		{[]Result{{Outcome: UnexpectedPass, Worked: true}}, false},
	} {
		assert.Equal(t, c.passed, Summarize(device.Info{}, c.results).Passed, "%+v", c.results)
	}
}

func utf16Text(order binary.AppendByteOrder, text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func readList(t *testing.T, text string) (Expected, error) {
	path := filepath.Join(t.TempDir(), "list.txt")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	return ReadExpected(path)
}

func TestExpectedIsReadHoweverItWasSaved(t *testing.T) {
	const text = "version 1\n# a comment\nroll/* naïve shifts\n\ndevice cuda # cards\nsum_to/int8/scalar # bug #7\ndevice *\n*/mul/* slow\n"
	want := Expected{{3, "", "roll/*", "naïve shifts", false}, {6, "cuda", "sum_to/int8/scalar", "bug #7", false}, {8, "", "*/mul/*", "slow", false}}
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	for name, saved := range map[string]string{
		"plain":                text,
		"BOM and CRLF":         "\ufeff" + crlf,
		"CR":                   strings.ReplaceAll(text, "\n", "\r"),
		"CR CR LF":             strings.ReplaceAll(text, "\n", "\r\r\n"),
		"no last newline":      strings.TrimSpace(text),
		"Ctrl-Z":               crlf + "\x1a",
		"joined":               strings.Replace(text, "roll", "\ufeffroll", 1),
		"padded":               strings.ReplaceAll(text, "\n", " \t\n  "),
		"tab":                  strings.Replace(text, "* n", "*\tn", 1),
		"no-break space":       strings.Replace(text, "* n", "*\u00a0n", 1),
		"colon":                strings.Replace(text, "* n", "*: n", 1),
		"capitals":             strings.NewReplacer("version", "Version", "roll", "Roll", "cuda", "CUDA").Replace(text),
		"Latin-1":              strings.Replace(text, "ï", "\xef", 1),
		"UTF-16LE":             utf16Text(binary.LittleEndian, "\ufeff"+crlf),
		"UTF-16BE":             utf16Text(binary.BigEndian, "\ufeff"+text),
		"UTF-16LE with no BOM": utf16Text(binary.LittleEndian, crlf),
		"UTF-16BE with no BOM": utf16Text(binary.BigEndian, text),
	} {
		got, err := readList(t, saved)
		assert.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestExpectedRefusals(t *testing.T) {
	for text, says := range map[string]string{
		"\nroll/*\n":              "list.txt:2: roll/* has no reason",
		"roll/* #\n":              "has no reason",
		"version 2\n":             "list.txt:1: the list has version 2, but this release of Sheaf reads up to 1",
		"version one\n":           `the version is "one"`,
		"device\n":                `"device" takes one name`,
		"^roll/.*$ a regexp\n":    `"^roll/.*$" is not the name of a case`,
		"Known failures\n":        `"known" is not the name of a case`,
		"PK\x03\x04\x1b[2J a zip": `"pk\x03\x04\x1b[2j" is not`,
	} {
		_, err := readList(t, text)
		assert.ErrorContains(t, err, says)
	}
}

func TestApply(t *testing.T) {
	list := Expected{{Device: "cuda", Pattern: "roll/*/flat"}, {Device: "npu:1", Pattern: "*"}, {Pattern: "a/*b*b"}, {Pattern: "a/c"}}
	for _, c := range []struct {
		device, name string
		from, to     Outcome
	}{
		{"cuda:3", "roll/int8/flat", Fail, ExpectedFailure},
		{"cuda:3", "roll/int8/flat", Pass, UnexpectedPass},
		{"cuda:3", "roll/int8/flat", Unsupported, Unsupported},
		{"cuda:3", "roll/int8/flat/exact", Fail, Fail},
		{"cpu", "roll/int8/flat", Fail, Fail},
		{"npu:1", "x/y", Fail, ExpectedFailure},
		{"npu:0", "x/y", Fail, Fail},
		{"cpu", "a/b/b", Fail, ExpectedFailure},
		{"cpu", "a/b", Fail, Fail},
		{"cpu", "a/c", Fail, ExpectedFailure},
		{"cpu", "a/cd", Fail, Fail},
	} {
		r := Result{Name: c.name, Outcome: c.from}
		list.Apply(c.device, &r)
		assert.Equal(t, c.to, r.Outcome, "%+v", c)
	}
}
