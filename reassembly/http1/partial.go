package http1

import (
	"weir/reassembly/carve"
	"weir/reassembly/coding"
	"weir/reassembly/multipart"
	"weir/reassembly/oddity"
	"weir/reassembly/spool"
)

// Piece is a stretch of a download, with its codings not undone.
type Piece struct {
	// At is where it begins, and Size that of the whole download.
	At, Size int64
	// Ranged is set if the client asked for a part.
	Ranged  bool
	ETag    []byte
	Codings coding.Stack
	// The bytes are in Bytes, which the receiver may empty if Ranged is set, or else with all before them in Prefix.
	Bytes  *spool.Buffer
	Prefix *carve.Writer
}

// partial collects the ranges in a 206 response.
type partial struct {
	reader *reader
	// parts is set for multipart/byteranges.
	parts *multipart.Parser
	at    Range
	// size counts the bytes that have come since at.Start. They are in bytes, unless they can be hashed at
	// once: as the body's own file if the range leads its download, or else after the bytes in preceding.
	size      int64
	bytes     spool.Buffer
	leads     bool
	preceding *carve.Writer
}

// longRange is where a range would have to wait on the disk.
const longRange = 1 << 20

// newPartial returns nil if the range is all of its file.
func newPartial(r *reader, contentType []byte) *partial {
	if r.tx.Range.Whole() {
		return nil
	}
	p := &partial{reader: r, at: r.tx.Range}
	if boundary := multipart.Parameter(contentType, "boundary"); p.at.Raw == nil && len(boundary) > 0 && len(boundary) <= multipart.MaxBoundary {
		p.parts = multipart.NewParser(boundary, p)
	}
	if b := &r.body; b.length > longRange && b.length == p.at.End+1-p.at.Start && p.at.End < p.at.Size && !b.codings.Decodable() {
		// Only HTTP/1 cannot send more than it has declared.
		if p.leads = p.at.Start == 0 && !r.tx.Framed; !p.leads {
			p.preceding = r.conn.out.Preceding(r.tx, &Piece{At: p.at.Start, Size: p.at.Size, ETag: r.tx.etag, Codings: b.codings})
		}
	}
	return p
}

func (p *partial) held() int {
	if p == nil {
		return 0
	}
	return p.bytes.Held() + p.parts.Held() + p.preceding.Held()
}

// full reports whether all of a single range has come.
func (p *partial) full() bool {
	return p != nil && p.at.Raw != nil && p.at.Start+p.size > p.at.End
}

func (p *partial) write(data []byte) {
	if p.parts != nil {
		p.parts.Feed(data)
	} else {
		p.PartData(data)
	}
}

func (p *partial) close() {
	if p == nil {
		return
	}
	if p.parts != nil && !p.reader.body.gaps {
		p.parts.Close()
	}
	p.EndPart()
	p.preceding.Discard()
}

func (p *partial) Outside([]byte)         {}
func (p *partial) BeginPart([]byte, bool) {}

func (p *partial) PartHeader(value []byte) {
	if value = trimBlanks(value); hasPrefixFold(value, "bytes") {
		p.at = parseRange(value)
	}
}

func (p *partial) PartData(data []byte) {
	room := min(p.at.End+1, p.at.Size) - p.at.Start - p.size
	data = data[:min(int64(len(data)), max(room, 0))]
	switch p.size += int64(len(data)); {
	case p.preceding != nil:
		_, _ = p.preceding.Write(data)
	case !p.leads:
		p.bytes.Append(data, p.reader.conn.parser.Carver.Disk())
	}
}

func (p *partial) EndPart() {
	p.offer()
	p.at = Range{}
}

// offer hands over the bytes so far. Those that follow make another piece.
func (p *partial) offer() {
	piece := Piece{At: p.at.Start, Size: p.at.Size, Ranged: true, Prefix: p.preceding}
	if p.leads {
		piece.Prefix = p.reader.body.file
	} else if p.preceding == nil {
		piece.Bytes = &p.bytes
	}
	switch {
	case p.size == 0:
	case piece.Bytes != nil && p.bytes.Size() < p.size:
		p.reader.conn.out.Oddity(oddity.SpoolFailed)
	default:
		p.reader.handOver(piece)
	}
	p.at.Start, p.size = p.at.Start+p.size, 0
	p.bytes.Reset()
}

// offerPiece hands over what has come of a download that may be resumed.
func (r *reader) offerPiece() {
	switch b := &r.body; {
	case b.partial != nil:
		b.partial.offer()
	case r.isRequest || r.tx.Status/100 != 2 || b.length == 0 || b.gaps || b.stream != nil || b.offered == b.received:
	case b.codings.Decodable():
		r.handOver(Piece{Size: b.length, Bytes: &b.coded})
	default:
		r.handOver(Piece{Size: b.length, Prefix: b.file})
	}
	r.body.offered = r.body.received
}

func (r *reader) handOver(piece Piece) {
	if r.tx.Request.Method != nil {
		piece.ETag, piece.Codings = r.tx.etag, r.body.codings
		r.conn.out.Piece(r.tx, &piece)
	}
}

// Interrupted says that the connection was reset, or has fallen silent. The response stays open in
// case it goes on, but the client may resume the download at once.
func (t *Transaction) Interrupted() {
	// Each time may copy all that has come.
	const maxInterruptions = 4
	if r := t.bodies[t.Client.Peer()]; r != nil && r.body.offered < r.body.received && r.body.interruptions < maxInterruptions {
		r.body.interruptions++
		r.offerPiece()
	}
}
