package tensor

import (
	"fmt"
	"strings"

	"github.com/sheaf/sheaf/device"
)

// A Format says how to read a row of a quantised table, which is an ordinary uint8
// matrix with a row's bytes in each row.
type Format = device.Format

// The formats. [device.Format] describes them.
const (
	Plain      = device.Plain
	Q8_0       = device.Q8_0
	Q4_0       = device.Q4_0
	Q4_1       = device.Q4_1
	Q5_0       = device.Q5_0
	Q5_1       = device.Q5_1
	Q2_K       = device.Q2_K
	Q3_K       = device.Q3_K
	Q4_K       = device.Q4_K
	Q5_K       = device.Q5_K
	Q6_K       = device.Q6_K
	IQ4_NL     = device.IQ4_NL
	IQ4_XS     = device.IQ4_XS
	Rowwise8   = device.Rowwise8
	Rowwise4   = device.Rowwise4
	E4M3       = device.E4M3
	E5M2       = device.E5M2
	Int8Codes  = device.Int8Codes
	Uint8Codes = device.Uint8Codes
	Uint4Codes = device.Uint4Codes
)

// ParseFormat returns the format with a name such as "q4_k" or "rowwise8".
func ParseFormat(name string) (Format, error) { return parse("format", name, Plain, Uint4Codes) }

// parse returns the constant, from first to last, that prints as name.
func parse[T interface {
	~uint8
	fmt.Stringer
}](what, name string, first, last T) (T, error) {
	var names []string
	for v := first; v <= last; v++ {
		if v.String() == name {
			return v, nil
		}
		names = append(names, v.String())
	}
	return 0, fmt.Errorf("tensor: unknown %s %q; the %ss are %s", what, name, what, strings.Join(names, ", "))
}
