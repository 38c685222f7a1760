package tensorfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"
)

// A jsonReader walks JSON text where it lies, so that its caller can stop at a
// limit. Package json checks and decodes each value, but cannot do the walking: it
// buffers a value whole, matches keys in any case and takes null for any type.
type jsonReader struct {
	text []byte
	at   int
}

var errJSONCut = errors.New("the JSON is cut short")

// next returns the byte after any white space, without taking it, or 0 at the end.
func (r *jsonReader) next() byte {
	for ; r.at < len(r.text); r.at++ {
		if c := r.text[r.at]; !isJSONSpace(c) {
			return c
		}
	}
	return 0
}

func isJSONSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// take consumes c if it comes next.
func (r *jsonReader) take(c byte) bool {
	found := r.next() == c
	if found {
		r.at++
	}
	return found
}

func (r *jsonReader) atEnd() bool { return r.next() == 0 && r.at == len(r.text) }

// line returns the number of the line that the reader has reached.
func (r *jsonReader) line() int { return 1 + bytes.Count(r.text[:r.at], []byte("\n")) }

func (r *jsonReader) expected(what string) error {
	if r.atEnd() {
		return errJSONCut
	}
	const context = 20
	return fmt.Errorf("invalid JSON: expected %s at %q", what, r.text[r.at:min(len(r.text), r.at+context)])
}

// raw consumes a value of any type, and returns its text.
func (r *jsonReader) raw() ([]byte, error) {
	r.next()
	value := r.text[r.at:]
	n := valueLength(value)
	if n < 0 {
		return nil, errJSONCut
	}
	if !json.Valid(value[:n]) {
		return nil, r.expected("a value")
	}
	r.at += n
	return value[:n], nil
}

// valueLength returns how long the value at the start of text is if it is valid,
// or -1 if a string or a bracket is never closed.
func valueLength(text []byte) int {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{', c == '[':
			depth++
		case depth == 0 && (c == '}' || c == ']' || c == ',' || c == ':' || isJSONSpace(c)):
			return i
		case c == '}', c == ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	if quoted || depth > 0 {
		return -1
	}
	return len(text)
}

func (r *jsonReader) skip() error {
	_, err := r.raw()
	return err
}

func wrongType(value []byte, want string) error {
	const shown = 40
	return fmt.Errorf("%q has the wrong type: it must be %s", value[:min(len(value), shown)], want)
}

// mistyped explains why the next value is not what is wanted.
func (r *jsonReader) mistyped(want string) error {
	value, err := r.raw()
	if err != nil {
		return err
	}
	return wrongType(value, want)
}

func (r *jsonReader) string() (string, error) {
	if r.next() != '"' {
		return "", r.mistyped("a string")
	}
	value, err := r.raw()
	if err != nil {
		return "", err
	}
	if !bytes.Contains(value, []byte(`\`)) && utf8.Valid(value) { // nearly all, and three times as fast
		return string(value[1 : len(value)-1]), nil
	}
	var text string
	err = json.Unmarshal(value, &text)
	return text, err
}

// integers reads an array of at most limit integers.
func (r *jsonReader) integers(limit int) ([]int64, error) {
	if !r.take('[') {
		return nil, r.mistyped("an array")
	}
	list := []int64{}
	err := r.items(']', func() error {
		if len(list) == limit {
			return fmt.Errorf("it has more than the limit of %d numbers", limit)
		}
		value, err := r.raw()
		if err != nil {
			return err
		}
		const longest = len("-9223372036854775808")
		n, err := strconv.ParseInt(string(value[:min(len(value), longest+1)]), 10, 64)
		if err != nil {
			return wrongType(value, "a 64-bit integer")
		}
		list = append(list, n)
		return nil
	})
	return list, err
}

// object calls member with each key of an object. It must consume the key's value.
func (r *jsonReader) object(member func(key string) error) error {
	if !r.take('{') {
		return r.mistyped("an object")
	}
	return r.items('}', func() error {
		if r.next() != '"' {
			return r.expected("a quoted key")
		}
		key, err := r.string()
		if err != nil {
			return err
		}
		if !r.take(':') {
			return r.expected("a colon")
		}
		return member(key)
	})
}

// items calls item for each of the comma-separated items before closer.
func (r *jsonReader) items(closer byte, item func() error) error {
	for first := true; !r.take(closer); first = false {
		if !first && !r.take(',') {
			return r.expected("a comma or " + string(closer))
		}
		if err := item(); err != nil {
			return err
		}
	}
	return nil
}
