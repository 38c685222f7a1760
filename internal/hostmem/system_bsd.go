//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package hostmem

import "golang.org/x/sys/unix"

func adviseHuge([]byte) {}

func total() int64 {
	for _, name := range []string{"hw.memsize", "hw.physmem64", "hw.physmem"} {
		if bytes, err := unix.SysctlUint64(name); err == nil {
			return int64(bytes)
		}
	}
	return 0
}
