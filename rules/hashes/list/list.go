// Package list reads file hashes from lists as people and feeds really write them. Formats are told
// by content. What is not taken is counted in a Report.
package list

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"weir/reassembly/subject"
	"weir/rules/hashes/digest"
)

const (
	maxLabel   = 200
	maxExcerpt = 80
)

// Why something was skipped.
const (
	noHash        = "no hash"
	wrongLength   = "not the length of a SHA-256, SHA-1 or MD5 hash"
	notFileHash   = "not the SHA-256, SHA-1 or MD5 of a file"
	unnamedColumn = "several hashes of one length, and no header to say which is the file's"
	unplaced      = "a hash, but not in a place that marks it as a listed file"
	runOn         = "a hash inside a quoted cell of several lines: is a closing quote missing?"
	secondHash    = "its second hash only, which stands where sha256sum puts a file's name: put each hash on its own line"
	notActionable = "to_ids is off"
	deleted       = "deleted"
)

// Report says what became of a list's content.
type Report struct {
	// Hashes counts the hashes taken, repeats included.
	Hashes int
	// Skipped has an element for each reason.
	Skipped []Skip
	// Unflagged is set when a MISP export marks nothing with to_ids, so that all its hashes were taken.
	Unflagged bool
	// EmptyFile is set when a block list holds the hash of the empty file.
	EmptyFile bool
	// EndsShort is set when the last line has no line end and is shorter than the line before it.
	// EndsBroken is set when that line also had to be skipped.
	EndsShort, EndsBroken bool
}

// Skip counts the lines or attributes left out for one reason, and shows the first.
type Skip struct {
	Reason  string
	Count   int
	Line    int // 0 in JSON
	Excerpt string
}

func (s Skip) String() string {
	unit, first := "attribute", ""
	if s.Line > 0 {
		unit, first = "line", fmt.Sprintf(", first at line %d", s.Line)
	}
	if s.Excerpt != "" {
		first += ": " + s.Excerpt
	}
	return fmt.Sprintf("skipped %s (%s)%s", english.Plural(s.Count, unit, ""), s.Reason, first)
}

// Warnings puts what a person should know about the list into a line each.
func (r Report) Warnings() []string {
	var warnings []string
	for _, skip := range r.Skipped {
		warnings = append(warnings, skip.String())
	}
	if r.Unflagged {
		warnings = append(warnings, "nothing in this MISP export is marked to_ids, so all its file hashes were taken")
	}
	if r.EmptyFile {
		warnings = append(warnings, "lists the hash of the empty file, which is never blocked")
	}
	return warnings
}

// Options say what a list is for.
type Options struct {
	// Allow marks a list of harmless files, for which MISP's to_ids flag has no meaning.
	Allow bool
	// Confidential keeps the list's text out of reports and errors.
	Confidential bool
}

// Read hands each file hash in content to add, with a printable label. A list without one is an error
// that names the cause. After any error the caller should discard what was added.
func Read(content io.Reader, options Options, add func(d digest.Digest, label string) error) (Report, error) {
	c := &collector{Options: options, add: add}
	if err := c.unwrap(content, 0); err != nil {
		return c.Report, err
	}
	c.settleUnflagged()
	if c.err != nil || c.Hashes > 0 {
		return c.Report, c.err
	}
	if len(c.Skipped) == 0 {
		return c.Report, errors.New("no hashes: the list is empty, or holds only comments, headings or other kinds of indicator")
	}
	return c.Report, fmt.Errorf("no hashes: %s", strings.Join(c.Warnings(), "; "))
}

// collector receives what the readers of each format find.
type collector struct {
	Options
	Report
	add      func(digest.Digest, string) error
	err      error // the first from add
	unpacked int64
	line     int

	flagged   bool
	unflagged []unflaggedHash
}

type unflaggedHash struct {
	digest digest.Digest
	label  string
	line   int
}

func (c *collector) take(d digest.Digest, label string) {
	if c.err == nil {
		c.Hashes++
		c.EmptyFile = c.EmptyFile || !c.Allow && d.OfEmptyFile()
		c.err = c.add(d, Brief(label, maxLabel))
	}
}

func (c *collector) skip(reason, text string) {
	if i := slices.IndexFunc(c.Skipped, func(s Skip) bool { return s.Reason == reason }); i >= 0 {
		c.Skipped[i].Count++
		return
	}
	if c.Confidential {
		text = ""
	}
	c.Skipped = append(c.Skipped, Skip{reason, 1, c.line, Brief(text, maxExcerpt)})
}

// takeIfActionable takes a hash that carries MISP's to_ids flag, or holds it back for settleUnflagged.
func (c *collector) takeIfActionable(d digest.Digest, label string, actionable bool) {
	if actionable || c.Allow {
		c.take(d, label)
	} else {
		c.unflagged = append(c.unflagged, unflaggedHash{d, Brief(label, maxLabel), c.line})
	}
}

// settleUnflagged decides on hashes whose to_ids is off. Beside flagged attributes they are context,
// such as a legitimate tool. But some vendors publish their malware without ever setting the flag.
func (c *collector) settleUnflagged() {
	for _, held := range c.unflagged {
		if c.line = held.line; c.flagged {
			c.skip(notActionable, held.digest.String())
		} else {
			c.Unflagged = true
			c.take(held.digest, held.label)
		}
	}
}

// Brief makes one printable line of at most limit bytes out of text.
func Brief(text string, limit int) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		text = subject.Printable(strings.Join(strings.Fields(text), " "))
	}
	if len(text) <= limit {
		return text
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
