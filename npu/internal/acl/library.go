//go:build cgo && linux && (amd64 || arm64)

package acl

// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"
)

// runtimeFiles are the names that the runtime has in CANN 9 and in CANN 8.
var runtimeFiles = []string{"libacl_rt.so", "libascendcl.so"}

// files are searched in order for each function. CANN 9 splits libascendcl.so,
// which it keeps for now, into the first three.
var files = []string{"libacl_rt.so", "libacl_mdl.so", "libacl_op_executor.so", "libacl_op_compiler.so", "libascendcl.so"}

// A Library is a loaded and initialized ACL. It is never finalized, because
// CANN 8 cannot be initialized twice and the program may have other users of it.
type Library struct {
	Folder  string // where it was found; empty for the loader's path
	Version string // of the AscendCL interface
	Devices int
	StandIn bool // whether it is Sheaf's test equipment

	api *C.sheaf_api // in C memory, for good
}

// Folders lists where CANN is installed by custom, the environment's choice first.
func Folders() []string {
	var folders []string
	for _, root := range []string{os.Getenv("ASCEND_HOME_PATH"), "/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest"} {
		if root != "" {
			folders = append(folders, filepath.Join(root, "lib64"))
		}
	}
	return folders
}

// Load loads ACL from the first of folders that has it, or else from the loader's
// path. A broken installation is an error, not a reason to try another version.
func Load(folders []string) (*Library, error) {
	l := new(Library)
	if i := slices.IndexFunc(folders, hasRuntime); i >= 0 {
		l.Folder = folders[i]
	}
	restore, err := keepSignalHandlers()
	if err != nil {
		return nil, err
	}
	if err := l.resolve(); err != nil {
		if l.Folder == "" {
			err = fmt.Errorf("no CANN toolkit in %s or on the loader's path (%w)", strings.Join(folders, ", "), err)
		}
		return nil, errors.Join(fmt.Errorf("%w; source the toolkit's set_env.sh", err), restore())
	}
	if err := l.initialize(); err != nil {
		return nil, err
	}
	return l, nil
}

func hasRuntime(folder string) bool {
	return slices.ContainsFunc(runtimeFiles, func(file string) bool {
		_, err := os.Stat(filepath.Join(folder, file))
		return err == nil
	})
}

// keepSignalHandlers stops the libraries from replacing Go's signal handlers as
// they load, unless the user has chosen otherwise.
func keepSignalHandlers() (restore func() error, err error) {
	const variable = "ASCEND_COREDUMP_SIGNAL"
	if _, ok := os.LookupEnv(variable); ok {
		return func() error { return nil }, nil
	}
	return func() error { return os.Unsetenv(variable) }, os.Setenv(variable, "none")
}

// resolve finds every function in l.Folder.
func (l *Library) resolve() error {
	var (
		api      C.sheaf_api
		missing  *C.char
		failures []string
	)
	for _, file := range files {
		handle, err := open(filepath.Join(l.Folder, file))
		if err != nil {
			failures = append(failures, err.Error())
			continue
		}
		l.StandIn = l.StandIn || C.sheaf_is_stand_in(handle) != 0
		if missing = C.sheaf_resolve(&api, handle); missing == nil {
			l.api = (*C.sheaf_api)(C.malloc(C.sizeof_sheaf_api))
			*l.api = api
			return nil
		}
	}
	if missing != nil {
		return fmt.Errorf("the CANN libraries lack %s: %s", C.GoString(missing), strings.Join(failures, "; "))
	}
	if l.Folder == "" {
		failures = failures[len(failures)-1:] // they differ only in the file's name
	}
	return errors.New(strings.Join(failures, "; "))
}

func open(path string) (unsafe.Pointer, error) {
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	var message *C.char
	if handle := C.sheaf_open(cPath, &message); handle != nil {
		return handle, nil
	}
	return nil, errors.New(takeString(message))
}

func (l *Library) initialize() error {
	var (
		version [3]C.int32_t
		devices C.uint32_t
	)
	if err := check(C.sheaf_init(l.api, &version[0], &devices)); err != nil {
		return err
	}
	l.Version = fmt.Sprintf("%d.%d.%d", version[0], version[1], version[2])
	l.Devices = int(devices)
	return nil
}

// takeString converts and frees s, which may be nil.
func takeString(s *C.char) string {
	defer C.free(unsafe.Pointer(s))
	return C.GoString(s)
}
