package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRecorded(t *testing.T) {
	other := debug.Module{Path: "example.com/other", Version: "v9.9.9"}
	for name, c := range map[string]struct {
		info *debug.BuildInfo
		want string
	}{
		"no record":   {nil, ""},
		"main module": {&debug.BuildInfo{Main: debug.Module{Path: module, Version: "v1.2.3"}}, "v1.2.3"},
		"no version":  {&debug.BuildInfo{Main: debug.Module{Path: module, Version: "(devel)"}}, ""},
		"dependency":  {&debug.BuildInfo{Main: other, Deps: []*debug.Module{{Path: module, Version: "v0.4.0"}}}, "v0.4.0"},
		"replaced by a folder": {&debug.BuildInfo{Main: other, Deps: []*debug.Module{
			{Path: module, Version: "v0.4.0", Replace: &debug.Module{Path: "../sheaf", Version: "(devel)"}},
		}}, ""},
	} {
		assert.Equal(t, c.want, recorded(c.info), name)
	}
}

func TestLinkerOverrides(t *testing.T) {
	defer func(old string) { release = old }(release)
	release = "v7.0.0"
	assert.Equal(t, "v7.0.0", String())
}
