package pieces

// Resume replaces the output with one that already holds the bytes before an offset, which
// must be past Next.
func (j *Joiner) Resume(out Output, at int64) { j.Out, j.next, j.begun = out, at, true }

// Waiting returns how many bytes wait, in memory or on disk.
func (j *Joiner) Waiting() int64 { return j.waiting }

// Shrink moves what waits to the disk, as far as that saves memory.
func (j *Joiner) Shrink() {
	for _, r := range j.runs {
		j.held -= r.bytes.Held()
		r.bytes.Shrink(j.Disk)
		j.held += r.bytes.Held()
	}
}
