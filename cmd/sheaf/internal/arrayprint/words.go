package arrayprint

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sheaf/sheaf/device"
)

// alignedWords writes each element of data, all in one width.
func alignedWords(dtype device.DType, data []byte) []string {
	if dtype.IsFloat() {
		kind := floatKinds[dtype]
		return kind.column(kind.decode(data), false)
	}
	if dtype == device.Bool || dtype.IsInteger() {
		return integerWords(dtype, data)
	}
	kind := floatKinds[dtype]
	var reals, imags []float64
	for pair := range slices.Chunk(kind.decode(data), 2) {
		reals, imags = append(reals, pair[0]), append(imags, pair[1])
	}
	words := kind.column(reals, false)
	for i, imag := range kind.column(imags, true) {
		end := len(strings.TrimRight(imag, " "))
		words[i] += imag[:end] + "j" + imag[end:]
	}
	return words
}

func integerWords(dtype device.DType, data []byte) []string {
	var words []string
	width := 0
	if dtype == device.Bool {
		width = len("False")
	}
	for element := range slices.Chunk(data, dtype.Size()) {
		word := scalarWord(dtype, element)
		words, width = append(words, word), max(width, len(word))
	}
	for i, word := range words {
		words[i] = fmt.Sprintf("%*s", width, word)
	}
	return words
}

// scalarWord writes one element by itself.
func scalarWord(dtype device.DType, element []byte) string {
	switch dtype {
	case device.Bool:
		if element[0] != 0 {
			return "True"
		}
		return "False"
	case device.Int8, device.Int16, device.Int32, device.Int64:
		spare := 64 - 8*len(element)
		return strconv.FormatInt(int64(bitsOf(element))<<spare>>spare, 10)
	case device.Uint8, device.Uint16, device.Uint32, device.Uint64:
		return strconv.FormatUint(bitsOf(element), 10)
	default:
		return floatWord(floatKinds[dtype], element)
	}
}

// floatWord writes a real or complex number as Python does.
func floatWord(kind floatKind, element []byte) string {
	parts := kind.decode(element)
	first := kind.scalar(parts[0])
	switch {
	case len(parts) == 1 && !strings.ContainsAny(first, ".en"): // not 1.5, 1e+20, inf or nan
		return first + ".0"
	case len(parts) == 1:
		return first
	case parts[0] == 0 && !math.Signbit(parts[0]):
		return kind.scalar(parts[1]) + "j"
	}
	return "(" + first + withPlus(kind.scalar(parts[1])) + "j)"
}

func withPlus(number string) string {
	if strings.HasPrefix(number, "-") {
		return number
	}
	return "+" + number
}

func bitsOf(element []byte) uint64 {
	switch len(element) {
	case 1:
		return uint64(element[0])
	case 2:
		return uint64(binary.NativeEndian.Uint16(element))
	case 4:
		return uint64(binary.NativeEndian.Uint32(element))
	}
	return binary.NativeEndian.Uint64(element)
}
