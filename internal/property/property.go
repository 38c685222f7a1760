// Package property runs property tests with a fixed seed, so that a run of the
// tests can be repeated.
package property

import (
	"flag"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// Check tries prop on the given number of cases, or a fifth of them with -short.
// The flag -rapid.seed picks other cases.
func Check(t *testing.T, cases int, prop func(*rapid.T)) {
	t.Helper()
	settings := map[string]int{"rapid.checks": cases} // rapid itself takes a fifth
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		settings["rapid.seed"] = 1
	}
	for name, value := range settings {
		if err := flag.Set(name, strconv.Itoa(value)); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, prop)
}
