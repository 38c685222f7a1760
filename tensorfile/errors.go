package tensorfile

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// An unsupportedError says that a file is sound, but holds what Sheaf cannot.
type unsupportedError struct{ error }

func (unsupportedError) Is(target error) bool { return target == errors.ErrUnsupported }

func unsupportedf(format string, args ...any) error {
	return unsupportedError{fmt.Errorf(format, args...)}
}

// quote makes text from a file fit for a message: short, and with no character
// that could drive a terminal.
func quote[T string | []byte](text T) string {
	const longest = 200
	if len(text) > longest {
		return strconv.Quote(string(text[:longest])) + "..."
	}
	return strconv.Quote(string(text))
}

// printable quotes text only if it has to.
func printable(text string) string {
	if strings.ToValidUTF8(text, "") == text && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	return strconv.Quote(text)
}

func cutShort(what string, want, have int64) error {
	return fmt.Errorf("cut short: %s takes %d bytes, but only %d are there", what, want, have)
}

// withoutPath drops the path from an error of package os, as it is not quoted there.
func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
