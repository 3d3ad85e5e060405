package disk

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// File is anything but a folder.
type File struct {
	Path string
	// Type is that of the entry itself, so a link under the root is a link.
	Type fs.FileMode
}

// Files yields root itself or, if it is a folder or a link to one, the files at any depth under it, in
// order of their names. Other links are yielded, never followed. What cannot be read comes with its
// error, and the walk goes on.
func Files(root string) iter.Seq2[File, error] { return walk(root, true) }

// VisibleFiles is [Files] without the files and folders under root whose names begin with a dot.
func VisibleFiles(root string) iter.Seq2[File, error] { return walk(root, false) }

func walk(root string, withHidden bool) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		info, err := os.Stat(root)
		if err != nil {
			yield(File{Path: root}, err)
			return
		} else if !info.IsDir() {
			yield(File{root, info.Mode().Type()}, nil)
			return
		}
		// The separator makes a link to a folder count as the folder.
		top := root + string(filepath.Separator)
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			switch hidden := !withHidden && path != top && strings.HasPrefix(entry.Name(), "."); {
			case err != nil:
				return goOn(yield(File{Path: path}, err))
			case hidden && entry.IsDir():
				return fs.SkipDir
			case hidden || entry.IsDir():
				return nil
			}
			return goOn(yield(File{path, entry.Type()}, nil))
		})
	}
}

func goOn(wanted bool) error {
	if wanted {
		return nil
	}
	return fs.SkipAll
}
