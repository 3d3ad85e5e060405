package ember

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// The makers' names for the models that judge PE files.
const (
	variantAll    = "all"
	variantPE     = "PE"
	variantWin32  = "Win32"
	variantWin64  = "Win64"
	variantDotNet = "Dot_Net"
)

// maxModelSize is twice that of any pinned model.
const maxModelSize = 8 << 20

// ErrNoModel means that a folder is missing or holds no file named as a model.
var ErrNoModel = errors.New("no EMBER2024 model")

// pin identifies a published model.
type pin struct{ variant, sha256 string }

func (p pin) fileName() string { return "EMBER2024_" + p.variant + ".model" }

// catalogue lists the only models that are accepted.
type catalogue []pin

// published has the hashes that the makers' repository records for its models.
var published = catalogue{
	{variantAll, "af4ec038685797c586142d177965fe451cac96f424f631aeb66f8d116c161d07"},
	{variantPE, "4252027863492ac138785c8c18576f43dad77d00faddc14e8c0072e8db419f99"},
	{variantWin32, "b1e9fc174e4fcc6c0aba3ff29eb6d96ee9e240057f76940a8a1d6009ac0a4267"},
	{variantWin64, "8eddddc26eb346d74810a0dfcc672342eca5709ece4da259934d6d3c77ca971b"},
	{variantDotNet, "cbd91b4a823d5dac3f56f38640a5599836501ccbd4fcce273d28c9aed0afc24c"},
}

// genuine is the text of a model that has its pinned hash.
type genuine struct {
	pin
	text []byte
}

// Installed says whether there is something at path for Open to read, sound or not.
// It is false only if Open would fail with ErrNoModel.
func Installed(path string) bool {
	_, err := published.candidates(path)
	return !errors.Is(err, ErrNoModel)
}

// candidates returns path if it is a file. Of a folder it returns one file for each
// model in the catalogue's order: named as its makers name it, with or without ".zst".
func (c catalogue) candidates(path string) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("%w: %s does not exist", ErrNoModel, path)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, p := range c {
		if i := slices.IndexFunc(entries, func(entry os.DirEntry) bool {
			return strings.TrimSuffix(strings.ToLower(entry.Name()), ".zst") == strings.ToLower(p.fileName())
		}); i >= 0 {
			files = append(files, filepath.Join(path, entries[i].Name()))
		}
	}
	if files == nil {
		return nil, fmt.Errorf("%w: %s holds no %s, nor the PE, Win32, Win64 or Dot_Net model", ErrNoModel, path, c[0].fileName())
	}
	return files, nil
}

func (c catalogue) readFile(path string) (genuine, error) {
	file, err := os.Open(path)
	if err != nil {
		return genuine{}, err
	}
	defer file.Close()
	model, err := c.read(file)
	if err != nil {
		return model, fmt.Errorf("%s: %w", path, err)
	}
	return model, nil
}

// read identifies a model by its hash. It may be compressed with zstd.
func (c catalogue) read(r io.Reader) (genuine, error) {
	buffered := bufio.NewReader(io.LimitReader(r, maxModelSize))
	r = buffered
	if magic, _ := buffered.Peek(4); string(magic) == "\x28\xb5\x2f\xfd" {
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(16*maxModelSize))
		if err != nil {
			return genuine{}, err
		}
		defer decoder.Close()
		r = io.LimitReader(decoder, maxModelSize)
	}
	text, err := io.ReadAll(r)
	if err != nil {
		return genuine{}, err
	}
	sum := sha256.Sum256(text)
	if i := slices.IndexFunc(c, func(p pin) bool { return p.sha256 == hex.EncodeToString(sum[:]) }); i >= 0 {
		return genuine{c[i], text}, nil
	}
	if bytes.HasPrefix(text, []byte("version https://git-lfs")) {
		return genuine{}, errors.New("a Git LFS pointer, not the model itself: run git lfs pull in its folder")
	}
	return genuine{}, errors.New("does not have the SHA-256 of a published EMBER2024 model for PE files")
}
