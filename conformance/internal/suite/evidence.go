package suite

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

// evidence is what is known of a call when it fails.
type evidence struct {
	call       *call
	want       []reference.Result
	got        []*reference.Array
	afterError bool
}

// wasSupported reports whether the device has already done the call, and so
// cannot now call it unsupported.
func (e *evidence) wasSupported() bool { return e != nil && len(e.got) > 0 }

// explain returns lines about the call that failed, if any, and saves its operands if asked to.
func (t *trial) explain() string {
	e := t.evidence
	if e == nil {
		return ""
	}
	text := "\nin " + e.call.String()
	if e.afterError {
		text += ", the good call after a bad one"
	}
	if t.SaveDir == "" {
		return text
	}
	dir := filepath.Join(t.SaveDir, fileName(t.info.Name), fileName(t.name))
	if err := e.save(dir, t.info.Name); err != nil {
		return fmt.Sprintf("%s\nits operands could not be saved: %v", text, err)
	}
	return text + "\nits operands are in " + dir
}

// fileName returns a name as one element of a path, on any system.
func fileName(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(`/\:*?"<>|.`, r) || r <= ' ' {
			return '+'
		}
		return r
	}, name)
}

// save writes the operands, the right results, the device's, and a line that
// makes the call again on dense copies.
func (e *evidence) save(dir, deviceName string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	files := map[string]*reference.Array{}
	add := func(stem string, a *reference.Array) string {
		name := stem + suffix(a)
		for n := 2; files[name] != nil; n++ {
			name = stem + strconv.Itoa(n) + suffix(a)
		}
		files[name] = a
		return name
	}
	words := []string{"sheaf run", e.call.op.name, "--device=" + deviceName}
	for _, a := range e.call.operands() {
		words = append(words, "--"+a.flag+"="+add(a.flag, a.Array))
	}
	for _, w := range e.want {
		add("want", w.Array)
	}
	for _, got := range e.got {
		add("got", got)
	}
	for name, a := range files {
		if err := saveArray(filepath.Join(dir, name), a); err != nil {
			return err
		}
	}
	text := "# " + e.call.String() + "\n"
	if (e.call.Start == nil || e.call.Rule != 0) && e.call.op.name != "prepare" { // the command has no Accumulate or Prepare
		text += strings.Join(slices.Concat(words, e.call.flags()), " ") + "\n"
	}
	return os.WriteFile(filepath.Join(dir, "call.txt"), []byte(text), 0o666)
}

func suffix(a *reference.Array) string {
	if a.DType == device.BFloat16 {
		return ".safetensors"
	}
	return ".npy"
}

func saveArray(path string, a *reference.Array) error {
	x, err := tensor.FromBytes(a.DType, a.Data, a.Shape...)
	if err != nil {
		return err
	}
	return tensorfile.Save(cpu.Stream(), path, x)
}
