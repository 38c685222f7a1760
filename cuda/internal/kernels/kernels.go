// Package kernels holds the CUDA C++ kernels and the PTX compiled from them.
package kernels

import (
	"embed"
	"fmt"
	"strings"
)

//go:generate sh generate.sh

//go:embed ptx/*.ptx
var files embed.FS

const entryStart = ".visible .entry "

// Module returns a PTX module with only the named kernel, so that the driver
// compiles no more than a program uses. A kernel's name starts with its family,
// which is the name of its file, and an underscore.
func Module(name string) (string, error) {
	family, _, _ := strings.Cut(name, "_")
	prelude, entries := split(family)
	for _, entry := range entries {
		if entryName(entry) == name {
			return prelude + entryStart + entry, nil
		}
	}
	return "", fmt.Errorf("no kernel is called %q", name)
}

// Names lists every kernel, so that tests can tell whether they reach them all.
func Names() []string {
	var names []string
	list, _ := files.ReadDir("ptx") // the folder is embedded
	for _, file := range list {
		_, entries := split(strings.TrimSuffix(file.Name(), ".ptx"))
		for _, entry := range entries {
			names = append(names, entryName(entry))
		}
	}
	return names
}

// split cuts a family's PTX into its declarations and its kernels, which share
// nothing else because every function is inlined.
func split(family string) (prelude string, entries []string) {
	text, err := files.ReadFile("ptx/" + family + ".ptx")
	if err != nil {
		return "", nil
	}
	parts := strings.Split(string(text), entryStart)
	return parts[0], parts[1:]
}

func entryName(entry string) string {
	name, _, _ := strings.Cut(entry, "(")
	return name
}
