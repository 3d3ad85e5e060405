package follow

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"weir/sensor/store"
)

// headSize bounds the part of a first line that a file is known by.
const headSize = 4096

// firstLine returns the hash that a file is known by, or "" while it has no whole line.
func firstLine(file io.Reader) string {
	head := make([]byte, headSize)
	n, _ := io.ReadFull(file, head)
	line, _, whole := bytes.Cut(head[:n], []byte("\n"))
	if !whole && n < headSize {
		return ""
	}
	sum := sha256.Sum256(line)
	return hex.EncodeToString(sum[:16])
}

func compressed(path string) bool { return strings.HasSuffix(path, ".gz") }

func firstLineOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	if !compressed(path) {
		return firstLine(file)
	}
	text, err := gzip.NewReader(file)
	if err != nil {
		return ""
	}
	return firstLine(text)
}

// rotated lists the files that logrotate has made of a log, such as eve.json.1 and
// eve.json-20270102.gz, the oldest first.
func rotated(path string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Dir(path)) // opening the log itself will say what is wrong
	changed := map[string]time.Time{}
	for _, entry := range entries {
		suffix, ours := strings.CutPrefix(strings.TrimSuffix(entry.Name(), ".gz"), filepath.Base(path))
		if !ours || len(suffix) < 2 || strings.Trim(suffix, "0123456789.-_") != "" {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			name := filepath.Join(filepath.Dir(path), entry.Name())
			paths, changed[name] = append(paths, name), info.ModTime()
		}
	}
	// While a file is being compressed, both are there.
	paths = slices.DeleteFunc(paths, func(name string) bool {
		_, twin := changed[strings.TrimSuffix(name, ".gz")]
		return compressed(name) && twin
	})
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(changed[a].Compare(changed[b]), cmp.Compare(b, a)) })
	return paths
}

// rotatedFrom lists the rotated files from a known one on, or returns nil if that is not among them.
func rotatedFrom(path, file string) []string {
	all := rotated(path)
	for i, name := range slices.Backward(all) {
		if file != "" && firstLineOf(name) == file {
			return all[i:]
		}
	}
	return nil
}

// openPlain opens a rotated file for reading at any offset. A compressed one is unpacked to a file without a name.
func openPlain(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil || !compressed(path) {
		return file, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	disk := store.Disk(os.TempDir())
	plain, err := disk.Create()
	if err != nil {
		return nil, err
	}
	for err == nil {
		if err = disk.Room(); err == nil {
			_, err = io.CopyN(plain, text, 16<<20)
		}
	}
	if !errors.Is(err, io.EOF) {
		plain.Close()
		return nil, err
	}
	return plain, nil
}
