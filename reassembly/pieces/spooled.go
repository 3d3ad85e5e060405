package pieces

import (
	"slices"
	"sort"

	"weir/reassembly/spool"
)

// Copy is Add for the content of a buffer.
func (j *Joiner) Copy(at int64, b *spool.Buffer) error { return b.CopyTo(&placer{j, at}, 0) }

// Adopt is Copy for a buffer that it may empty instead.
func (j *Joiner) Adopt(at int64, b *spool.Buffer) error {
	end := at + b.Size()
	i := sort.Search(len(j.runs), func(i int) bool { return j.runs[i].end > at })
	// Short pieces are copied, so that those which touch make one run.
	const short = 4096
	if b.Size() < short || at < j.next || i < len(j.runs) && j.runs[i].start < end || at == j.next && !j.Hold {
		return j.Copy(at, b)
	}
	j.runs = slices.Insert(j.runs, i, &run{at, end, *b})
	j.waiting, j.held, *b = j.waiting+b.Size(), j.held+runOverhead+b.Held(), spool.Buffer{}
	return nil
}

// placer gives a Joiner consecutive bytes.
type placer struct {
	joiner *Joiner
	at     int64
}

func (p *placer) Write(data []byte) (int, error) {
	p.joiner.Add(p.at, data)
	p.at += int64(len(data))
	return len(data), nil
}

// Shrink moves what waits to the disk, as far as that saves memory.
func (j *Joiner) Shrink() {
	for _, r := range j.runs {
		j.held -= r.bytes.Held()
		r.bytes.Shrink(j.Disk)
		j.held += r.bytes.Held()
	}
}
