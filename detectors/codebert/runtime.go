package codebert

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNoRuntime means that ONNX Runtime is not installed, or that this build cannot load it.
var ErrNoRuntime = errors.New("ONNX Runtime is not available")

const (
	libraryName  = "libonnxruntime.so"
	systemFolder = "/usr/lib/weir"
)

// findLibrary returns an absolute path, because the loader would search for a bare name. The
// working directory is never tried: it may be a folder of captured files.
func findLibrary(chosen string) (string, error) {
	if chosen != "" {
		return filepath.Abs(chosen)
	}
	executable, err := os.Executable()
	if err != nil {
		return "", err
	}
	beside := filepath.Dir(executable)
	folders := slices.Compact([]string{beside, filepath.Join(beside, "../lib/weir"), systemFolder})
	for _, folder := range folders {
		path := filepath.Join(folder, libraryName)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w: no %s in %s", ErrNoRuntime, libraryName, strings.Join(folders, " or "))
}
