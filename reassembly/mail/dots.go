package mail

import "bytes"

// dots reads a message that ends with a line of one dot, as in SMTP and POP3. Its zero value is at the start.
type dots struct {
	// The last bytes were within a line, a carriage return, or a line feed without one.
	midLine, afterCR, bareLF bool
	// pending counts what is held back of a dot and a carriage return at the start of a line.
	pending int
}

// read passes data on without its stuffed dots. It stops after the closing line, and then sets ended.
func (d *dots) read(data []byte, to body) (used int, ended bool) {
	for used < len(data) {
		switch c := data[used]; {
		case d.pending == 0 && (d.midLine || c != '.'):
			n := untilLeadingDot(data[used:])
			to.write(data[used : used+n])
			d.note(data[used : used+n])
			used += n
		case d.pending == 0 || d.pending == 1 && c == '\r':
			d.pending, used = d.pending+1, used+1
		case c == '\n':
			d.bareLF = d.bareLF || d.pending == 1
			return used + 1, true
		default:
			if d.afterCR = d.pending == 2; d.afterCR {
				to.write([]byte("\r"))
			}
			d.pending, d.midLine = 0, true
		}
	}
	return used, false
}

// untilLeadingDot looks for dots rather than line breaks, since base64 has none.
func untilLeadingDot(data []byte) int {
	for at := 1; ; at++ {
		found := bytes.IndexByte(data[at:], '.')
		if found < 0 {
			return len(data)
		}
		if at += found; data[at-1] == '\n' {
			return at
		}
	}
}

func (d *dots) note(passed []byte) {
	last := len(passed) - 1
	if last > 0 {
		d.afterCR = passed[last-1] == '\r'
	}
	d.midLine, d.bareLF, d.afterCR = passed[last] != '\n', !d.afterCR, passed[last] == '\r'
}
