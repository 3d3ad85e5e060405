package lanehash

import (
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"hash"
	"slices"
)

const (
	lanes = 16
	// The blocks of a full Batch are still in the processor's cache when they are hashed.
	maxBlocks = 4096
	maxJobs   = 512
)

// job is the blocks of one stream in a Batch.
type job struct {
	state               state
	first, last, blocks uint16
	// The result goes to owner or, if the stream has ended, to sum.
	owner *Hash
	sum   *[sha256.Size]byte
}

// store holds blocks, each with the number of its stream's next. Block 0 leads to itself, and is what idle lanes hash.
type store struct {
	data [maxBlocks * blockSize]byte
	next [maxBlocks]uint16
}

// vector is the lanes: by word their states, and the blocks that they hash next.
type vector struct {
	state [8][lanes]uint32
	at    [lanes]uint16
}

// kernel is a way to hash several streams at once.
type kernel struct {
	// With fewer streams than fewest, the next kernel, or the library, is as fast.
	lanes, fewest int
	// compress hashes the next blocks of each of its lanes.
	compress func(v *vector, s *store, blocks int)
}

// Batch collects the work of Hashes. It is not safe for concurrent use.
type Batch struct {
	store
	vector vector
	used   int
	jobs   []job

	kernels []kernel
	plain   hash.Hash
	saved   []byte
	order   []*job
}

// NewBatch returns nil on a processor where one would be no faster.
func NewBatch() *Batch {
	if usable := kernels(); len(usable) > 0 {
		return newBatch(usable...)
	}
	return nil
}

func newBatch(kernels ...kernel) *Batch {
	return &Batch{used: 1, jobs: make([]job, 0, maxJobs), kernels: kernels, plain: sha256.New()}
}

// add takes whole blocks.
func (b *Batch) add(h *Hash, data []byte) {
	for len(data) > 0 {
		if b.used == maxBlocks || h.job == nil && len(b.jobs) == maxJobs {
			b.Settle()
		}
		first, count := b.used, copy(b.data[b.used*blockSize:], data)/blockSize
		data, b.used = data[count*blockSize:], first+count
		if h.job == nil {
			b.jobs = append(b.jobs, job{state: h.state, first: uint16(first), owner: h})
			h.job = &b.jobs[len(b.jobs)-1]
		} else {
			b.next[h.job.last] = uint16(first)
		}
		h.job.last, h.job.blocks = uint16(b.used-1), h.job.blocks+uint16(count)
		copy(b.next[first:b.used-1], following[first:])
		b.next[b.used-1] = 0
	}
}

// following holds the number after each.
var following = func() (numbers [maxBlocks]uint16) {
	for i := range numbers {
		numbers[i] = uint16(i + 1)
	}
	return numbers
}()

// Settle does all the work that waits. A nil Batch has none.
func (b *Batch) Settle() {
	if b == nil || len(b.jobs) == 0 {
		return
	}
	waiting := b.longFirst()
	for i := range b.kernels {
		waiting = b.run(&b.kernels[i], waiting)
	}
	for _, j := range waiting {
		b.finishAlone(j)
		j.deliver()
	}
	clear(b.jobs)
	b.used, b.jobs = 1, b.jobs[:0]
}

// run keeps a kernel's lanes filled for as long as that pays, and returns the jobs that are not done, the longest first.
func (b *Batch) run(k *kernel, jobs []*job) (left []*job) {
	var all [lanes]*job
	v, running, waiting := &b.vector, all[:k.lanes], jobs
	for busy := 0; busy+len(waiting) >= k.fewest; {
		blocks := uint16(maxBlocks)
		for lane := range running {
			if running[lane] == nil && len(waiting) > 0 {
				running[lane], waiting, busy = waiting[0], waiting[1:], busy+1
				v.load(lane, running[lane])
			}
			if running[lane] != nil {
				blocks = min(blocks, running[lane].blocks)
			}
		}
		k.compress(v, &b.store, int(blocks))
		for lane, j := range running {
			if j == nil {
				continue
			}
			if j.blocks -= blocks; j.blocks == 0 {
				v.unload(lane, j)
				j.deliver()
				running[lane], busy = nil, busy-1
			}
		}
	}
	left = jobs[:0] // each lane's job has left a place there
	for lane, j := range running {
		if j != nil {
			v.unload(lane, j)
			left, v.at[lane] = append(left, j), 0
		}
	}
	left = append(left, waiting...)
	slices.SortFunc(left, func(a, b *job) int { return int(b.blocks) - int(a.blocks) })
	return left
}

// longFirst orders the jobs so that the lanes run dry at about the same time.
func (b *Batch) longFirst() []*job {
	b.order = b.order[:0]
	above := uint16(maxBlocks)
	for _, share := range [...]int{2 * lanes, 4 * lanes, 8 * lanes, maxBlocks + 1} {
		floor := uint16(b.used / share)
		for i := range b.jobs {
			if j := &b.jobs[i]; floor < j.blocks && j.blocks <= above {
				b.order = append(b.order, j)
			}
		}
		above = floor
	}
	return b.order
}

func (v *vector) load(lane int, j *job) {
	for word := range v.state {
		v.state[word][lane] = j.state[word]
	}
	v.at[lane] = j.first
}

func (v *vector) unload(lane int, j *job) {
	for word := range v.state {
		j.state[word] = v.state[word][lane]
	}
	j.first = v.at[lane]
}

func (j *job) deliver() {
	if h := j.owner; h != nil {
		h.state, h.job = j.state, nil
		return
	}
	for word, value := range j.state {
		binary.BigEndian.PutUint32(j.sum[4*word:], value)
	}
}

// finishAlone leaves the rest of a job to the library.
func (b *Batch) finishAlone(j *job) {
	b.resume(b.plain, &j.state, 0)
	for first := int(j.first); first != 0; {
		last := first
		for int(b.next[last]) == last+1 {
			last++
		}
		b.plain.Write(b.data[first*blockSize : (last+1)*blockSize])
		first = int(b.next[last])
	}
	b.saved, _ = b.plain.(encoding.BinaryAppender).AppendBinary(b.saved[:0])
	for word := range j.state {
		j.state[word] = binary.BigEndian.Uint32(b.saved[len(savedMagic)+4*word:])
	}
}

// savedMagic begins a saved hash, whose form the library promises to keep.
const savedMagic = "sha\x03"

// resume puts the library's hash in the state that it has after length bytes.
func (b *Batch) resume(plain hash.Hash, s *state, length uint64) {
	b.saved = append(b.saved[:0], savedMagic...)
	for _, word := range s {
		b.saved = binary.BigEndian.AppendUint32(b.saved, word)
	}
	b.saved = binary.BigEndian.AppendUint64(append(b.saved, make([]byte, blockSize)...), length)
	if err := plain.(encoding.BinaryUnmarshaler).UnmarshalBinary(b.saved); err != nil {
		panic(err)
	}
}
