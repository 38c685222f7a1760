package hostmem

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// adviseHuge drops the error of a kernel without huge pages: small ones will do.
func adviseHuge(block []byte) { _ = unix.Madvise(block, unix.MADV_HUGEPAGE) }

func total() int64 {
	if bytes := (system{os.DirFS("/")}).total(); bytes < unlimited {
		return bytes
	}
	return 0
}

// available returns how many more bytes the process can touch.
func available() int64 { return system{os.DirFS("/")}.available() }

// addressSpace returns how many more bytes the process's resource limits let it map.
func addressSpace() int64 {
	s := system{os.DirFS("/")}
	return min(s.belowLimit(unix.RLIMIT_AS, "VmSize:"), s.belowLimit(unix.RLIMIT_DATA, "VmData:"))
}

// A system reads the kernel's accounts from a root directory.
type system struct{ root fs.FS }

// total returns the machine's memory, or a lower limit of a control group.
func (s system) total() int64 {
	bytes := s.number("proc/meminfo", "MemTotal:", unlimited)
	for _, g := range s.groups() {
		bytes = min(bytes, s.number(g.limit, "", unlimited))
	}
	return bytes
}

// available returns what the machine and each control group have left.
// The kernel's caches count as free, since it drops them on demand.
func (s system) available() int64 {
	bytes := s.number("proc/meminfo", "MemAvailable:", unlimited) + s.number("proc/meminfo", "SwapFree:", 0)
	for _, g := range s.groups() {
		if limit := s.number(g.limit, "", unlimited); limit < unlimited {
			left := limit - s.number(g.usage, "", 0)
			for _, cache := range [...]string{"inactive_file", "active_file", "slab_reclaimable"} {
				left += s.number(g.stat, g.prefix+cache, 0)
			}
			bytes = min(bytes, left)
		}
	}
	return bytes
}

// belowLimit returns the room under a resource limit, whose use is a line of the
// process's status.
func (s system) belowLimit(resource int, use string) int64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil || limit.Cur >= unlimited {
		return unlimited
	}
	return int64(limit.Cur) - s.number("proc/self/status", use, 0)
}

// A group names the files of a control group's memory controller.
type group struct {
	limit, usage, stat string
	prefix             string // of the keys in stat that include subgroups
}

// groups lists the process's control group and its ancestors, in version 1 or 2.
// A container sees its own group as the root, and the others' files are missing.
func (s system) groups() []group {
	var groups []group
	text, _ := fs.ReadFile(s.root, "proc/self/cgroup")
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && !strings.Contains(fields[1], "memory") {
			continue
		}
		for dir := path.Join("/", fields[2]); ; dir = path.Dir(dir) {
			at := path.Join("sys/fs/cgroup", fields[1], dir, "memory.")
			if fields[1] == "" {
				groups = append(groups, group{at + "max", at + "current", at + "stat", ""})
			} else {
				groups = append(groups, group{at + "limit_in_bytes", at + "usage_in_bytes", at + "stat", "total_"})
			}
			if dir == "/" {
				break
			}
		}
	}
	return groups
}

// number returns the count of bytes that follows key at the start of a line of a
// file, or missing if there is none.
func (s system) number(file, key string, missing int64) int64 {
	text, _ := fs.ReadFile(s.root, file)
	for line := range strings.Lines(string(text)) {
		rest, found := strings.CutPrefix(line, key)
		digits, kibibytes := strings.CutSuffix(strings.TrimSpace(rest), " kB")
		if n, err := strconv.ParseInt(digits, 10, 64); found && err == nil {
			if kibibytes {
				n <<= 10
			}
			return min(n, unlimited)
		}
	}
	return missing
}
