package hashes

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"weir/rules/hashes/digest"
	"weir/rules/hashes/list"
	"weir/rules/hashes/store"
)

const maxSourceName = 255

// Database is the path of a hash database. Each method that changes it does so atomically, and waits
// for other writers. A Set that is already open does not see the change.
type Database string

// Outcome says what became of one list or feed.
type Outcome struct {
	// Name is the list's path or the feed's name.
	Name string
	// Source is where its hashes are, as it stands afterwards.
	Source store.Source
	Report list.Report
	// Err is why a feed kept its earlier hashes.
	Err error
}

// Import describes lists to add to a database.
type Import struct {
	// Paths are the list files; "-" reads Stdin.
	Paths []string
	Stdin io.Reader
	Allow bool
	// Source names the source of all the lists. By default each has its file's name.
	Source string
	// Replace drops what those sources held before. By default they only grow.
	Replace bool
}

// Import adds all the lists or, if one of them cannot be read, none.
func (db Database) Import(request Import) ([]Outcome, error) {
	var batch store.Batch
	var outcomes []Outcome
	origins := map[store.Origin]bool{}
	for _, path := range request.Paths {
		origin := store.Origin{Name: cmp.Or(list.Brief(request.Source, maxSourceName), sourceName(path)), Allow: request.Allow}
		report, err := importFile(&batch, origin, path, request.Stdin)
		if err != nil {
			return nil, err
		}
		origins[origin] = true
		outcomes = append(outcomes, Outcome{Name: path, Source: store.Source{Origin: origin}, Report: report})
	}
	sources, err := store.Edit(string(db), store.Change{
		Add:  &batch,
		Drop: func(origin store.Origin) bool { return request.Replace && origins[origin] },
	})
	return withSources(outcomes, sources), err
}

func importFile(batch *store.Batch, origin store.Origin, path string, input io.Reader) (list.Report, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return list.Report{}, err
		}
		defer file.Close()
		input = file
	}
	content := bufio.NewReader(input)
	if isDatabase(content) {
		return list.Report{}, fmt.Errorf("%s: this is a weir hash database, not a list: use it with --database or --hashes", path)
	}
	report, err := addList(batch, origin, content)
	if err != nil {
		return report, fmt.Errorf("%s: %w", path, err)
	}
	return report, nil
}

// Update replaces each feed's hashes with those it serves now. A feed that fails keeps its earlier
// hashes, has the reason in its Outcome and does not hold up the others.
func (db Database) Update(ctx context.Context, feeds []Feed) ([]Outcome, error) {
	for i, f := range feeds {
		if err := f.Validate(); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(feeds[:i], func(other Feed) bool { return other.Name == f.Name }) {
			return nil, fmt.Errorf("two feeds are named %q", f.Name)
		}
	}
	var batch store.Batch
	var outcomes []Outcome
	fetched := map[string]bool{}
	for _, f := range feeds {
		outcome := Outcome{Name: f.Name, Source: store.Source{Origin: store.Origin{Name: f.Name, Allow: f.Allow, Feed: true}}}
		outcome.Err = batch.AddSource(outcome.Source.Origin, func(add store.AddFunc) (err error) {
			outcome.Report, err = f.Fetch(ctx, add)
			return err
		})
		if outcome.Err == nil {
			fetched[f.Name] = true
		}
		outcomes = append(outcomes, outcome)
	}
	if len(fetched) == 0 {
		sources, err := db.Sources()
		return withSources(outcomes, sources), err
	}
	sources, err := store.Edit(string(db), store.Change{
		Add:  &batch,
		Drop: func(origin store.Origin) bool { return origin.Feed && fetched[origin.Name] },
	})
	return withSources(outcomes, sources), err
}

// Remove takes hashes out of the sources of the given name, or out of all if it is empty. It returns
// the sources that each hash was in.
func (db Database) Remove(digests []digest.Digest, source string) (map[digest.Digest][]store.Origin, error) {
	if _, err := db.named(source); err != nil {
		return nil, err
	}
	wanted, removed := map[digest.Digest]bool{}, map[digest.Digest][]store.Origin{}
	for _, d := range digests {
		wanted[d] = true
	}
	_, err := store.Edit(string(db), store.Change{Remove: func(origin store.Origin, d digest.Digest) bool {
		if !wanted[d] || source != "" && source != origin.Name {
			return false
		}
		removed[d] = append(removed[d], origin)
		return true
	}})
	return removed, err
}

// RemoveSource drops the sources of the given name and returns them. An unknown name is an error.
func (db Database) RemoveSource(name string) ([]store.Source, error) {
	if name == "" {
		return nil, errors.New("no source is named")
	}
	sources, err := db.named(name)
	if err != nil {
		return nil, err
	}
	_, err = store.Edit(string(db), store.Change{Drop: func(origin store.Origin) bool { return origin.Name == name }})
	return sources, err
}

// named returns the sources of the given name, or all if it is empty. Finding none is an error.
func (db Database) named(name string) ([]store.Source, error) {
	sources, err := db.Sources()
	if err != nil {
		return nil, err
	}
	if len(sources) == 0 {
		return nil, fmt.Errorf("%s holds no hashes", db)
	}
	if sources = slices.DeleteFunc(sources, func(s store.Source) bool { return name != "" && s.Name != name }); len(sources) == 0 {
		return nil, fmt.Errorf("%s has no source %q: see weir hashes list", db, name)
	}
	return sources, nil
}

// Sources checks the whole database for damage and lists its sources, oldest first.
func (db Database) Sources() ([]store.Source, error) {
	open, err := store.Open(string(db))
	if err != nil {
		return nil, err
	}
	defer open.Close()
	return open.Sources(), open.Verify()
}

func withSources(outcomes []Outcome, sources []store.Source) []Outcome {
	byOrigin := map[store.Origin]store.Source{}
	for _, source := range sources {
		byOrigin[source.Origin] = source
	}
	for i, outcome := range outcomes {
		outcomes[i].Source = cmp.Or(byOrigin[outcome.Source.Origin], outcome.Source)
	}
	return outcomes
}

func addList(batch *store.Batch, origin store.Origin, content io.Reader) (report list.Report, err error) {
	err = batch.AddSource(origin, func(add store.AddFunc) error {
		report, err = list.Read(content, list.Options{Allow: origin.Allow}, add)
		return err
	})
	return report, err
}

func isDatabase(content *bufio.Reader) bool {
	head, _ := content.Peek(len(store.Magic)) // a failure recurs when the list is read
	return string(head) == store.Magic
}

func sourceName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return list.Brief(filepath.Base(path), maxSourceName)
}
