// Package atomicfile replaces files whole or not at all.
package atomicfile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// An Output is a file and the function that writes its contents.
type Output struct {
	Path  string
	Write func(io.Writer) error
}

// Write writes each output to a temporary file beside it, and renames them all
// once all are on the disk. After an error, or if ctx ends first, the old files
// are as they were and no temporary is left; an Output's Write may then still
// be running.
//
// A symbolic link is followed, and a replaced file keeps its permissions and,
// if possible, its owner. What cannot be replaced, such as a pipe or
// /dev/stdout, is written directly, after the temporaries.
func Write(ctx context.Context, outputs ...Output) error {
	b := new(batch)
	defer b.discard()

	// A write may block for ever, so it must not be what waits for ctx.
	staged := make(chan error, 1)
	go func() { staged <- b.stage(outputs) }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-staged:
		if err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return b.commit()
}

// A batch is the temporary files of one Write.
type batch struct {
	mu        sync.Mutex
	files     []*replacement
	discarded bool
}

// A replacement is a temporary file on its way to a target.
type replacement struct {
	target
	temp   *os.File
	backup string // a second link to the old file, while a later rename may fail
}

func (b *batch) stage(outputs []Output) error {
	var direct []Output
	for _, out := range outputs {
		t, err := resolve(out.Path)
		switch {
		case err == nil && t.direct:
			direct = append(direct, out)
		case err == nil:
			err = b.writeTemp(t, out.Write)
		}
		if err != nil {
			return failure(out.Path, err)
		}
	}
	for _, out := range direct {
		if err := writeDirect(out); err != nil {
			return failure(out.Path, err)
		}
	}
	return nil
}

func (b *batch) writeTemp(t target, write func(io.Writer) error) error {
	temp, err := b.create(t)
	if err != nil {
		return err
	}
	if t.old != nil {
		// Both fail on file systems that have no owners or modes to keep.
		keepOwner(temp, t.old)
		_ = temp.Chmod(t.old.Mode().Perm())
	}
	if err := write(temp); err != nil {
		return err
	}
	if err := temp.Sync(); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return temp.Close()
}

func (b *batch) create(t target) (*os.File, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.discarded {
		return nil, fs.ErrClosed
	}
	if i := slices.IndexFunc(b.files, func(r *replacement) bool { return r.path == t.path }); i >= 0 {
		return nil, fmt.Errorf("it is the same file as the output %s", b.files[i].name)
	}
	perm := fs.FileMode(0o666)
	if t.old != nil {
		perm = t.old.Mode().Perm()
	}
	temp, err := os.OpenFile(nameBeside(t.path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	b.files = append(b.files, &replacement{target: t, temp: temp})
	return temp, nil
}

// commit renames every temporary, or puts back those that it had renamed.
func (b *batch) commit() error {
	for i, r := range b.files {
		if r.old != nil && i < len(b.files)-1 {
			if backup := nameBeside(r.path); os.Link(r.path, backup) == nil {
				r.backup = backup
			}
		}
		if err := os.Rename(r.temp.Name(), r.path); err != nil {
			err = failure(r.name, err)
			for _, done := range b.files[:i] {
				err = errors.Join(err, done.undo())
			}
			return err
		}
	}
	return nil
}

func (r *replacement) undo() error {
	if r.old == nil {
		return os.Remove(r.path)
	}
	if r.backup == "" {
		return fmt.Errorf("%s is already replaced", r.name)
	}
	backup := r.backup
	r.backup = "" // if the rename fails, this is the only copy
	return os.Rename(backup, r.path)
}

// discard removes whatever was not renamed.
func (b *batch) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.discarded = true
	for _, r := range b.files {
		_ = r.temp.Close()
		_ = os.Remove(r.temp.Name())
		if r.backup != "" {
			_ = os.Remove(r.backup)
		}
	}
}

// nameBeside returns an unused name in path's folder. It takes nothing from the
// file's own name, which may already be as long as names can be.
func nameBeside(path string) string {
	return filepath.Join(filepath.Dir(path), ".sheaf-"+rand.Text()+".tmp")
}

// failure names the caller's path in place of a temporary one.
func failure(path string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*os.LinkError](err); ok {
		err = e.Err
	}
	return &fs.PathError{Op: "write", Path: path, Err: err}
}
