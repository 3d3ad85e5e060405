package smb

import (
	"weir/reassembly/carve"
	"weir/reassembly/event"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/pieces"
)

const (
	// patience is how much may wait for an earlier piece: more than clients have in flight.
	patience = 64 << 20
	// revisable is the size up to which a written file is kept back, so that later writes can still change it.
	revisable = 1 << 20
)

// transfer is the reads or the writes of one handle.
type transfer struct {
	handle *handle
	from   packet.Side
	event  *event.SMB
	// file is nil once it has been handed over.
	file   *carve.Writer
	joiner pieces.Joiner
	// shadow is set, inline, while the joiner keeps back writes that have all come in order.
	shadow *carve.Writer
	// end is the highest offset that a command has covered.
	end int64
	// lost is set by a gap, and guessed if the offsets were not seen.
	lost, guessed, overwritten, closed bool
	// missed is the connection's count when the last piece began.
	missed, held int
}

func (h *handle) newTransfer(from packet.Side) *transfer {
	c := h.conn
	t := &transfer{handle: h, from: from, file: c.out.OpenFile(from), event: c.newEvent(transferCommand(h, from), h.origin), missed: c.missed}
	t.joiner = pieces.Joiner{Out: t.file, Disk: c.out.Disk(), Patience: patience}
	t.event.Answered = from != c.client
	if c.transfers.Add(t, struct{}{}) {
		c.out.Oddity(oddity.SMBTooMany)
	}
	t.account()
	return t
}

func transferCommand(h *handle, from packet.Side) string {
	switch isWrite, isOld := from == h.conn.client, len(h.id) == fileID1; {
	case isOld && isWrite:
		return commands1[writeAndX1]
	case isOld:
		return commands1[readAndX1]
	case isWrite:
		return commands2[write2]
	}
	return commands2[read2]
}

func (t *transfer) account() {
	held := 0
	if t.file != nil {
		held = 2*entryOverhead + len(t.handle.name) + t.file.Held() + t.shadow.Held() + t.joiner.Held()
	}
	t.handle.conn.held, t.held = t.handle.conn.held+held-t.held, held
}

// begin announces a piece.
func (t *transfer) begin(at, size int64) {
	h := t.handle
	if t.missed = h.conn.missed; t.end == 0 && at > 0 {
		whole := h.size
		if t == h.writing && !h.declared {
			whole = -1
		}
		h.conn.out.Resumes(t.from, h.name, whole)
	}
	if t.end = max(t.end, at+size); t.joiner.Hold && t.end > revisable {
		t.joiner.Hold = false
		t.joiner.Advance()
	}
}

func (t *transfer) add(at int64, data []byte) {
	if t.file == nil {
		return
	}
	if t.shadow != nil && t.joiner.Hold && at == t.shadow.Size() {
		_, _ = t.shadow.Write(data)
	} else {
		t.dropShadow()
	}
	late, h := t.joiner.Add(at, data), t.handle
	if t.account(); late > 0 && t == h.writing {
		// The hash cannot take these any more, but the detectors must see them.
		if t.overwritten = true; h.rewriting == nil {
			h.rewriting = h.newTransfer(t.from)
			h.rewriting.joiner.Hold = true
		}
		h.rewriting.add(at, data[:late])
	}
}

func (t *transfer) dropShadow() {
	t.shadow.Discard()
	t.shadow = nil
}

// settle follows each piece, and hands the file over as soon as it is whole, so that it can still be blocked.
func (t *transfer) settle() {
	if t.file == nil {
		return
	}
	h := t.handle
	t.joiner.Advance()
	if t.account(); t == h.writing && h.rewriting != nil {
		h.rewriting.settle()
	}
	switch {
	case t == h.reading && t.joiner.Next() == h.size:
		h.allRead = true
		t.finish(true)
	case t == h.writing && h.declared && t.joiner.Covers(h.size):
		t.finish(true)
	}
}

// finish does nothing for a nil transfer. closed is set if the client is known to be done with the file.
func (t *transfer) finish(closed bool) {
	if t != nil {
		t.closed = closed
		t.handle.conn.transfers.Remove(t)
	}
}

func (t *transfer) handOver() {
	h, out := t.handle, t.handle.conn.out
	incomplete, err := t.joiner.Finish(max(h.size, t.end))
	if err != nil {
		out.Oddity(oddity.SpoolFailed)
	}
	switch exact := t.joiner.Next() == h.size; {
	case t.shadow.Listed():
		incomplete = ""
	case t.lost && incomplete != "" || t.missed != h.conn.missed && !exact:
		t.file.Gap()
	case t.overwritten:
		incomplete = oddity.FileOverwritten
	case t == h.rewriting || t.closed && incomplete != "" || t.guessed && !exact:
		incomplete = oddity.FileRange
	case !t.closed && !exact && incomplete == "":
		incomplete = oddity.FileCutShort
	}
	t.dropShadow()
	e := t.event
	e.Filename, e.Share, e.FileID = h.name, h.share, h.id
	h.conn.emit(e)
	out.CloseFile(t.from, t.file, h.name, incomplete, e)
	t.file = nil
	t.account()
	for _, slot := range [...]**transfer{&h.reading, &h.writing, &h.rewriting} {
		if *slot == t {
			*slot = nil
		}
	}
}
