package mail

import (
	"bytes"
	"encoding/hex"
	"sync"

	"github.com/segmentio/asm/base64"

	"weir/reassembly/lines"
	"weir/reassembly/spool"
)

// batch is how much text is decoded at once, so that the vector code has long runs.
const batch = 8 << 10

// scratch lends room for decoded bytes. Decoders can be nested, so they cannot share one.
var scratch = sync.Pool{New: func() any { return new([2*batch + 64]byte) }}

var inBase64 = func() (table [256]bool) {
	for _, c := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" {
		table[c] = true
	}
	return table
}()

// base64Decoder skips what is not in the alphabet and goes on after padding, as mail programs do.
type base64Decoder struct {
	next body
	// text waits to be decoded. Most line breaks have been left out of it.
	text []byte
	// width is the length of the last whole line.
	width int
	// lost is set from a gap to the next line, which begins a group of four again.
	lost bool
}

func (d *base64Decoder) write(data []byte) {
	if d.lost {
		var found bool
		_, data, found = bytes.Cut(data, []byte("\n"))
		d.lost = !found
	}
	for len(data) > 0 {
		n := min(len(data), batch)
		d.gather(data[:n])
		if data = data[n:]; len(d.text) >= batch {
			d.decode(false)
		}
	}
}

// gather copies lines without their endings. A break that it misses only costs time.
func (d *base64Decoder) gather(data []byte) {
	start := len(d.text)
	if cap(d.text)-start < len(data) {
		d.text = spool.Append(d.text, data) // only to make room
	}
	text, width := d.text[:start], d.width
	for first := true; len(data) > 0; first = false {
		if width+2 <= len(data) && string(data[width:width+2]) == "\r\n" {
			text, data = append(text, data[:width]...), data[width+2:]
			continue
		}
		line, rest, ended := bytes.Cut(data, []byte("\n"))
		if line = lines.Trim(line); ended && !first {
			width = len(line)
		}
		text, data = append(text, line...), rest
	}
	d.text, d.width = text, width
}

func (d *base64Decoder) decode(final bool) {
	room := scratch.Get().(*[2*batch + 64]byte)
	defer scratch.Put(room)
	groups := len(d.text) / 4
	n, err := base64.RawStdEncoding.Decode(room[:], d.text[:4*groups])
	rest := d.text[4*groups:]
	if err != nil || n != 3*groups {
		n, rest = 0, d.text
	}
	decoded, unfinished := decodeCarefully(room[:n], rest, final)
	d.text = d.text[:copy(d.text, unfinished)]
	d.next.write(decoded)
}

// decodeCarefully filters text in place. It returns the characters of the last group, unless it is final.
func decodeCarefully(out, text []byte, final bool) (decoded, unfinished []byte) {
	emit := func(clean []byte) {
		if len(clean)%4 == 1 {
			clean = clean[:len(clean)-1]
		}
		n, _ := base64.RawStdEncoding.Decode(out[len(out):cap(out)], clean)
		out = out[:len(out)+n]
	}
	clean := text[:0]
	for _, c := range text {
		if inBase64[c] {
			clean = append(clean, c)
		} else if c == '=' && len(clean)%4 >= 2 {
			emit(clean)
			clean = clean[:0]
		}
	}
	ready := len(clean) &^ 3
	if final {
		ready = len(clean)
	}
	emit(clean[:ready])
	return out, clean[ready:]
}

func (d *base64Decoder) gap() {
	d.decode(true)
	d.lost = true
	d.next.gap()
}

func (d *base64Decoder) close(whole bool) {
	d.decode(true)
	spool.Recycle(d.text)
	d.next.close(whole)
}

func (d *base64Decoder) held() int { return bodyOverhead + cap(d.text) + d.next.held() }

// quotedDecoder undoes quoted-printable, and leaves a broken escape as it is.
type quotedDecoder struct {
	next body
	// escape is the one that the last bytes ended in.
	escape []byte
}

// maxEscape allows for the white space that gateways leave between a soft line break's sign and its end.
const maxEscape = 32

func (d *quotedDecoder) write(data []byte) {
	room := scratch.Get().(*[2*batch + 64]byte)
	defer scratch.Put(room)
	for len(data) > 0 {
		n := min(len(data), batch)
		text := data[:n]
		if data = data[n:]; len(d.escape) > 0 {
			text = append(append(room[batch:batch], d.escape...), text...)
		}
		// The output never catches up with text, even where both are in room.
		decoded, escape := unquote(room[:0], text)
		d.escape = append(d.escape[:0], escape...)
		d.next.write(decoded)
	}
}

func unquote(out, text []byte) (decoded, unfinished []byte) {
	for {
		sign := bytes.IndexByte(text, '=')
		if sign < 0 {
			return append(out, text...), nil
		}
		out, text = append(out, text[:sign]...), text[sign:]
		end := 1
		for end < min(len(text), maxEscape) && (text[end] == '\r' || text[end] == ' ' || text[end] == '\t') {
			end++
		}
		var value [1]byte
		switch {
		case end < len(text) && text[end] == '\n':
			text = text[end+1:]
		case end == len(text) || len(text) < 3:
			return out, text
		default:
			if _, err := hex.Decode(value[:], text[1:3]); err == nil {
				out, text = append(out, value[0]), text[3:]
			} else {
				out, text = append(out, '='), text[1:]
			}
		}
	}
}

// flush passes on an unfinished escape, unless it is a soft break whose line ending went to the boundary.
func (d *quotedDecoder) flush() {
	if len(bytes.TrimSpace(d.escape)) > 1 {
		d.next.write(d.escape)
	}
	d.escape = nil
}

func (d *quotedDecoder) gap() {
	d.flush()
	d.next.gap()
}

func (d *quotedDecoder) close(whole bool) {
	d.flush()
	d.next.close(whole)
}

func (d *quotedDecoder) held() int { return bodyOverhead + d.next.held() }
