package tensorfile

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// An npyHeader is the dict that opens a .npy file.
type npyHeader struct {
	descr   any // a string, unless the dtype is structured
	fortran bool
	shape   []int64
}

func parseNPYHeader(text string) (h npyHeader, err error) {
	p := literalParser{rest: text}
	dict, err := p.dict()
	if err != nil {
		return h, err
	}
	if strings.Trim(p.rest, pythonSpace+"\x00") != "" {
		return h, p.expected("the end")
	}
	var ok bool
	if h.descr, ok = dict["descr"]; !ok {
		return h, errors.New("it has no 'descr'")
	}
	if h.fortran, ok = dict["fortran_order"].(bool); !ok {
		return h, errors.New("'fortran_order' is missing, or is not True or False")
	}
	dims, ok := dict["shape"].([]any)
	if !ok {
		return h, errors.New("'shape' is missing, or is not a tuple")
	}
	if len(dict) != 3 {
		return h, errors.New("it has a key besides 'descr', 'fortran_order' and 'shape'")
	}
	h.shape = make([]int64, len(dims))
	for i, dim := range dims {
		if h.shape[i], ok = dim.(int64); !ok {
			return h, errors.New("'shape' holds something other than integers")
		}
	}
	return h, nil
}

const (
	pythonSpace = " \t\r\n"

	// maxNesting keeps the stack small. Only structured dtypes and GGUF's arrays nest at all.
	maxNesting = 32
)

// Python 2 put u before some strings and L after some integers.
var (
	pythonString  = regexp.MustCompile(`^u?(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")`)
	pythonInteger = regexp.MustCompile(`^(-?[0-9]+)L?`)
)

// A literalParser reads the Python literals that a header is made of: strings,
// integers, booleans, and tuples or lists of those, as string, int64, bool and []any.
type literalParser struct {
	rest  string
	depth int
}

// take consumes token if it comes next.
func (p *literalParser) take(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, pythonSpace), token)
	return found
}

func (p *literalParser) expected(what string) error {
	const context = 20
	return fmt.Errorf("expected %s at %q", what, p.rest[:min(len(p.rest), context)])
}

// items calls item for each of the comma-separated items before closer.
func (p *literalParser) items(closer string, item func() error) error {
	for !p.take(closer) {
		if err := item(); err != nil {
			return err
		}
		if !p.take(",") && !strings.HasPrefix(p.rest, closer) {
			return p.expected(", or " + closer)
		}
	}
	return nil
}

func (p *literalParser) dict() (map[string]any, error) {
	if !p.take("{") {
		return nil, p.expected("{")
	}
	dict := map[string]any{}
	return dict, p.items("}", func() (err error) {
		key, ok := p.text()
		if !ok || !p.take(":") {
			return p.expected("a quoted key and a colon")
		}
		if _, seen := dict[key]; seen {
			return fmt.Errorf("the key %s is there twice", quote(key))
		}
		dict[key], err = p.value()
		return err
	})
}

// text leaves escapes as they are: no key or dtype that we know has one.
func (p *literalParser) text() (string, bool) {
	match := pythonString.FindStringSubmatch(p.rest)
	if match == nil {
		return "", false
	}
	p.rest = p.rest[len(match[0]):]
	return match[1] + match[2], true
}

func (p *literalParser) value() (any, error) {
	switch {
	case p.take("True"):
		return true, nil
	case p.take("False"):
		return false, nil
	case p.take("("):
		return p.sequence(")")
	case p.take("["):
		return p.sequence("]")
	}
	if text, ok := p.text(); ok {
		return text, nil
	}
	match := pythonInteger.FindStringSubmatch(p.rest)
	if match == nil {
		return nil, p.expected("a value")
	}
	n, err := strconv.ParseInt(match[1], 10, 64)
	if err != nil {
		return nil, fmt.Errorf("the number %s is too large", quote(match[1]))
	}
	p.rest = p.rest[len(match[0]):]
	return n, nil
}

func (p *literalParser) sequence(closer string) ([]any, error) {
	if p.depth++; p.depth > maxNesting {
		return nil, fmt.Errorf("brackets nest more than %d deep", maxNesting)
	}
	var values []any
	err := p.items(closer, func() error {
		value, err := p.value()
		values = append(values, value)
		return err
	})
	p.depth--
	return values, err
}
