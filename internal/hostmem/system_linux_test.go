package hostmem

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/sheaf/sheaf/device"
)

const mib = 1 << 20

func TestSystemAccounts(t *testing.T) {
	const meminfo = "MemTotal:  1000 kB\nMemFree: 1 kB\nMemAvailable:   600 kB\nSwapFree: 100 kB\n"
	for name, c := range map[string]struct {
		files            map[string]string
		total, available int64
	}{
		"no files": {nil, unlimited, unlimited},
		"no limit": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n",
		}, 1000 << 10, 700 << 10},
		"version 2, limit on a parent": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/a/b\n",
			"sys/fs/cgroup/a/b/memory.max":   "max\n",
			"sys/fs/cgroup/a/memory.max":     "5000\n",
			"sys/fs/cgroup/a/memory.current": "4000\n",
			"sys/fs/cgroup/a/memory.stat":    "anon 3700\ninactive_file 200\nactive_file 100\n",
		}, 5000, 1300},
		"version 1, in a container": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "4000\n",
			"sys/fs/cgroup/memory/memory.stat":           "inactive_file 1\ntotal_inactive_file 200\n",
		}, 5000, 1200},
	} {
		t.Run(name, func(t *testing.T) {
			root := fstest.MapFS{}
			for file, text := range c.files {
				root[file] = &fstest.MapFile{Data: []byte(text)}
			}
			assert.Equal(t, c.total, system{root}.total())
			assert.Equal(t, c.available, system{root}.available())
		})
	}
}

func TestAddressSpaceLimit(t *testing.T) {
	var old, now unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_AS, &old))
	limit := old
	limit.Cur = min(old.Cur, uint64(system{os.DirFS("/")}.number("proc/self/status", "VmSize:", 0))+512*mib)
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &limit))
	defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &old)) }()
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_AS, &now))
	if now != limit {
		t.Skip("the emulator ignores the limit")
	}

	const tooTight = 500 * mib // would map, but leave Go's heap no room
	require.ErrorIs(t, Check(tooTight), device.ErrOutOfMemory)
	_, err := Map(tooTight)
	require.ErrorIs(t, err, device.ErrOutOfMemory)
	require.NoError(t, Check(64*mib))

	// Small requests are refused too, once they add up.
	for range 1024 {
		var block []byte
		if block, err = Map(mib); err != nil {
			break
		}
		defer Unmap(block)
	}
	require.ErrorContains(t, err, "to spare")
}
