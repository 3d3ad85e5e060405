package spool

import "io"

// onDisk returns how many of the first bytes are in the file. The rest are in memory.
func (b *Buffer) onDisk() int64 { return b.size - int64(len(b.memory)) }

// Overwrite replaces content that is already there, from offset at.
func (b *Buffer) Overwrite(at int64, data []byte) {
	if b.err != nil {
		return
	}
	if n := min(b.onDisk()-at, int64(len(data))); n > 0 {
		if _, err := b.file.WriteAt(data[:n], at); err != nil {
			b.Reset()
			b.err = err
			return
		}
		at, data = at+n, data[n:]
	}
	if len(data) > 0 {
		copy(b.memory[at-b.onDisk():], data)
	}
}

// CopyTo writes the content from offset at to w. It needs no Finish.
func (b *Buffer) CopyTo(w io.Writer, at int64) error {
	if b.err != nil {
		return b.err
	}
	if n := b.onDisk() - at; n > 0 {
		if _, err := io.CopyN(w, io.NewSectionReader(b.file, at, n), n); err != nil {
			return err
		}
		at += n
	}
	_, err := w.Write(b.memory[at-b.onDisk():])
	return err
}
