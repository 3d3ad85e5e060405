package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"weir/rules/hashes/digest"
)

// verifiedOnOpen is the size up to which checking every record does not delay a start.
const verifiedOnOpen = 32 << 20

var errNotDatabase = errors.New("not a weir hash database")

// DB is an open database. The zero value is an empty one. It is safe for concurrent use until Close.
type DB struct {
	path      string
	mapping   []byte
	directory directory
	body      []byte
	labels    labels
	tables    [digest.Algorithms]table
}

type table struct {
	tableShape
	records, buckets, tags []byte
}

// Entry is one source's listing of a hash.
type Entry struct {
	Origin
	Label string
}

// Open maps the database at path; a missing file is an empty database. Open always checks the
// directory and the index, and the records too if they are few. Later edits do not affect the result.
func Open(path string) (*DB, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &DB{}, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, fmt.Errorf("%s: %w", path, errNotDatabase)
	}
	db := &DB{path: path}
	if db.mapping, err = load(file, int(info.Size())); err != nil {
		return nil, fmt.Errorf("map %s: %w", path, err)
	}
	if err = db.parse(db.mapping); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	} else if len(db.body) <= verifiedOnOpen {
		err = db.Verify()
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// load copies a small file, so that nothing that is done to it later matters, and maps a large one.
func load(file *os.File, size int) ([]byte, error) {
	if size > verifiedOnOpen {
		return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	}
	copied, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	if _, err := file.ReadAt(copied, 0); err != nil {
		return nil, errors.Join(err, unix.Munmap(copied))
	}
	return copied, nil
}

// overlookFault, if deferred, ends a panic that comes of reading a mapped file past the place where it has been cut.
func overlookFault() {
	if cause := recover(); cause != nil {
		if _, isFault := cause.(interface{ Addr() uintptr }); !isFault {
			panic(cause)
		}
	}
}

func damaged(how string) error {
	return fmt.Errorf("%w (%s): restore it, or delete it and import the lists again", ErrDamaged, how)
}

func (db *DB) parse(file []byte) error {
	if !bytes.HasPrefix(file, []byte(Magic)) {
		return errNotDatabase
	}
	if len(file) < headerSize+trailerSize {
		return damaged("cut short")
	}
	if found := le.Uint32(file[len(Magic):]); found != version {
		return fmt.Errorf("the hash database has format version %d and this weir reads version %d: upgrade weir", found, version)
	}
	end := len(file) - trailerSize
	start := end - int(le.Uint32(file[end:]))
	if start < headerSize || crc32.Checksum(file[start:end], castagnoli) != le.Uint32(file[end+4:]) ||
		json.Unmarshal(file[start:end], &db.directory) != nil {
		return damaged("cut short, or its directory has changed")
	}
	return db.divide(file[:start])
}

// divide finds the parts that the directory describes.
func (db *DB) divide(content []byte) error {
	offset := headerSize
	take := func(size int) []byte {
		offset += size
		return content[min(offset-size, len(content)):min(offset, len(content))]
	}
	for algorithm := range digest.Algorithms {
		t := &db.tables[algorithm]
		if t.tableShape = db.directory.Tables[algorithm]; t.BucketBits > maxBucketBits {
			return damaged("too many buckets")
		}
		t.records = take(int(t.Records) * recordSize(algorithm))
	}
	db.labels = take(int(db.directory.LabelBytes))
	indexStart := offset
	for algorithm := range digest.Algorithms {
		t := &db.tables[algorithm]
		t.buckets, t.tags = take((1<<t.BucketBits+1)*4), take(int(t.Records)*2)
	}
	if offset != len(content) {
		return damaged("its size is wrong")
	}
	if crc32.Checksum(content[indexStart:], castagnoli) != db.directory.IndexChecksum {
		return damaged("its index has changed")
	}
	db.body = content[:indexStart]
	return nil
}

// Verify reads every record and label, and returns an error wrapping ErrDamaged if any has changed.
func (db *DB) Verify() error {
	if crc32.Checksum(db.body, castagnoli) != db.directory.BodyChecksum {
		return fmt.Errorf("%s: %w", db.path, damaged("its records have changed"))
	}
	return nil
}

// Sources lists the sources, oldest first. The caller must not change the result.
func (db *DB) Sources() []Source { return db.directory.Sources }

// Has reports whether any hash of the algorithm is listed.
func (db *DB) Has(algorithm digest.Algorithm) bool { return db.tables[algorithm].Records > 0 }

// Find appends to found an entry for each source that lists sum. A miss allocates nothing.
func (db *DB) Find(found []Entry, algorithm digest.Algorithm, sum []byte) (all []Entry) {
	t := &db.tables[algorithm]
	if t.Records == 0 || len(sum) != algorithm.Size() {
		return found
	}
	if all = found; len(db.mapping) > verifiedOnOpen {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer overlookFault()
	}
	bucket, tag := t.locate(keyOf(sum))
	end := int(min(le.Uint32(t.buckets[4*bucket+4:]), t.Records))
	for i := int(le.Uint32(t.buckets[4*bucket:])); i < end; i++ {
		if le.Uint16(t.tags[2*i:]) != tag {
			continue
		}
		if r := db.record(algorithm, i); bytes.Equal(r.sum(), sum) && r.source() < len(db.Sources()) {
			all = append(all, Entry{db.Sources()[r.source()].Origin, string(db.labels.at(r.label()))})
		}
	}
	return all
}

func (db *DB) record(algorithm digest.Algorithm, i int) record {
	size := recordSize(algorithm)
	return db.tables[algorithm].records[i*size : (i+1)*size]
}

// Close releases the file and leaves db empty. No other call may be in progress.
func (db *DB) Close() error {
	mapping := db.mapping
	if *db = (DB{}); mapping == nil {
		return nil
	}
	return unix.Munmap(mapping)
}
