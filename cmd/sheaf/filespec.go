package main

import (
	"os"
	"regexp"
)

// A fileSpec is an argument of the form FILE or FILE:NAME.
type fileSpec struct{ path, name string }

var suffixThenName = regexp.MustCompile(`(?is)^(.*?\.(?:npy|npz|safetensors|json|gguf)):(.*)$`)

// parseInput splits an argument at the colon that follows an existing file, as
// both paths and names may have colons of their own. "-" is standard input.
func parseInput(arg string) fileSpec {
	if _, err := os.Stat(arg); err == nil && arg != "-" {
		return fileSpec{path: arg}
	}
	for i, c := range arg + ":" {
		if c != ':' {
			continue
		}
		spec := fileSpec{arg[:i], arg[min(i+1, len(arg)):]}
		if spec.path == "-" {
			return fileSpec{"/dev/stdin", spec.name}
		}
		if info, err := os.Stat(spec.path); err == nil && !info.IsDir() {
			return spec
		}
	}
	return splitAtSuffix(arg) // so that the error names the missing file alone
}

// splitAtSuffix splits an argument whose file need not exist.
func splitAtSuffix(arg string) fileSpec {
	if match := suffixThenName.FindStringSubmatch(arg); match != nil {
		return fileSpec{match[1], match[2]}
	}
	return fileSpec{path: arg}
}
