// Package pieces puts a file together from pieces that come at offsets, in any order.
package pieces

import (
	"io"
	"slices"
	"sort"
	"unsafe"

	"weir/reassembly/oddity"
	"weir/reassembly/spool"
)

// MaxRuns is how many separate stretches may wait for the bytes before them.
const MaxRuns = 4096

// Output receives the file in order. A *carve.Writer is one.
type Output interface {
	io.Writer
	// Gap says that bytes are missing here.
	Gap()
}

// Joiner joins one file. Bytes that are next in order pass through without a copy, and the rest
// are spooled. Where pieces overlap the later wins, unless the earlier has been passed on.
// Set Out and Disk, and end with Finish or Discard.
type Joiner struct {
	Out  Output
	Disk spool.Disk
	// Patience is how many bytes may wait behind a hole before it is given up. Zero is no limit.
	Patience int64
	// Hold keeps everything back while it is set, so that any byte can still be replaced.
	Hold bool

	next int64
	// runs are in order, and do not overlap.
	runs            []*run
	waiting         int64
	held            int
	begun, headless bool
	err             error
}

// run is a stretch of the file that waits.
type run struct {
	start, end int64
	bytes      spool.Buffer
}

const runOverhead = int(unsafe.Sizeof(run{})) + 16

// Add takes bytes that belong at an offset, which with their length must not overflow. It returns
// how many of the first came too late, because the output is already past them.
func (j *Joiner) Add(at int64, data []byte) (late int) {
	late = int(min(max(j.next-at, 0), int64(len(data))))
	switch at, data = at+int64(late), data[late:]; {
	case len(data) == 0:
	case at == j.next && !j.Hold:
		_, _ = j.Out.Write(data)
		j.next, j.begun = j.next+int64(len(data)), true
	default:
		j.keep(at, data)
	}
	return late
}

func (j *Joiner) keep(at int64, data []byte) {
	i := sort.Search(len(j.runs), func(i int) bool { return j.runs[i].end >= at })
	if i == len(j.runs) || j.runs[i].start > at {
		j.runs, j.held = slices.Insert(j.runs, i, &run{start: at, end: at}), j.held+runOverhead
	}
	for ; len(data) > 0; i++ {
		r, n := j.runs[i], int64(len(data))
		if i+1 < len(j.runs) {
			n = min(n, j.runs[i+1].start-at)
		}
		inside := min(n, r.end-at)
		j.held -= r.bytes.Held()
		r.bytes.Overwrite(at-r.start, data[:inside])
		r.bytes.Append(data[inside:n], j.Disk)
		r.end, j.waiting, j.held = r.end+n-inside, j.waiting+n-inside, j.held+r.bytes.Held()
		at, data = at+n, data[n:]
	}
}

// Advance passes on what waited and is now in order, and applies the limits. Call it after each
// piece: if it is not called within one, the result does not depend on how a piece is cut up.
func (j *Joiner) Advance() {
	passed := 0
	for _, r := range j.runs {
		overLimit := len(j.runs)-passed > MaxRuns || j.Patience > 0 && j.waiting > j.Patience
		if !overLimit && (j.Hold || r.start > j.next) {
			break
		}
		j.pass(r)
		passed++
	}
	j.runs = slices.Delete(j.runs, 0, passed)
}

func (j *Joiner) pass(r *run) {
	if r.start > j.next {
		if j.next = r.start; j.begun {
			j.Out.Gap()
		} else {
			j.headless = true
		}
	}
	if r.end > j.next {
		if err := r.bytes.CopyTo(j.Out, j.next-r.start); err != nil {
			j.err = err
			j.Out.Gap()
		}
		j.next, j.begun = r.end, true
	}
	j.waiting, j.held = j.waiting-(r.end-r.start), j.held-runOverhead-r.bytes.Held()
	r.bytes.Reset()
}

// Next returns the offset that the output has reached.
func (j *Joiner) Next() int64 { return j.next }

// Resume says that the output has been given the bytes before an offset, which must be past Next.
func (j *Joiner) Resume(at int64) { j.next, j.begun = at, true }

// Waiting returns how many bytes wait, in memory or on disk.
func (j *Joiner) Waiting() int64 { return j.waiting }

// Covers reports whether all of the first size bytes have come.
func (j *Joiner) Covers(size int64) bool {
	reached := j.next
	for i := 0; j.next+j.waiting >= size && i < len(j.runs) && j.runs[i].start <= reached; i++ {
		reached = max(reached, j.runs[i].end)
	}
	return reached >= size
}

// Finish passes on all that waits, with a Gap for each hole between pieces. It returns why the
// file is not whole if its start or its end is missing. A negative size is unknown. An error means
// that the spool lost bytes, which are a Gap too.
func (j *Joiner) Finish(size int64) (incomplete oddity.Name, err error) {
	for _, r := range j.runs {
		j.pass(r)
	}
	switch j.runs = nil; {
	case j.headless:
		incomplete = oddity.FileRange
	case j.next < size:
		incomplete = oddity.FileCutShort
	}
	return incomplete, j.err
}

// Discard drops all that waits.
func (j *Joiner) Discard() {
	for _, r := range j.runs {
		r.bytes.Reset()
	}
	j.runs, j.waiting, j.held = nil, 0, 0
}

// Held returns the bytes of memory in use, without those of Out.
func (j *Joiner) Held() int { return j.held }
