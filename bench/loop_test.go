package bench

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// loop times call, after one call that warms its scratch memory.
func loop(b *testing.B, call func() error) {
	b.Helper()
	b.ReportAllocs()
	require.NoError(b, call())
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
}
