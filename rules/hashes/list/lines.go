package list

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"weir/detectors/lazy"
	"weir/rules/hashes/digest"
)

const maxLine = 1 << 20

var (
	clamSection = lazy.Regexp(`^(\d{1,10}|\*):[[:xdigit:]]{32,64}:[^:]`)
	// "SHA256 (name) = hash" from BSD and OpenSSL; "MD5: hash", "sha1=hash name" from reports and PowerShell.
	bsdTagged = lazy.Regexp(`^\\?([\w/-]+) ?\((.*)\) ?= ?([[:xdigit:]]+)$`)
	tagged    = lazy.Regexp(`^[-*•\s]*([A-Za-z][\w /-]{1,22}?)[\s:=]+([[:xdigit:]]{32,})(?:\s+(.*))?$`)
)

// lineReader reads every format but JSON. Each line is judged by itself, under the latest header,
// so lists that were joined together or given a title read as well as clean ones.
type lineReader struct {
	*collector
	scanner *bufio.Scanner
	header  *header
	cells   []string
	kinds   map[string]bool // remembers namesOtherKind

	length, previousLength int
	unterminated           bool
}

func (c *collector) readLines(text io.Reader) error {
	r := &lineReader{collector: c, scanner: bufio.NewScanner(text), kinds: map[string]bool{}}
	r.scanner.Buffer(make([]byte, 1<<16), maxLine)
	r.scanner.Split(r.splitLine)
	c.line = 0
	var err error
	skippedLast := false
	for err == nil && c.err == nil && r.next() {
		var reason string
		line := r.scanner.Text()
		reason, err = r.read(line)
		if skippedLast = reason != ""; skippedLast {
			c.skip(reason, line)
		}
	}
	if errors.Is(r.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than 1 MiB", c.line+1)
	} else if r.scanner.Err() != nil {
		return r.scanner.Err()
	}
	c.EndsShort = r.unterminated && r.length < r.previousLength
	c.EndsBroken = c.EndsShort && skippedLast
	return err
}

func (r *lineReader) next() bool {
	if !r.scanner.Scan() {
		return false
	}
	r.line++
	r.previousLength, r.length = r.length, len(r.scanner.Bytes())
	return true
}

// splitLine is bufio.ScanLines, with a lone carriage return as a line end too.
func (r *lineReader) splitLine(data []byte, atEOF bool) (int, []byte, error) {
	for i, b := range data {
		switch {
		case b > '\r':
		case bytes.HasPrefix(data[i:], []byte("\r\n")):
			return i + 2, data[:i], nil
		case b == '\n', b == '\r' && (atEOF || i+1 < len(data)):
			return i + 1, data[:i], nil
		}
	}
	if atEOF && len(data) > 0 {
		r.unterminated = true
		return len(data), data, nil
	}
	return 0, nil, nil
}

// read takes the hashes of one line. It returns a reason if the line, or a part of it, is skipped.
func (r *lineReader) read(line string) (reason string, err error) {
	line = strings.TrimPrefix(line, "\ufeff") // left by joining files
	trimmed := strings.TrimSpace(line)
	if strings.TrimFunc(trimmed, isDecoration) == "" || strings.HasPrefix(trimmed, "sep=") {
		return "", nil
	}
	if r.isComment(trimmed) {
		// abuse.ch names its columns in a comment.
		if text := strings.TrimLeft(trimmed, "#/; "); longestHex(text) < hashLike && (r.header == nil || !r.header.proven) {
			r.adopt(parseHeader(text, !strings.HasPrefix(text, `"`)))
		}
		return "", nil
	}
	if r.header.covers(line) {
		return r.readRow(line)
	}
	return r.readLoose(trimmed)
}

func (r *lineReader) isComment(line string) bool {
	if line[0] != '#' && !strings.HasPrefix(line, "//") && !strings.HasPrefix(line, "; ") {
		return false
	}
	// A row's first cell may begin like a comment: "#1 dropper", "//server/share/a.exe", or be empty.
	h := r.header
	return h == nil || h.separator == 0 || longestHex(line) < hashLike ||
		line[0] != h.separator && (h.roles[0] != description || strings.HasPrefix(line, "# "))
}

func (r *lineReader) adopt(h *header) bool {
	if h != nil {
		r.header = h
	}
	return h != nil
}

// readLoose reads a line that is no row of a table with a header.
func (r *lineReader) readLoose(line string) (reason string, err error) {
	if strings.HasPrefix(line, "Algorithm : ") || strings.HasPrefix(line, "Path      : ") { // PowerShell's Format-List
		return "", nil
	}
	d, label, leads := leadingHash(line)
	if !leads && longestHex(line) < hashLike {
		if r.adopt(parseHeader(line, r.header != nil && r.header.proven && r.header.separator != 0)) {
			return "", nil
		}
		return noHash, nil
	}
	if r.header != nil && r.header.separator == 0 && r.header.roles[0] == foreign {
		return notFileHash, nil
	}
	if leads {
		r.take(d, label)
		// It is not taken, since whoever names a file must not get another one allowed.
		word, _, _ := strings.Cut(label, " ")
		if second, ok := digest.Parse(word); ok && second.Algorithm == d.Algorithm && second != d {
			return secondHash, nil
		}
		return "", nil
	}
	if clamSection().MatchString(line) {
		return "", fmt.Errorf("line %d: ClamAV .mdb and .msb signatures hash sections of a program and never match a file: use .hdb or .hsb", r.line)
	}
	if m := bsdTagged().FindStringSubmatch(line); m != nil {
		return r.readTagged(m[1], m[3], m[2]), nil
	}
	if m := tagged().FindStringSubmatch(line); m != nil && roleOf(m[1]) != unknown {
		return r.readTagged(m[1], m[2], m[3]), nil
	}
	return r.readUnnamed(line), nil
}

// leadingHash reads the lines that most lists consist of: a hash alone, sha256sum's and ClamAV's.
func leadingHash(line string) (d digest.Digest, label string, ok bool) {
	line = strings.TrimPrefix(line, `\`) // sha256sum's mark for an escaped name
	end := 0
	for end < len(line) && hexDigits[line[end]] == 1 {
		end++
	}
	d, ok = digest.Parse(line[:end])
	switch rest := line[end:]; {
	case !ok || rest == "":
		return d, "", ok
	case strings.HasPrefix(rest, "  "), strings.HasPrefix(rest, " *"):
		return d, strings.TrimLeft(rest[2:], " #"), true
	case rest[0] == ':':
		size, name, _ := strings.Cut(rest[1:], ":")
		if strings.Trim(size, "*0123456789") != "" {
			return d, rest[1:], true
		}
		name, _, _ = strings.Cut(name, ":")
		return d, name, true
	case strings.HasPrefix(strings.TrimLeftFunc(rest, unicode.IsSpace), "#"):
		return d, strings.TrimLeft(rest, " \t#"), true
	}
	return d, "", false
}

func (r *lineReader) readTagged(tag, text, label string) (reason string) {
	d, ok := digest.Parse(text)
	switch role := roleOf(tag); {
	case role == foreign || role == unknown || r.isOtherKind(tag):
		return notFileHash
	case !ok:
		return wrongLength
	}
	r.take(d, label)
	return ""
}

func (r *lineReader) isOtherKind(cell string) bool {
	if cell == "" || len(cell) > maxName {
		return false
	}
	other, ok := r.kinds[cell]
	if !ok {
		if other = namesOtherKind(cell); len(r.kinds) < 1000 {
			r.kinds[cell] = other
		}
	}
	return other
}
