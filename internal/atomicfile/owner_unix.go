//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives f the owner and group of old, as far as the process may.
func keepOwner(f *os.File, old fs.FileInfo) {
	const unchanged = -1
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = f.Chown(unchanged, int(stat.Gid))
		_ = f.Chown(int(stat.Uid), unchanged)
	}
}
