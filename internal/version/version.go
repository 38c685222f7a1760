// Package version names the build of Sheaf that is running.
package version

import (
	"cmp"
	"runtime/debug"
)

const module = "github.com/sheaf/sheaf"

// release overrides what Go recorded. A release build sets it with
//
//	-ldflags "-X github.com/sheaf/sheaf/internal/version.release=v1.2.3"
var release string

// String returns the module's version, such as "v1.2.3" or a pseudo-version that
// names the commit. It is "devel" where the build recorded none.
func String() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(release, recorded(info), "devel")
}

// recorded finds Sheaf in a build, be it the main module or a dependency.
func recorded(info *debug.BuildInfo) string {
	if info == nil {
		return ""
	}
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path != module {
			continue
		}
		if v := cmp.Or(m.Replace, m).Version; v != "(devel)" {
			return v
		}
	}
	return ""
}
