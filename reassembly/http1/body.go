package http1

import (
	"io"
	"slices"

	"weir/reassembly/carve"
	"weir/reassembly/coding"
	"weir/reassembly/multipart"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/spool"
	"weir/reassembly/subject"
)

const (
	// partOverhead charges each part against maxInspected, which so bounds how many are kept.
	partOverhead = 128
	maxFiles     = 2048
)

// body is the content of the message being read.
type body struct {
	codings coding.Stack
	coded   spool.Buffer
	stream  *coding.Stream
	file    *carve.Writer
	tap     io.WriteCloser
	// partial is set for a download that may be part of a larger one.
	partial *partial
	// length is what the head declared, or 0.
	length, received int64
	// offered is how much had been received when it was last handed over as a Piece.
	offered       int64
	interruptions int

	parts *multipart.Parser
	// isForm is set for multipart/form-data, which as a whole is no file.
	isForm bool
	// partName is set within a part that is a file, and partFile once that has content.
	partName []byte
	partFile *carve.Writer

	// tail ends with the latest bytes of a request that were over the limit.
	tail []byte

	partIsField bool
	files       int

	// keepsRaw is set if a server might read the bytes as they were sent.
	keepsRaw bool
	// openEnded is set if only later bytes, or the stream's end, will show where the content ends.
	openEnded                bool
	started, gaps, overLimit bool
}

func (b *body) held() int {
	return cap(b.tail) + b.coded.Held() + b.stream.Held() + b.file.Held() + b.parts.Held() + b.partFile.Held() + b.partial.held()
}

func (r *reader) beginBody(f *framing) {
	if f.codings.Unknown {
		r.conn.out.Oddity(oddity.UnknownCoding)
	}
	r.body.codings, r.body.keepsRaw = f.codings, r.isRequest && (f.codings.Decodable() || f.ambiguousType)
	r.body.tap, r.tx.bodies[r.side] = r.conn.out.Content(r.tx, r.side), r
	// A stream of events never ends, and must not be kept waiting for that.
	r.body.openEnded = r.state != inBody && !hasPrefixFold(f.contentType, "text/event-stream")
	if !f.chunked {
		r.body.length = f.length
	}
	if !r.isRequest && r.tx.Status == 206 {
		r.body.partial = newPartial(r, f.contentType)
	}
	if r.isRequest && hasPrefixFold(f.contentType, "multipart/") {
		if multipart.HasTwoBoundaries(f.contentType) {
			r.body.keepsRaw = true
			r.conn.out.Oddity(oddity.MalformedField)
		}
		if boundary := multipart.Parameter(f.contentType, "boundary"); len(boundary) > 0 && len(boundary) <= multipart.MaxBoundary {
			r.body.parts, r.body.isForm = multipart.NewParser(boundary, content{r}), hasPrefixFold(f.contentType, "multipart/form-data")
		}
	}
}

func (r *reader) writeBody(data []byte) {
	b := &r.body
	if b.started, b.received = true, b.received+int64(len(data)); !r.isRequest {
		r.tx.Length += int64(len(data))
	}
	if b.keepsRaw {
		r.keepResidue(data)
	}
	if b.partial != nil && !b.gaps {
		b.partial.write(data)
	}
	if !b.codings.Decodable() {
		_, _ = content{r}.Write(data)
	} else if !b.gaps {
		r.writeCoded(data)
	}
}

func (r *reader) keepResidue(data []byte) {
	request := &r.tx.Request
	size := min(len(data), maxInspected-len(request.Residue))
	if request.Residue = append(request.Residue, data[:size]...); size < len(data) {
		r.reportTooLarge()
	}
}

// keepTail takes what is over the limit, so that padding in front does not hide a request's last fields.
func (b *body) keepTail(data []byte) {
	if len(data) == 0 {
		return
	}
	if len(b.tail) >= 2*tailInspected {
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-tailInspected:])]
	}
	b.tail = append(b.tail, data[max(len(data)-tailInspected, 0):]...)
}

func (r *reader) reportTooLarge() {
	if !r.body.overLimit {
		r.body.overLimit = true
		r.conn.out.Oddity(oddity.RequestTooLarge)
	}
}

func (r *reader) bodyGap() {
	if p := r.body.partial; p != nil && p.leads {
		p.offer() // before the file takes what follows the gap
	}
	r.body.started, r.body.gaps = true, true
	if r.body.partFile != nil {
		r.body.partFile.Gap()
	}
}

func (r *reader) endBody(incomplete oddity.Name) {
	b := &r.body
	if incomplete != "" || b.partial != nil {
		r.offerPiece()
		b.partial.close()
	}
	if b.started && b.codings.Decodable() {
		if failure := r.decodeBody(); incomplete == "" {
			incomplete = failure
		}
	}
	if b.gaps {
		incomplete = oddity.FileGap
	}
	if b.parts != nil {
		b.parts.Close()
		// Without a closing boundary, a complete body's end is its last part's end.
		r.closePart(incomplete)
	}
	if request := &r.tx.Request; len(b.tail) > 0 {
		request.Residue = append(append(request.Residue, '&'), b.tail[max(len(b.tail)-tailInspected, 0):]...)
	}
	if b.tap != nil {
		b.tap.Close()
	}
	if b.file != nil {
		if b.gaps {
			b.file.Gap()
		}
		if incomplete == "" && b.partial != nil {
			incomplete = oddity.FileRange
		}
		r.closeFile(b.file, r.tx.FileName(r.side), incomplete)
	}
	*b, r.tx.bodies[r.side] = body{}, nil
}

// FileName returns the name that a side's body goes by.
func (t *Transaction) FileName(from packet.Side) []byte {
	if from != t.Client && t.disposition != nil {
		if name, _ := multipart.Filename(t.disposition); len(name) > 0 {
			return name
		}
	}
	_, path := t.splitTarget()
	return path
}

func (r *reader) closePart(incomplete oddity.Name) {
	if b := &r.body; b.partFile != nil {
		r.closeFile(b.partFile, b.partName, incomplete)
	}
	r.body.partFile, r.body.partName = nil, nil
}

func (r *reader) closeFile(w *carve.Writer, name []byte, incomplete oddity.Name) {
	file, err := w.Close(string(name[:min(len(name), carve.MaxName)]), incomplete)
	if err != nil {
		r.conn.out.Oddity(oddity.SpoolFailed)
	}
	r.conn.out.File(r.tx, r.side, file)
}

// content receives a body's decoded bytes, and the pieces of a multipart one.
type content struct{ r *reader }

func (c content) Write(data []byte) (int, error) {
	b := &c.r.body
	if b.tap != nil {
		_, _ = b.tap.Write(data)
	}
	if !b.isForm {
		c.carve(&b.file, data)
	}
	if b.parts != nil {
		b.parts.Feed(data)
	} else {
		c.Outside(data)
	}
	return len(data), nil
}

func (c content) Outside(data []byte) {
	if c.r.body.isForm {
		c.carve(&c.r.body.file, data)
	}
	if c.r.isRequest {
		request := &c.r.tx.Request
		size := c.admit(len(data))
		request.Body = spool.Append(request.Body, data[:size])
		c.r.body.keepTail(data[size:])
	}
}

func (c content) PartHeader(value []byte) {
	if name := trimBlanks(value); hasPrefixFold(name, "base64") || hasPrefixFold(name, "quoted-printable") {
		c.r.conn.out.Oddity(oddity.UnknownCoding) // RFC 7578 forbids these, but some servers undo them
	}
	if !c.r.body.keepsRaw {
		c.r.keepResidue(value)
		c.r.keepResidue([]byte("&"))
	}
}

func (c content) BeginPart(disposition []byte, cut bool) {
	b := &c.r.body
	filename, isFile := multipart.Filename(disposition)
	part := subject.Part{Name: multipart.Parameter(disposition, "name"), Filename: filename}
	if cut {
		c.r.conn.out.Oddity(oddity.PartHeadLimit)
	}
	if b.partIsField = !isFile; len(filename) > 0 {
		if b.files++; b.files <= maxFiles {
			b.partName = filename
		} else if b.files == maxFiles+1 {
			c.r.conn.out.Oddity(oddity.TooManyFiles)
		}
	}
	if size := partOverhead + len(disposition); c.admit(size) == size {
		c.r.tx.Request.Parts = append(c.r.tx.Request.Parts, part)
	} else {
		b.keepTail(slices.Concat([]byte("&"), filename, []byte("&"), part.Name, []byte("=")))
	}
}

func (c content) PartData(data []byte) {
	if len(c.r.body.partName) > 0 {
		c.carve(&c.r.body.partFile, data)
	}
	if !c.r.body.partIsField {
		return
	}
	size := c.admit(len(data))
	if c.r.body.keepTail(data[size:]); size > 0 {
		part := &c.r.tx.Request.Parts[len(c.r.tx.Request.Parts)-1]
		part.Value = append(part.Value, data[:size]...)
	}
}

func (c content) EndPart() { c.r.closePart("") }

// carve opens a file only for content, so that an empty body is no file.
func (c content) carve(w **carve.Writer, data []byte) {
	if len(data) == 0 {
		return
	}
	if *w == nil {
		if *w = c.r.conn.parser.Carver.Open(); w == &c.r.body.partFile {
			(*w).Tee(c.r.conn.out.Part(c.r.tx, c.r.side))
		}
	}
	_, _ = (*w).Write(data)
}

// admit returns how many of size more bytes may be kept for inspection.
func (c content) admit(size int) int {
	admitted := min(size, maxInspected-c.r.tx.inspected)
	if c.r.tx.inspected += admitted; admitted < size {
		c.r.reportTooLarge()
	}
	return admitted
}
