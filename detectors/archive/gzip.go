package archive

import (
	"bytes"
	"errors"
	"io"
)

const gzipMagic = "\x1f\x8b\x08"

// gunzipper joins the members of a gzip file. The usual readers stop at a bad checksum or a long name,
// where gunzip writes the content all the same.
type gunzipper struct {
	rest   []byte
	budget *Budget
	member *Inflater
}

func (g *gunzipper) Read(p []byte) (int, error) {
	const trailer = 8
	for {
		if g.member == nil {
			if !hasPrefix(g.rest, gzipMagic) {
				return 0, io.EOF
			}
			g.rest = skipGzipHeader(g.rest)
			g.member = Inflate(g.rest, g.budget.spend)
		}
		n, err := g.member.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		g.rest = bytes.TrimLeft(after(g.rest, g.member.Used()+trailer), "\x00")
		if g.Close(); n > 0 {
			return n, nil
		}
	}
}

func (g *gunzipper) Close() error {
	if g.member != nil {
		g.member.Close()
		g.member = nil
	}
	return nil
}

// skipGzipHeader follows RFC 1952, section 2.3.
func skipGzipHeader(data []byte) []byte {
	const hasChecksum, hasExtra, hasName, hasComment = 2, 4, 8, 16
	if len(data) < 12 {
		return nil
	}
	flags, rest := data[3], data[10:]
	if flags&hasExtra != 0 {
		rest = after(rest, 2+int(le.Uint16(rest)))
	}
	for _, text := range []byte{hasName, hasComment} {
		if flags&text != 0 {
			_, rest, _ = bytes.Cut(rest, []byte{0})
		}
	}
	if flags&hasChecksum != 0 {
		rest = after(rest, 2)
	}
	return rest
}

// after returns what is left of data beyond n bytes.
func after(data []byte, n int) []byte { return data[min(n, len(data)):] }
