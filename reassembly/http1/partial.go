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
	// The bytes are in Bytes or, for the start of a download that broke off, in Prefix.
	Bytes  *spool.Buffer
	Prefix *carve.Writer
}

// partial collects the ranges in a 206 response.
type partial struct {
	reader *reader
	// parts is set for multipart/byteranges.
	parts *multipart.Parser
	at    Range
	bytes spool.Buffer
}

// newPartial returns nil if the range is all of its file.
func newPartial(r *reader, contentType []byte) *partial {
	if r.tx.Range.Whole() {
		return nil
	}
	p := &partial{reader: r, at: r.tx.Range}
	if boundary := multipart.Parameter(contentType, "boundary"); p.at.Raw == nil && len(boundary) > 0 && len(boundary) <= multipart.MaxBoundary {
		p.parts = multipart.NewParser(boundary, p)
	}
	return p
}

func (p *partial) held() int {
	if p == nil {
		return 0
	}
	return p.bytes.Held() + p.parts.Held()
}

// full reports whether all of a single range has come.
func (p *partial) full() bool {
	return p != nil && p.at.Raw != nil && p.at.Start+p.bytes.Size() > p.at.End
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
}

func (p *partial) Outside([]byte)         {}
func (p *partial) BeginPart([]byte, bool) {}

func (p *partial) PartHeader(value []byte) {
	if value = trimBlanks(value); hasPrefixFold(value, "bytes") {
		p.at = parseRange(value)
	}
}

func (p *partial) PartData(data []byte) {
	if room := min(p.at.End+1, p.at.Size) - p.at.Start - p.bytes.Size(); room > 0 {
		p.bytes.Append(data[:min(int64(len(data)), room)], p.reader.conn.parser.Carver.Disk())
	}
}

func (p *partial) EndPart() {
	p.offer()
	p.at = Range{}
}

// offer hands over the bytes so far. Those that follow make another piece.
func (p *partial) offer() {
	if p.bytes.Size() > 0 {
		p.reader.handOver(Piece{At: p.at.Start, Size: p.at.Size, Ranged: true, Bytes: &p.bytes})
		p.at.Start += p.bytes.Size()
	} else if conn := p.reader.conn; p.bytes.Finish(conn.parser.Carver.Disk()) != nil {
		conn.out.Oddity(oddity.SpoolFailed)
		p.at = Range{} // the place of what follows is lost too
	}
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
