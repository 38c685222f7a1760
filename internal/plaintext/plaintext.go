// Package plaintext reads text however an editor saved it.
package plaintext

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// Decode returns data as UTF-8 with no byte order mark. It takes UTF-8, and UTF-16
// that starts with a mark or an ASCII character. Any other byte is Latin-1.
func Decode(data []byte) []byte {
	if order := utf16Order(data); order != nil {
		data = fromUTF16(data, order)
	} else if !utf8.Valid(data) {
		data = fromLatin1(data)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

// fromLatin1 keeps what is valid UTF-8, since joined files may have both.
func fromLatin1(data []byte) []byte {
	text := make([]byte, 0, len(data))
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			r = rune(data[0])
		}
		text, data = utf8.AppendRune(text, r), data[size:]
	}
	return text
}
