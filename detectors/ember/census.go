package ember

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"sync"
)

const (
	// Local entropy is taken over windows of two blocks, a block apart.
	blockSize  = 1024
	windowSize = 2 * blockSize
	// flushSize keeps every count in a tally, and every sum of them, within 16 bits.
	flushSize = 63 * blockSize
)

var (
	le        = binary.LittleEndian
	zeroBlock [blockSize]byte
)

type histogram [256]int

// census is what one pass over a file learns of its bytes. Counting up to each mark gives
// the entropy of any range between marks, however many sections overlap.
type census struct {
	total  histogram
	marks  []int
	before []histogram
}

// takeCensus counts bytes up to each of the sorted marks, and writes the joint
// distribution of local entropy and high nibble to joint.
func takeCensus(data []byte, marks []int, joint []float64) *census {
	c := &census{marks: marks, before: make([]histogram, len(marks))}
	var (
		recent           tally
		levels           [16]nibbles
		counted, earlier nibbles
	)
	terms, mark := windowTerms(), 0
	for at := 0; at <= len(data); at += blockSize {
		if at%flushSize == 0 {
			recent.addTo(&c.total)
			recent, counted = tally{}, nibbles{}
		}
		for ; mark < len(marks) && marks[mark] < at+blockSize; mark++ {
			partial := recent
			partial.count(data[at:marks[mark]])
			c.before[mark] = c.total
			partial.addTo(&c.before[mark])
		}
		block := data[at:min(at+blockSize, len(data))]
		recent.count(block)
		window, now := earlier, recent.nibbles()
		for i := range now {
			earlier[i] = now[i] - counted[i]
			window[i] += earlier[i]
		}
		counted = now
		whole, onlyOne := at > 0 && len(block) == blockSize, len(data) < windowSize && len(block) < blockSize
		if whole || onlyOne {
			level := &levels[window.level(terms)]
			for i, count := range &window {
				level[i] += count
			}
		}
	}
	recent.addTo(&c.total)
	inWindows := max(len(data)/blockSize-1, 0) * windowSize
	if inWindows == 0 {
		inWindows = len(data)
	}
	for i := range joint {
		joint[i] = ratio(levels[i/16][i%16], inWindows)
	}
	return c
}

// entropyOf returns the entropy of size bytes at offset. Unless size is 0, both ends must be marks.
func (c *census) entropyOf(offset, size int) float64 {
	if size == 0 {
		return 0
	}
	start, _ := slices.BinarySearch(c.marks, offset)
	end, _ := slices.BinarySearch(c.marks, offset+size)
	counts := c.before[end]
	for value := range counts {
		counts[value] -= c.before[start][value]
	}
	return entropy(counts[:])
}

// entropy is in bits.
func entropy(counts []int) (bits float64) {
	total := 0
	for _, count := range counts {
		total += count
	}
	for _, count := range counts {
		if count > 0 {
			share := ratio(count, total)
			bits -= share * math.Log2(share)
		}
	}
	return bits
}

// tally holds four tables of 16-bit counts. Neighbouring bytes go to different tables,
// so that a run of one value does not wait on one counter. They are kept as bytes so
// that nibbles can add four counts at a time.
type tally [4][2 * 256]byte

func (t *tally) add(table int, value byte, count uint16) {
	counter := t[table][2*int(value):][:2]
	le.PutUint16(counter, le.Uint16(counter)+count)
}

func (t *tally) count(block []byte) {
	if bytes.Equal(block, zeroBlock[:]) {
		t.add(0, 0, blockSize)
		return
	}
	for ; len(block) >= 8; block = block[8:] {
		t.add(0, block[0], 1)
		t.add(1, block[1], 1)
		t.add(2, block[2], 1)
		t.add(3, block[3], 1)
		t.add(0, block[4], 1)
		t.add(1, block[5], 1)
		t.add(2, block[6], 1)
		t.add(3, block[7], 1)
	}
	for _, value := range block {
		t.add(0, value, 1)
	}
}

// four returns the counts of values 4i to 4i+3, in the lanes of a word.
func (t *tally) four(i int) uint64 {
	at := i & 63 * 8
	return le.Uint64(t[0][at:]) + le.Uint64(t[1][at:]) + le.Uint64(t[2][at:]) + le.Uint64(t[3][at:])
}

func (t *tally) addTo(h *histogram) {
	for value := range h {
		h[value] += int(uint16(t.four(value/4) >> (value % 4 * 16)))
	}
}

// nibbles counts bytes by their high four bits.
type nibbles [16]int

func (t *tally) nibbles() (n nibbles) {
	for i := range n {
		lanes := t.four(4*i) + t.four(4*i+1) + t.four(4*i+2) + t.four(4*i+3)
		n[i] = int(lanes * 0x0001_0001_0001_0001 >> 48)
	}
	return n
}

// level returns a window's entropy in sixteenths of the most.
func (n *nibbles) level(terms *[windowSize + 1]float32) int {
	var bits float32
	for _, count := range n {
		bits += terms[count]
	}
	return min(int(4*bits), 15)
}

// windowTerms gives what a nibble that occurs so often in a window adds to its entropy.
var windowTerms = sync.OnceValue(func() *[windowSize + 1]float32 {
	var terms [windowSize + 1]float32
	for count := 1; count <= windowSize; count++ {
		share := float64(count) / windowSize
		terms[count] = float32(-share * math.Log2(share))
	}
	return &terms
})
