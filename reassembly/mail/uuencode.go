package mail

import (
	"bytes"
	"regexp"

	"weir/reassembly/lines"
)

var uuBegin = regexp.MustCompile(`^begin +[0-7]{3,4} +(.+)`)

// uuScanner finds uuencoded files in text, which Outlook and Thunderbird show as attachments.
type uuScanner struct {
	message *message
	// name is the one from the header, if any.
	name string
	// line is the start of an unfinished line.
	line []byte
	file *file
	lost bool
}

func (u *uuScanner) write(data []byte) {
	for len(data) > 0 {
		line, rest, ended := bytes.Cut(data, []byte("\n"))
		if line = line[:min(len(line), maxName-len(u.line))]; !ended || len(u.line) > 0 {
			u.line = append(u.line, line...)
			line = u.line
		}
		if data = rest; ended {
			u.read(line)
		}
	}
}

func (u *uuScanner) read(line []byte) {
	line = lines.Trim(line)
	switch {
	case u.lost || len(line) == 0:
	case u.file != nil && string(bytes.TrimSpace(line)) == "end":
		u.file.close(true)
		u.file = nil
	case bytes.HasPrefix(line, []byte("begin ")):
		if match := uuBegin.FindSubmatch(line); match != nil {
			u.abandon()
			if u.file = (&file{message: u.message, name: u.name}); u.name == "" {
				u.file.name = string(bytes.TrimSpace(match[1]))
			}
		}
	case u.file != nil:
		u.file.write(uudecode(line))
	}
	u.line, u.lost = u.line[:0], false
}

// uudecode reads one line, whose trailing spaces may have been stripped.
func uudecode(line []byte) []byte {
	sextet := func(i int) uint32 {
		if i >= len(line) {
			return 0
		}
		return uint32(line[i]-' ') & 63
	}
	size := int(sextet(0))
	decoded := make([]byte, 0, size+2)
	for i := 1; len(decoded) < size; i += 4 {
		group := sextet(i)<<18 | sextet(i+1)<<12 | sextet(i+2)<<6 | sextet(i+3)
		decoded = append(decoded, byte(group>>16), byte(group>>8), byte(group))
	}
	return decoded[:size]
}

func (u *uuScanner) abandon() {
	if u.file != nil {
		u.file.close(false)
		u.file = nil
	}
}

func (u *uuScanner) gap() {
	if u.lost = true; u.file != nil {
		u.file.gap()
	}
}

func (u *uuScanner) close(bool) {
	u.read(u.line)
	u.abandon()
}

func (u *uuScanner) held() int {
	held := bodyOverhead + cap(u.line)
	if u.file != nil {
		held += u.file.held()
	}
	return held
}
