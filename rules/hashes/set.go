// Package hashes tells whether a file is on a block or an allow list, and maintains those lists.
package hashes

import (
	"bufio"
	"errors"
	"fmt"
	"os"

	"weir/rules/hashes/digest"
	"weir/rules/hashes/feed"
	"weir/rules/hashes/store"
)

// Feed is a hash list that Database.Update downloads.
type Feed = feed.Feed

// BuiltIn is the source of the one hash that is always listed, the EICAR anti-virus test file's.
const BuiltIn = "built-in"

const eicarSHA256 = "275a021bbfb6489e54d471899f7db9d1663fc695ec2fe2a2c4538aabf651fd0f"

// Sources says where a Set's hashes come from.
type Sources struct {
	// Database is the path of the database. A missing file, or no path, is an empty one.
	Database string
	// Block and Allow are list files in any supported format, read for this Set only. A database file
	// keeps its own allow lists under Block, and is allowed as a whole under Allow.
	Block, Allow []string
}

// Match says why a file is listed.
type Match struct {
	Allowed bool
	// Algorithm is "sha256", "sha1" or "md5", and Hash its value in lower-case hexadecimal.
	Algorithm, Hash string
	// Label is what the list calls the file, if anything, and Source the list's name.
	Label, Source string
}

// Set is a snapshot of block and allow lists. It is safe for concurrent use until Close.
type Set struct {
	layers   []layer
	warnings []string
}

type layer struct {
	*store.DB
	allowAll bool
}

// Open maps the database and reads the lists. A list that is missing or holds no hash is an error.
func Open(sources Sources) (*Set, error) {
	s := &Set{}
	if err := s.load(sources); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Set) load(sources Sources) error {
	if err := s.addDatabase(sources.Database, false); err != nil {
		return err
	}
	var batch store.Batch
	for _, path := range sources.Block {
		if err := s.addFile(&batch, path, false); err != nil {
			return err
		}
	}
	for _, path := range sources.Allow {
		if err := s.addFile(&batch, path, true); err != nil {
			return err
		}
	}
	eicar, _ := digest.Parse(eicarSHA256)
	err := batch.AddSource(store.Origin{Name: BuiltIn}, func(add store.AddFunc) error { return add(eicar, "EICAR test file") })
	if err != nil {
		return err
	}
	db, err := batch.InMemory()
	if err == nil {
		s.layers = append(s.layers, layer{DB: db})
	}
	return err
}

func (s *Set) addDatabase(path string, allowAll bool) error {
	db, err := store.Open(path)
	if err == nil {
		s.layers = append(s.layers, layer{db, allowAll})
	}
	return err
}

func (s *Set) addFile(batch *store.Batch, path string, allow bool) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("hash list: %w", err)
	}
	defer file.Close()
	content := bufio.NewReader(file)
	if isDatabase(content) {
		return s.addDatabase(path, allow)
	}
	report, err := addList(batch, store.Origin{Name: sourceName(path), Allow: allow}, content)
	if err != nil {
		return fmt.Errorf("hash list %s: %w", path, err)
	}
	for _, warning := range report.Warnings() {
		s.warnings = append(s.warnings, fmt.Sprintf("hash list %s: %s", path, warning))
	}
	return nil
}

// Needs reports whether any list holds MD5 or SHA-1 hashes. SHA-256 is always needed.
func (s *Set) Needs() (md5, sha1 bool) {
	for _, layer := range s.layers {
		md5, sha1 = md5 || layer.Has(digest.MD5), sha1 || layer.Has(digest.SHA1)
	}
	return md5, sha1
}

// Count returns the number of entries in the user's block and allow lists.
func (s *Set) Count() (count int) {
	for _, layer := range s.layers {
		for _, source := range layer.Sources() {
			count += source.Total()
		}
	}
	return count - 1 // the built-in one
}

// Lookup finds a whole file of the given size by its digests, of which nil ones are skipped. An allow
// list beats a block list, then the stronger algorithm wins, then an entry with a label. An empty file
// is never blocked. A miss allocates nothing.
func (s *Set) Lookup(sha256, sha1, md5 []byte, size int64) (Match, bool) {
	var best Match
	var room [4]store.Entry
	found := false
	for i, sum := range [digest.Algorithms][]byte{sha256, sha1, md5} {
		algorithm := digest.Algorithm(i)
		for _, layer := range s.layers {
			for _, entry := range layer.Find(room[:0], algorithm, sum) {
				allowed := entry.Allow || layer.allowAll
				saysMore := best.Label == "" && entry.Label != "" && best.Algorithm == algorithm.String()
				if allowed || size != 0 && (!found || saysMore) {
					best, found = Match{allowed, algorithm.String(), digest.New(algorithm, sum).String(), entry.Label, entry.Name}, true
				}
				if allowed {
					return best, true
				}
			}
		}
	}
	return best, found
}

// LookupDigests is Lookup for some or all of the digests of one file whose size is not known.
func (s *Set) LookupDigests(digests []digest.Digest) (Match, bool) {
	var sums [digest.Algorithms][]byte
	size := int64(-1)
	for _, d := range digests {
		if sums[d.Algorithm] = d.Bytes(); d.OfEmptyFile() {
			size = 0
		}
	}
	return s.Lookup(sums[digest.SHA256], sums[digest.SHA1], sums[digest.MD5], size)
}

// Warnings says, a line each, what was skipped in the lists.
func (s *Set) Warnings() []string { return s.warnings }

// Close releases the databases. No Lookup may be in progress; earlier matches stay valid.
func (s *Set) Close() error {
	var err error
	for _, layer := range s.layers {
		err = errors.Join(err, layer.Close())
	}
	return err
}
