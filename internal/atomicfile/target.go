package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// maxLinks is Linux's limit on the symbolic links in one path.
const maxLinks = 40

// descriptorFolder matches the folders whose entries stand for open files, and
// to which /dev/stdout leads.
var descriptorFolder = regexp.MustCompile(`^/(dev|proc/.+)/fd$`)

// A target is where an output's bytes belong.
type target struct {
	name   string      // as the caller gave it
	path   string      // absolute, with no symbolic link
	old    fs.FileInfo // nil for a new file
	direct bool        // it cannot be replaced, only written
}

func resolve(name string) (target, error) {
	if name == "" {
		return target{}, errors.New("the path is empty")
	}
	old, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return target{}, err
	case old.IsDir():
		return target{}, errors.New("it is a directory")
	case !old.Mode().IsRegular():
		return target{direct: true}, nil
	}
	path, err := followLinks(name)
	if err != nil {
		return target{}, err
	}
	if descriptorFolder.MatchString(filepath.Dir(path)) {
		return target{direct: true}, nil
	}
	if old != nil {
		err = checkWritable(path)
	}
	return target{name: name, path: path, old: old}, err
}

// Check reports why [Write] could not write to path, as far as that is known beforehand.
func Check(path string) error {
	_, err := resolve(path)
	return err
}

// Same reports whether two paths lead to one output, which need not exist yet.
func Same(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	first, errFirst := followLinks(a)
	second, errSecond := followLinks(b)
	return a == b || errFirst == nil && errSecond == nil && first == second
}

// followLinks is like [filepath.EvalSymlinks], but the file need not exist and
// a link to an open file is not followed.
func followLinks(path string) (string, error) {
	for range maxLinks {
		dir, file := filepath.Split(path)
		dir, err := realFolder(dir)
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, file)
		next, err := os.Readlink(path)
		if isLink := err == nil; !isLink || descriptorFolder.MatchString(dir) {
			return path, nil
		}
		if path = next; !filepath.IsAbs(next) {
			path = dir + string(filepath.Separator) + next
		}
	}
	return "", errors.New("too many symbolic links")
}

// realFolder makes dir absolute and free of links. It never cleans a path
// before following it, because "link/.." is not ".".
func realFolder(dir string) (string, error) {
	if filepath.VolumeName(dir) == "" && (dir == "" || !os.IsPathSeparator(dir[0])) {
		wd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		dir = wd + string(filepath.Separator) + dir
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

// checkWritable honours a file's write protection, which a rename ignores.
func checkWritable(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return f.Close()
}

func writeDirect(out Output) error {
	if IsStdout(out.Path) {
		return out.Write(os.Stdout) // which cannot be reopened if it is a socket
	}
	f, err := os.OpenFile(out.Path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return errors.Join(out.Write(f), f.Close())
}

// IsStdout reports whether path is a name of standard output.
func IsStdout(path string) bool {
	file, err := os.Stat(path)
	if err != nil {
		return false
	}
	stdout, err := os.Stdout.Stat()
	return err == nil && os.SameFile(file, stdout)
}
