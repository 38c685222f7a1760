package child

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Self returns the command that runs this program again. Under qemu-user it
// starts with qemu and its options: the kernel may not know the program's format,
// and if it does, the child would not see the emulated processor.
func Self() ([]string, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCannotStart, err)
	}
	// qemu makes up /proc/self/exe and cmdline, but leaves a thread's own alone.
	thread := "/proc/self/task/" + strconv.Itoa(os.Getpid())
	host, _ := os.Readlink(thread + "/exe")
	line, _ := os.ReadFile(thread + "/cmdline")
	return relaunch(program, host, strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00"), os.Args), nil
}

// relaunch is given the program that the kernel runs and its arguments, and the
// arguments that this program sees.
func relaunch(program, host string, hostArgs, args []string) []string {
	own := len(hostArgs) - len(args)
	if !strings.HasPrefix(filepath.Base(host), "qemu-") || own < 1 {
		return []string{program}
	}
	options := hostArgs[1:own]
	if len(options) > 0 && !strings.HasPrefix(options[0], "-") { // binfmt_misc ran qemu, and will again
		return []string{program}
	}
	return slices.Concat([]string{host}, options, []string{program})
}
