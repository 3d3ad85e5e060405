package policy

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"weir/detectors/bundle"
	"weir/detectors/ember"
	"weir/sensor/config"
	"weir/sensor/pipeline"
)

// Draft is an item that is packed, and not yet published.
type Draft struct {
	Item
	scratch string
	archive *os.File
}

// NewDraft packs the file or folder at path. An empty name is taken from the path.
func NewDraft(kind Kind, name, path string, workersOnly bool) (_ *Draft, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	d := &Draft{Item: Item{Format: Format, Kind: kind, Name: strings.ToLower(name), Published: time.Now().UTC().Truncate(time.Second), WorkersOnly: workersOnly}}
	content, err := d.choose(path)
	if err != nil {
		return nil, err
	}
	if d.scratch, err = os.MkdirTemp("", "weir-publish-"); err != nil {
		return nil, err
	}
	if err = d.pack(content); err == nil {
		err = d.check()
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// choose returns what is to be packed, and settles the name.
func (d *Draft) choose(path string) (members, error) {
	content, err := membersOf(path)
	if err != nil {
		return nil, err
	}
	if d.Kind == Model {
		if d.Name != "" {
			return nil, errors.New("a model takes its name from its detector")
		}
		return d.chooseModel(path, content)
	}
	base := filepath.Base(path)
	if d.Name == "" {
		stem, _, _ := strings.Cut(strings.TrimLeft(strings.ToLower(base), "."), ".")
		d.Name = strings.Trim(regexp.MustCompile(`[^a-z0-9_-]+`).ReplaceAllString(stem, "-"), "-_")
	}
	switch isFile := content[base] == path; {
	case len(content) == 0:
		return nil, fmt.Errorf("%s holds no files", path)
	case !isFile && d.Kind != Rules:
		return nil, fmt.Errorf("%s is a folder; name one file of %s", path, d.Kind)
	case isFile && d.Kind == Rules:
		return members{d.Name + ".rules": path}, nil // only such names are read from a folder
	}
	return content, nil
}

// chooseModel takes only a bundle's own files, and not the training data that may lie beside them.
func (d *Draft) chooseModel(path string, content members) (members, error) {
	if ember.Installed(path) && content["manifest.json"] == "" {
		d.Name = ember.Name
		maps.DeleteFunc(content, func(name, _ string) bool { return !strings.Contains(name, ".model") })
		_, err := ember.Open(path)
		return content, err
	}
	b, err := bundle.Inspect(os.DirFS(path))
	if err == nil {
		err = b.Verify()
	}
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", path, err)
	}
	d.Name = b.Detector
	maps.DeleteFunc(content, func(name, _ string) bool { return name != "manifest.json" && b.Files[name] == "" })
	return content, nil
}

func (d *Draft) pack(content members) (err error) {
	if d.archive, err = os.Create(filepath.Join(d.scratch, ".archive")); err != nil {
		return err
	}
	sum := sha256.New()
	archive := tar.NewWriter(io.MultiWriter(d.archive, sum))
	for _, name := range slices.Sorted(maps.Keys(content)) {
		if err := addMember(archive, name, content[name]); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	d.SHA256 = hex.EncodeToString(sum.Sum(nil))
	if d.Size, err = d.archive.Seek(0, io.SeekCurrent); d.Size > maxArchive {
		return errors.New("an item may have 4 GiB at most")
	}
	return err
}

func (d *Draft) reader() io.Reader { return io.NewSectionReader(d.archive, 0, d.Size) }

// Try loads the item as a sensor with the settings own would, but with no other lists or rules.
func (d *Draft) Try(ctx context.Context, own *config.Config, warn func(line string)) error {
	folder := filepath.Join(d.scratch, d.Name)
	if d.Kind == Model {
		return nil // it has been verified, and may need a forest or a device that only the fleet has
	}
	c := config.Default()
	c.HomeNet, c.Rules.Variables, c.Rules.Confined = own.HomeNet, own.Rules.Variables, folder
	c.Hashes.Database, c.Suppressions = "", filepath.Join(d.scratch, ".none")
	c.Detectors = config.Detectors{}
	// The user knows the item by its own path.
	plain := func(line string) string { return strings.ReplaceAll(line, folder+"/", "") }
	err := os.Mkdir(folder, 0o700)
	if err == nil {
		err = d.unpack(d.reader(), folder)
	}
	if err == nil {
		err = d.layOver(c, folder, warn)
	}
	var judges *pipeline.Judges
	if err == nil {
		judges, err = pipeline.OpenJudges(ctx, c, func(line string) { warn(plain(line)) })
	}
	if err != nil {
		return errors.New(plain(err.Error()))
	}
	defer judges.Close()
	if d.Kind == Rules && judges.Rules == nil {
		return errors.New("there is no rule to publish; in a folder, only the files named *.rules are read")
	}
	return nil
}

// Close removes the draft's files.
func (d *Draft) Close() {
	d.archive.Close()
	_ = os.RemoveAll(d.scratch)
}
