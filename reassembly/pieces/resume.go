package pieces

// Resume replaces the output with one that already holds the bytes before an offset, which
// must be past Next.
func (j *Joiner) Resume(out Output, at int64) { j.Out, j.next, j.begun = out, at, true }
