// Package store keeps hashes in one immutable, memory-mapped file.
//
// Version 1 of the file is, with little-endian integers:
//
//	header     "WEIRHASH", version (4 bytes)
//	records    for each algorithm, in key order: digest, source (2), label offset (4)
//	labels     length (1), text; offset 0 is the empty label
//	index      for each algorithm: the first record of each bucket and the record count (4 each),
//	           then a tag (2) for each record
//	directory  JSON: the sources, and the size and checksum of each part above
//	trailer    the directory's length (4) and checksum (4)
//
// A record's key is a hash of its digest, so that even made-up digests spread evenly. The key's first
// bits choose a bucket and the next 16 are the tag. A miss therefore reads two places in the index
// and hardly ever a record: the records, which are most of the file, need not be in memory.
package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"

	"github.com/zeebo/xxh3"

	"weir/rules/hashes/digest"
)

// Magic is how every database file begins.
const Magic = "WEIRHASH"

const (
	version     = 1
	headerSize  = len(Magic) + 4
	trailerSize = 8

	keyBits       = 36
	tagBits       = 16
	maxBucketBits = keyBits - tagBits
)

// ErrDamaged is wrapped by the error for a database whose content does not hold together.
var ErrDamaged = errors.New("the hash database is damaged")

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Origin identifies a source. A file and a feed, or a block and an allow list, may share a name.
type Origin struct {
	Name  string `json:"name"`
	Allow bool   `json:"allow"`
	Feed  bool   `json:"feed"`
}

// Kind is "block list", "allow list", "block feed" or "allow feed".
func (o Origin) Kind() string {
	purpose, supply := "block", "list"
	if o.Allow {
		purpose = "allow"
	}
	if o.Feed {
		supply = "feed"
	}
	return purpose + " " + supply
}

func (o Origin) String() string { return o.Kind() + " " + o.Name }

// Source is a list whose hashes are in the database.
type Source struct {
	Origin
	Updated time.Time              `json:"updated"`
	Counts  [digest.Algorithms]int `json:"counts"`
}

// Total is the number of the source's hashes.
func (s Source) Total() int {
	return s.Counts[digest.SHA256] + s.Counts[digest.SHA1] + s.Counts[digest.MD5]
}

type directory struct {
	Sources       []Source                      `json:"sources"`
	Tables        [digest.Algorithms]tableShape `json:"tables"`
	LabelBytes    uint32                        `json:"label_bytes"`
	BodyChecksum  uint32                        `json:"body_checksum"` // header, records and labels
	IndexChecksum uint32                        `json:"index_checksum"`
}

type tableShape struct {
	Records    uint32 `json:"records"`
	BucketBits uint8  `json:"bucket_bits"`
}

func keyOf(sum []byte) uint64 { return xxh3.Hash(sum) >> (64 - keyBits) }

func (t tableShape) locate(key uint64) (bucket int, tag uint16) {
	return int(key >> (keyBits - t.BucketBits)), uint16(key >> (maxBucketBits - t.BucketBits))
}

// record is a digest followed by its source and label.
type record []byte

const recordTail = 6

func recordSize(algorithm digest.Algorithm) int { return algorithm.Size() + recordTail }

func appendRecord(to, sum []byte, source int, label uint32) []byte {
	return le.AppendUint32(le.AppendUint16(append(to, sum...), uint16(source)), label)
}

func (r record) sum() []byte   { return r[:len(r)-recordTail] }
func (r record) source() int   { return int(le.Uint16(r[len(r)-recordTail:])) }
func (r record) label() uint32 { return le.Uint32(r[len(r)-4:]) }
