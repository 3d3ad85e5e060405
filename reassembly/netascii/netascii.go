// Package netascii recovers the text file behind a transfer in the text mode of FTP or TFTP.
//
// Such a transfer has CR LF at the end of each line. Windows stores that, and Unix stores LF
// alone, so either form may be the one on a hash list.
package netascii

import (
	"bytes"

	"weir/reassembly/app"
	"weir/reassembly/carve"
	"weir/reassembly/event"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/spool"
)

var carriageReturn = []byte("\r")

// Unix collects a transfer in its Unix form. A nil Unix ignores everything.
type Unix struct {
	out     app.Sink
	text    spool.Buffer
	shadow  *carve.Writer
	changed bool
	// afterCR is set while a carriage return is held back.
	afterCR bool
}

// New returns a Unix that reports to out. sent is the file as it was sent.
func New(out app.Sink, sent *carve.Writer) *Unix { return &Unix{out: out, shadow: sent.Shadow()} }

// Add takes the next bytes as they were sent.
func (u *Unix) Add(data []byte) {
	if u == nil {
		return
	}
	for len(data) > 0 {
		// What follows a carriage return says whether that is kept: LF drops it, and NUL only escapes it.
		if u.afterCR {
			if data[0] != '\n' {
				u.write(carriageReturn)
			}
			if u.changed = u.changed || data[0] == '\n' || data[0] == 0; data[0] == 0 {
				data = data[1:]
			}
		}
		var line []byte
		line, data, u.afterCR = bytes.Cut(data, carriageReturn)
		u.write(line)
	}
}

func (u *Unix) write(text []byte) {
	if u.text.Append(text, u.out.Disk()); u.shadow != nil {
		_, _ = u.shadow.Write(text)
	}
}

// Close hands the Unix form over as a file, if that form differs, and is whole or listed.
func (u *Unix) Close(from packet.Side, name string, whole bool, carrier event.Event) {
	if u == nil {
		return
	}
	defer u.text.Reset()
	// A listed form is handed over as it was reviewed, without a carriage return that is held back.
	listed := u.shadow.Listed()
	if u.shadow.Discard(); !whole && !listed || !u.changed && (!listed || !u.afterCR) {
		return
	}
	if u.afterCR && !listed {
		u.text.Append(carriageReturn, u.out.Disk())
	}
	w, incomplete := u.out.OpenFile(from), oddity.Name("")
	if u.text.CopyTo(w, 0) != nil {
		incomplete = oddity.SpoolFailed
	}
	u.out.CloseFile(from, w, name, incomplete, carrier)
}

// Held returns the bytes of memory in use.
func (u *Unix) Held() int {
	if u == nil {
		return 0
	}
	return u.text.Held() + u.shadow.Held()
}
