package policy

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"weir/detectors/disk"
)

const (
	maxArchive = 4 << 30
	maxMembers = 10_000
)

// members maps each name in an archive to the path of its content.
type members map[string]string

// membersOf takes a file, or a folder without what is hidden in it. Links are followed to files only.
func membersOf(path string) (members, error) {
	found := members{}
	for file, err := range disk.VisibleFiles(path) {
		if err != nil {
			return nil, err
		}
		if file.Path == path {
			return members{filepath.Base(path): path}, nil
		}
		name, _ := filepath.Rel(path, file.Path) // it lies under path
		found[name] = file.Path
	}
	return found, nil
}

func addMember(archive *tar.Writer, name, path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600})
	}
	if err == nil {
		_, err = io.Copy(archive, file)
	}
	return err
}

// unpack writes the item's archive into an empty folder, as plain files that are not executable.
func (i Item) unpack(from io.Reader, folder string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	folders := map[string]bool{}
	err = i.eachMember(from, func(name string, content io.Reader) error {
		for parent := filepath.Dir(name); !folders[parent]; parent = filepath.Dir(parent) {
			folders[parent] = true
		}
		return save(root, name, content)
	})
	// A list that a power cut took out of its folder would otherwise be missed in silence.
	for name := range folders {
		if err == nil {
			err = disk.SyncFolder(filepath.Join(folder, name))
		}
	}
	return err
}

// eachMember visits the plain files of the item's archive, whose names are local, and then checks its hash.
func (i Item) eachMember(from io.Reader, visit func(name string, content io.Reader) error) error {
	sum := sha256.New()
	from = io.TeeReader(io.LimitReader(from, i.Size), sum)
	archive := tar.NewReader(from)
	// A sparse member could be far larger than its archive.
	for count, room := 0, i.Size; ; count++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			return fmt.Errorf("%.80q is not a plain file inside its folder", header.Name)
		}
		if room -= header.Size; room < 0 || count == maxMembers {
			return fmt.Errorf("it holds more than %d files, or more than its size", maxMembers)
		}
		if err := visit(header.Name, archive); err != nil {
			return err
		}
	}
	if _, err := io.Copy(io.Discard, from); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != i.SHA256 {
		return errors.New("it does not have the hash in its entry")
	}
	return nil
}

func save(root *os.Root, name string, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
