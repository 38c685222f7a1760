// Package kernels holds the CUDA C++ kernels and the PTX compiled from them.
//
// The kernels of one .cu file are a family. A kernel's name starts with the name of
// that file and an underscore.
package kernels

import (
	"compress/gzip"
	"embed"
	"fmt"
	"io"
	"strings"
)

//go:generate sh generate.sh

//go:embed ptx/*.ptx.gz
var files embed.FS

const (
	suffix     = ".ptx.gz"
	entryStart = ".visible .entry "
)

// Module returns a PTX module with only the named kernel, so that the driver
// compiles no more than a program uses.
func Module(name string) (string, error) {
	family, _, _ := strings.Cut(name, "_")
	prelude, entries, err := split(family)
	if err != nil {
		return "", fmt.Errorf("kernel %q: %w", name, err)
	}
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
	for _, family := range families() {
		_, entries, _ := split(family) // this package's tests read every family
		for _, entry := range entries {
			names = append(names, entryName(entry))
		}
	}
	return names
}

func families() []string {
	var names []string
	list, _ := files.ReadDir("ptx") // the folder is embedded
	for _, file := range list {
		names = append(names, strings.TrimSuffix(file.Name(), suffix))
	}
	return names
}

// split cuts a family's PTX into its declarations and its kernels, which share
// nothing else because every function is inlined.
func split(family string) (prelude string, entries []string, err error) {
	file, err := files.Open("ptx/" + family + suffix)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	reader, err := gzip.NewReader(file)
	if err != nil {
		return "", nil, err
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		return "", nil, err
	}
	parts := strings.Split(string(text), entryStart)
	return parts[0], parts[1:], nil
}

func entryName(entry string) string {
	name, _, _ := strings.Cut(entry, "(")
	return name
}
