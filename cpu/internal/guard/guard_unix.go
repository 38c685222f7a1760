//go:build unix

package guard

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func protect(tb testing.TB, n, page int) Region {
	tb.Helper()
	all, err := unix.Mmap(-1, 0, n+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, unix.Munmap(all)) })
	inner := all[page : page+n : page+n]
	require.NoError(tb, unix.Mprotect(inner, unix.PROT_READ|unix.PROT_WRITE))
	return inner
}
