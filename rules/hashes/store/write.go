package store

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"math/bits"
	"slices"
	"time"

	"weir/rules/hashes/digest"
)

// Change is one atomic edit. Any field may be nil.
type Change struct {
	// Drop chooses the sources that lose all their present hashes.
	Drop func(Origin) bool
	// Remove chooses single hashes to take out.
	Remove func(Origin, digest.Digest) bool
	// Add joins the sources of the same origin, if they stay, or becomes new sources.
	Add *Batch
}

const dropped = -1

// writer merges an old database and a batch, both in key order, into a new file.
type writer struct {
	Change
	old *DB
	// The numbers that the sources of old and of Add have in the new file.
	oldSources, addedSources []int

	out       *bufio.Writer // keeps its first error for Flush
	directory directory
	labels    labelWriter
	index     []byte
	// warmth keeps the compiler from leaving out warm's reads.
	warmth byte
}

// listing is a record whose source has its new number and whose label is resolved.
type listing struct {
	sum, label []byte
	source     int
}

// write returns the sources of the new file.
func write(file io.Writer, old *DB, change Change) ([]Source, error) {
	change.Add = cmp.Or(change.Add, &Batch{})
	checksum := crc32.New(castagnoli)
	w := writer{Change: change, old: old, out: bufio.NewWriterSize(io.MultiWriter(file, checksum), 1<<18)}
	if err := w.numberSources(); err != nil {
		return nil, err
	}
	if _, err := w.out.Write(le.AppendUint32([]byte(Magic), version)); err != nil {
		return nil, err
	}
	for algorithm := range digest.Algorithms {
		if err := w.writeTable(algorithm); err != nil {
			return nil, err
		}
	}
	if _, err := w.out.Write(w.labels.labels); err != nil {
		return nil, err
	}
	if err := w.out.Flush(); err != nil {
		return nil, err
	}
	w.directory.LabelBytes = uint32(len(w.labels.labels))
	w.directory.BodyChecksum = checksum.Sum32()
	w.directory.IndexChecksum = crc32.Checksum(w.index, castagnoli)
	encoded, err := json.Marshal(w.directory)
	if err != nil {
		return nil, err
	}
	end := le.AppendUint32(append(w.index, encoded...), uint32(len(encoded)))
	_, err = file.Write(le.AppendUint32(end, crc32.Checksum(encoded, castagnoli)))
	return w.directory.Sources, err
}

func (w *writer) numberSources() error {
	numbers := map[Origin]int{}
	number := func(origin Origin, updated time.Time) int {
		if _, ok := numbers[origin]; !ok {
			numbers[origin] = len(numbers)
			w.directory.Sources = append(w.directory.Sources, Source{Origin: origin})
		}
		w.directory.Sources[numbers[origin]].Updated = updated
		return numbers[origin]
	}
	for _, source := range w.old.Sources() {
		if w.Drop != nil && w.Drop(source.Origin) {
			w.oldSources = append(w.oldSources, dropped)
		} else {
			w.oldSources = append(w.oldSources, number(source.Origin, source.Updated))
		}
	}
	now := time.Now().UTC().Truncate(time.Second)
	for _, origin := range w.Add.origins {
		w.addedSources = append(w.addedSources, number(origin, now))
	}
	if len(numbers) > maxSources {
		return errTooManySources
	}
	return nil
}

// writeTable writes one algorithm's records and adds its part of the index.
func (w *writer) writeTable(algorithm digest.Algorithm) error {
	most := int(w.old.tables[algorithm].Records) + w.Add.counts[algorithm]
	if most > math.MaxUint32 {
		return errors.New("more than four billion hashes")
	}
	shape := &w.directory.Tables[algorithm]
	shape.BucketBits = uint8(min(bits.Len(uint(most/16)), maxBucketBits)) // 8 to 16 tags a bucket
	sizes, tags := make([]uint32, 1<<shape.BucketBits), make([]byte, 0, 2*most)
	var encoded []byte
	err := w.merge(algorithm, func(key uint64, l listing) error {
		label, err := w.labels.add(l.label)
		if err != nil {
			return err
		}
		bucket, tag := shape.locate(key)
		sizes[bucket]++
		tags = le.AppendUint16(tags, tag)
		w.directory.Sources[l.source].Counts[algorithm]++
		encoded = appendRecord(encoded[:0], l.sum, l.source, label)
		_, err = w.out.Write(encoded)
		return err
	})
	for _, size := range sizes {
		w.index = le.AppendUint32(w.index, shape.Records)
		shape.Records += size
	}
	w.index = append(le.AppendUint32(w.index, shape.Records), tags...)
	return err
}

// merge visits, in key order and once for each source, the hashes that the new file holds.
func (w *writer) merge(algorithm digest.Algorithm, visit func(key uint64, l listing) error) error {
	const exhausted = math.MaxUint64
	added := w.Add.sorted(algorithm)
	addedKey := func() uint64 {
		if len(added) == 0 {
			return exhausted
		}
		return added[0] >> positionBits
	}
	oldKeyAt := func(position int) uint64 {
		if position == int(w.old.tables[algorithm].Records) {
			return exhausted
		}
		return keyOf(w.old.record(algorithm, position).sum())
	}
	var group []listing
	for position, oldKey := 0, oldKeyAt(0); oldKey != exhausted || len(added) > 0; {
		key := min(oldKey, addedKey())
		for group = group[:0]; oldKey == key; oldKey = oldKeyAt(position) {
			if r := w.old.record(algorithm, position); w.stays(algorithm, r) {
				group = append(group, listing{r.sum(), w.old.labels.at(r.label()), w.oldSources[r.source()]})
			}
			position++
		}
		for ; addedKey() == key; added = added[1:] {
			if len(added)%warmed == 0 {
				w.warm(algorithm, added[:warmed])
			}
			r := w.Add.record(algorithm, positionIn(added[0]))
			group = join(group, listing{r.sum(), w.Add.labels.at(r.label()), w.addedSources[r.source()]})
		}
		for _, l := range group {
			if err := visit(key, l); err != nil {
				return err
			}
		}
	}
	return nil
}

const warmed = 64

// warm reads records that are about to be wanted. They lie anywhere, and so the waits for memory overlap.
func (w *writer) warm(algorithm digest.Algorithm, next []uint64) {
	for _, word := range next {
		r := w.Add.record(algorithm, positionIn(word))
		w.warmth += r[0] + r[len(r)-1]
	}
}

func (w *writer) stays(algorithm digest.Algorithm, r record) bool {
	return r.source() < len(w.oldSources) && w.oldSources[r.source()] != dropped &&
		(w.Remove == nil || !w.Remove(w.old.Sources()[r.source()].Origin, digest.New(algorithm, r.sum())))
}

// join adds l to group. If its source lists the hash already, only the label is renewed.
func join(group []listing, l listing) []listing {
	i := slices.IndexFunc(group, func(other listing) bool { return other.source == l.source && bytes.Equal(other.sum, l.sum) })
	if i < 0 {
		return append(group, l)
	}
	if len(l.label) > 0 {
		group[i].label = l.label
	}
	return group
}
