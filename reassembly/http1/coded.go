package http1

import (
	"errors"

	"weir/reassembly/coding"
	"weir/reassembly/oddity"
)

// A coded body is collected and decoded at its end, so that few connections hold a decompressor.
// Past maxCollected, or when the disk is full, it is decoded as it comes. A download of up to
// maxResumable is collected whole, since another connection may bring its rest.
const (
	maxCollected = 16 << 20
	maxResumable = 1 << 30
)

func (r *reader) writeCoded(data []byte) {
	b, disk := &r.body, r.conn.parser.Carver.Disk()
	if b.stream == nil && b.partial == nil {
		resumable := !r.isRequest && 0 < b.length && b.length <= maxResumable
		if b.coded.Size() >= maxCollected && !resumable || !b.coded.Fits(len(data), disk) {
			r.beginStream()
		}
	}
	switch {
	case b.stream != nil:
		_, _ = b.stream.Write(data)
	case b.codings.Decodable():
		b.coded.Append(data, disk)
	default:
		_, _ = content{r}.Write(data)
	}
}

func (r *reader) beginStream() {
	b := &r.body
	defer b.coded.Reset()
	b.stream = coding.NewStream(b.codings, b.coded.Size(), content{r})
	if b.coded.CopyTo(b.stream, 0) != nil {
		r.conn.out.Oddity(oddity.SpoolFailed)
		b.gaps = true
	} else if mislabelled(b.stream.Result()) {
		b.stream, b.codings = nil, coding.Stack{}
		b.gaps = r.takeAsItIs() != nil
	}
}

// decodeBody returns why the decoded content is not whole, or nothing.
func (r *reader) decodeBody() oddity.Name {
	b, parser := &r.body, r.conn.parser
	if b.stream != nil {
		b.stream.Close()
		return whyNotWhole(b.stream.Result())
	}
	defer b.coded.Reset()
	if b.coded.Finish(parser.Carver.Disk()) != nil {
		r.conn.out.Oddity(oddity.SpoolFailed)
		return ""
	}
	written, err := parser.decoder.Decode(b.codings, b.coded.Reader(), b.coded.Size(), content{r})
	switch {
	case !mislabelled(written, err):
		return whyNotWhole(written, err)
	case r.takeAsItIs() != nil:
		return oddity.FileCutShort
	}
	return ""
}

func mislabelled(written int64, err error) bool {
	return written == 0 && err != nil && !errors.Is(err, coding.ErrExpansion)
}

// takeAsItIs keeps a false label from hiding a plain body.
func (r *reader) takeAsItIs() error {
	r.conn.out.Oddity(oddity.WrongCoding)
	return r.body.coded.CopyTo(content{r}, 0)
}

func whyNotWhole(_ int64, err error) oddity.Name {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, coding.ErrExpansion):
		return oddity.FileExpansion
	}
	return oddity.FileCorrupt
}
