package child

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRelaunch(t *testing.T) {
	for _, c := range []struct{ host, hostArgs, want string }{
		{"/bin/sheaf", "sheaf check", "/bin/sheaf"},
		{"", "", "/bin/sheaf"}, // no /proc
		{"/bin/qemu-aarch64", "qemu-aarch64 sheaf check", "/bin/qemu-aarch64 /bin/sheaf"},
		{"/bin/qemu-x86_64", "qemu-x86_64 -cpu Nehalem sheaf check", "/bin/qemu-x86_64 -cpu Nehalem /bin/sheaf"},
		{"/bin/qemu-aarch64-static", "aarch64-binfmt-P ./sheaf sheaf check", "/bin/sheaf"},
	} {
		got := relaunch("/bin/sheaf", c.host, strings.Fields(c.hostArgs), []string{"sheaf", "check"})
		assert.Equal(t, strings.Fields(c.want), got)
	}
}

func TestStartSaysWhenNoChildCanRun(t *testing.T) {
	_, err := Start([]string{filepath.Join(t.TempDir(), "missing")}, time.Minute, io.Discard)
	assert.ErrorIs(t, err, ErrCannotStart)
}
