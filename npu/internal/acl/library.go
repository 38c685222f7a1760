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
	"sync"
	"sync/atomic"
	"unsafe"
)

// runtimeFiles are the names that the runtime has in CANN 9 and in CANN 8.
var runtimeFiles = []string{"libacl_rt.so", "libascendcl.so"}

// files are searched in order for the functions of each part of CANN.
// CANN 9 splits libascendcl.so and libopapi.so, and keeps them for now.
var files = map[C.sheaf_part][]string{
	C.SHEAF_RUNTIME: runtimeFiles,
	C.SHEAF_ACLOP:   {"libacl_rt.so", "libacl_mdl.so", "libacl_op_executor.so", "libacl_op_compiler.so", "libascendcl.so"},
	C.SHEAF_ACLNN: {
		"libnnopbase.so", "libopapi_math.so", "libopapi_nn.so", "libopapi.so",
		"libaclnn_ops_infer.so", "libaclnn_ops_train.so", "libaclnn_math.so",
	},
}

// A Library is a loaded and initialized ACL.
type Library struct {
	Folder  string // where it was found; empty for the loader's path
	Version string // of the AscendCL interface; empty if the release does not say
	Devices int
	StandIn bool // whether it is Sheaf's test equipment

	api       *C.sheaf_api // in C memory, for good
	first     bool         // whether no other code had initialized ACL
	users     atomic.Int32 // the contexts that are open
	loadAclnn func() error

	mu           sync.Mutex
	aclopFolder  string // where aclop's compiler leaves its files, once it has been asked to start
	aclopStarted bool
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
	l := &Library{api: (*C.sheaf_api)(C.calloc(1, C.sizeof_sheaf_api))}
	l.loadAclnn = sync.OnceValue(func() error { return l.resolve(C.SHEAF_ACLNN) })
	if i := slices.IndexFunc(folders, hasRuntime); i >= 0 {
		l.Folder = folders[i]
	}
	restore, err := keepSignalHandlers()
	if err != nil {
		return nil, err
	}
	if err := l.resolve(C.SHEAF_RUNTIME); err != nil {
		C.free(unsafe.Pointer(l.api))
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

// resolve finds the functions of a part of CANN in l.Folder.
func (l *Library) resolve(part C.sheaf_part) error {
	var (
		missing  *C.char
		failures []string
	)
	for _, file := range files[part] {
		handle, err := open(filepath.Join(l.Folder, file))
		if err != nil {
			failures = append(failures, err.Error())
			continue
		}
		if part == C.SHEAF_RUNTIME {
			l.StandIn = C.sheaf_is_stand_in(handle) != 0
		}
		// The operators of aclnn are optional, so every file is searched for them.
		if missing = C.sheaf_resolve(l.api, part, handle); missing == nil && part != C.SHEAF_ACLNN {
			return nil
		}
	}
	if missing == nil && len(failures) < len(files[part]) {
		return nil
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
		first   C.bool
		version [3]C.int32_t
		devices C.uint32_t
	)
	if err := check(C.sheaf_init(l.api, &first, &version[0], &devices)); err != nil {
		return err
	}
	if l.api.aclrtGetVersion != nil {
		l.Version = fmt.Sprintf("%d.%d.%d", version[0], version[1], version[2])
	}
	l.first, l.Devices = bool(first), int(devices)
	return nil
}

// Shutdown ends the processes that aclop has started, and removes its files. It is
// for the end of a program, because CANN 8 cannot be initialized again, and it
// leaves ACL running if other code initialized it or a context is still open.
func (l *Library) Shutdown() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.aclopFolder == "" {
		return nil
	}
	var err error
	if l.first && l.users.Load() == 0 {
		err = check(C.sheaf_finalize(l.api))
	}
	return errors.Join(err, os.RemoveAll(l.aclopFolder))
}

// takeString converts and frees s, which may be nil.
func takeString(s *C.char) string {
	defer C.free(unsafe.Pointer(s))
	return C.GoString(s)
}
