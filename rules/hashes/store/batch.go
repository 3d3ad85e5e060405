package store

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"weir/rules/hashes/digest"
)

const (
	maxSources = math.MaxUint16
	// maxBatch keeps a record's position within positionBits, so that it sorts in one word with its key.
	maxBatch     = 200_000_000
	positionBits = 64 - keyBits
	// Records are held in chunks because growing one slice would copy, and briefly double, them all.
	chunkRecords = 1 << 14
)

var errTooManySources = fmt.Errorf("more than %d sources", maxSources)

// Batch collects hashes in memory on their way into a database. The zero value is ready for use.
type Batch struct {
	origins []Origin
	labels  labelWriter
	chunks  [digest.Algorithms][][]byte
	counts  [digest.Algorithms]int
}

// AddFunc adds one hash. Labels are cut to 255 bytes.
type AddFunc = func(d digest.Digest, label string) error

// AddSource takes in the hashes that fill hands to add. If fill fails, none of them is kept.
func (b *Batch) AddSource(origin Origin, fill func(add AddFunc) error) error {
	source, before := len(b.origins), b.counts
	if source == maxSources {
		return errTooManySources
	}
	if err := fill(func(d digest.Digest, label string) error { return b.add(source, d, label) }); err != nil {
		b.counts = before
		return err
	}
	b.origins = append(b.origins, origin)
	return nil
}

func (b *Batch) add(source int, d digest.Digest, label string) error {
	position := b.counts[d.Algorithm]
	if position == maxBatch {
		return fmt.Errorf("more than %d hashes at once", maxBatch)
	}
	offset, err := b.labels.add([]byte(label))
	if err != nil {
		return err
	}
	if chunks := &b.chunks[d.Algorithm]; position/chunkRecords == len(*chunks) {
		*chunks = append(*chunks, make([]byte, chunkRecords*recordSize(d.Algorithm)))
	}
	appendRecord(b.record(d.Algorithm, position)[:0], d.Bytes(), source, offset)
	b.counts[d.Algorithm]++
	return nil
}

func (b *Batch) record(algorithm digest.Algorithm, position int) record {
	size := recordSize(algorithm)
	return b.chunks[algorithm][position/chunkRecords][position%chunkRecords*size:][:size]
}

// sorted returns each record's key and position as one word, in key order.
func (b *Batch) sorted(algorithm digest.Algorithm) []uint64 {
	order := make([]uint64, b.counts[algorithm])
	for position := range order {
		order[position] = keyOf(b.record(algorithm, position).sum())<<positionBits | uint64(position)
	}
	slices.Sort(order)
	return order
}

func positionIn(word uint64) int { return int(word % (1 << positionBits)) }

// InMemory turns the batch into a database that has no file.
func (b *Batch) InMemory() (*DB, error) {
	var file bytes.Buffer
	size := len(b.labels.labels)
	for algorithm := range digest.Algorithms {
		size += b.counts[algorithm] * (recordSize(algorithm) + 3) // with its share of the index
	}
	file.Grow(size)
	if _, err := write(&file, &DB{}, Change{Add: b}); err != nil {
		return nil, err
	}
	db := &DB{}
	return db, db.parse(file.Bytes())
}
