package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/sheaf/sheaf/internal/plaintext"
)

// maxListBytes is several times what naming every case would take.
const maxListBytes = 32 << 20

// Expected lists the cases that are known to fail. The nil list is empty.
type Expected []Expectation

// An Expectation is one line of the list.
type Expectation struct {
	Line    int
	Device  string // a full name or a kind; empty for every device
	Pattern string // a case's name, in which * stands for any text
	Reason  string

	// FirstRelease says that the pattern covers a case of the first release. The line
	// may then be older than the extended cases, and does not claim that they fail.
	FirstRelease bool
}

// ReadExpected reads the list in a file.
func ReadExpected(path string) (Expected, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("expected failures: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxListBytes+1))
	if err != nil {
		return nil, fmt.Errorf("expected failures: %w", err)
	}
	if len(data) > maxListBytes {
		return nil, fmt.Errorf("%s: a list of expected failures may not exceed %d MiB", path, maxListBytes>>20)
	}
	list, err := parseExpected(string(plaintext.Decode(data)))
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	return list, nil
}

var (
	lineBreak   = regexp.MustCompile(`\r*\n|\r`)
	namePattern = regexp.MustCompile(`^[a-z0-9_/*-]+$`)
)

func parseExpected(text string) (Expected, error) {
	var list Expected
	var section string
	for i, line := range lineBreak.Split(text, -1) {
		line = strings.TrimFunc(line, blank)
		first, rest := line, ""
		if end := strings.IndexFunc(line, func(r rune) bool { return blank(r) || r == '#' }); end >= 0 {
			first, rest = line[:end], strings.TrimFunc(line[end:], blank)
		}
		first = strings.ToLower(strings.TrimSuffix(first, ":"))
		argument, _, _ := strings.Cut(rest, "#")
		argument = strings.TrimFunc(argument, blank)
		var err error
		switch first {
		case "":
		case "version":
			err = checkVersion(argument)
		case "device":
			section = strings.ToLower(argument)
			if section == "" || strings.ContainsFunc(section, blank) {
				err = errors.New(`"device" takes one name, such as cuda, cuda:1 or *`)
			}
		default:
			reason := strings.TrimLeftFunc(strings.TrimPrefix(rest, "#"), blank)
			e := Expectation{Line: i + 1, Device: strings.TrimPrefix(section, "*"), Pattern: first, Reason: reason}
			list, err = append(list, e), e.validate()
		}
		if err != nil {
			return nil, fmt.Errorf("%d: %w", i+1, err)
		}
	}
	return list, nil
}

// blank reports whether r shows as nothing. Joined files have byte order marks
// in the middle, and old ones end in Ctrl-Z.
func blank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a' }

func checkVersion(text string) error {
	switch v, err := strconv.Atoi(text); {
	case err != nil || v < 1:
		return fmt.Errorf("the version is %.40q, not a whole number from 1", text)
	case v > Version:
		return fmt.Errorf("the list has version %d, but this release of Sheaf reads up to %d", v, Version)
	}
	return nil
}

func (e *Expectation) validate() error {
	switch {
	case !namePattern.MatchString(e.Pattern) || !strings.ContainsAny(e.Pattern, "/*"):
		return fmt.Errorf("%.60q is not the name of a case: a line is a name such as gather/float16/*, a space, and the reason", e.Pattern)
	case e.Reason == "":
		return fmt.Errorf("%s has no reason: write why it fails after the name", e.Pattern)
	}
	return nil
}

// Matches reports whether the line's pattern covers the named case.
func (e *Expectation) Matches(name string) bool {
	literal, pattern, wild := strings.Cut(e.Pattern, "*")
	name, ok := strings.CutPrefix(name, literal)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		if literal, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, literal)
		}
		if _, name, ok = strings.Cut(name, literal); !ok {
			return false
		}
	}
}

// Apply turns a listed failure on the named device into an expected one, and a
// listed pass into an unexpected one.
func (list Expected) Apply(deviceName string, r *Result) {
	if r.Outcome != Fail && r.Outcome != Pass {
		return
	}
	deviceName = strings.ToLower(deviceName)
	kind, _, _ := strings.Cut(deviceName, ":")
	for _, e := range list {
		if r.Outcome == Pass && r.Extended && e.FirstRelease {
			continue
		}
		if (e.Device == "" || e.Device == kind || e.Device == deviceName) && e.Matches(r.Name) {
			r.Reason = e.Reason
			if r.Outcome == Fail {
				r.Outcome = ExpectedFailure
			} else {
				r.Outcome = UnexpectedPass
			}
			return
		}
	}
}
