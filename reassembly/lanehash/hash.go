// Package lanehash computes the SHA-256 of many streams at once.
//
// One stream cannot be hashed faster than its rounds follow each other, but sixteen fit side by
// side in a vector register, and two in the processor's own SHA unit. So the bytes of all open
// files wait in a Batch until there are enough.
package lanehash

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
)

const blockSize = sha256.BlockSize

type state = [8]uint32

var initial = state{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}

// Hash is the SHA-256 of one stream. The zero value is ready, and belongs to no Batch.
// It must not be copied.
type Hash struct {
	batch *Batch
	// plain is used without a Batch.
	plain hash.Hash

	// job, if not nil, holds the blocks that follow state.
	job    *job
	length uint64
	state  state
	tail   [blockSize]byte
}

// Join makes an empty Hash leave its work to b, which may be nil. From then on it belongs to b's goroutine.
func (h *Hash) Join(b *Batch) { h.batch, h.state = b, initial }

// Write takes the next bytes.
func (h *Hash) Write(data []byte) {
	if h.batch == nil {
		h.alone().Write(data)
		return
	}
	begun := int(h.length % blockSize)
	h.length += uint64(len(data))
	if begun > 0 {
		size := copy(h.tail[begun:], data)
		if data = data[size:]; begun+size < blockSize {
			return
		}
		h.batch.add(h, h.tail[:])
	}
	whole := len(data) &^ (blockSize - 1)
	h.batch.add(h, data[:whole])
	copy(h.tail[:], data[whole:])
}

// Finish empties h. The digest is in sum by the end of the Batch's next Settle, or at once without one.
func (h *Hash) Finish(sum *[sha256.Size]byte) {
	if h.batch == nil {
		h.alone().Sum(sum[:0])
		h.plain.Reset()
		return
	}
	var last [2 * blockSize]byte
	begun, size := copy(last[:], h.tail[:h.length%blockSize]), blockSize
	if last[begun] = 0x80; begun >= blockSize-8 {
		size += blockSize
	}
	binary.BigEndian.PutUint64(last[size-8:], h.length*8)
	h.batch.add(h, last[:size])
	h.job.owner, h.job.sum = nil, sum
	h.job, h.length, h.state = nil, 0, initial
}

// Peek puts the digest of the bytes so far in sum.
func (h *Hash) Peek(sum *[sha256.Size]byte) { h.alone().Sum(sum[:0]) }

// Fork makes an empty Hash that belongs to no Batch continue from the bytes so far.
func (h *Hash) Fork(fork *Hash) {
	fork.plain, _ = h.alone().(hash.Cloner).Clone() // the standard hashes never refuse
}

// alone returns the library's hash of the bytes so far.
func (h *Hash) alone() hash.Hash {
	if h.plain == nil {
		h.plain = sha256.New()
	}
	if h.batch != nil {
		h.batch.Settle()
		h.batch.resume(h.plain, &h.state, h.length&^(blockSize-1))
		h.plain.Write(h.tail[:h.length%blockSize])
	}
	return h.plain
}
