package list

import (
	"slices"
	"strings"
	"unicode"

	"weir/detectors/lazy"
)

// role is what a column's name says about its content.
type role uint8

const (
	unknown       role = iota
	fileHash           // sha256, "File hash"
	indicator          // a hash or something else, as the type column says
	kind               // the type column
	foreign            // looks like a file hash but is none
	description        // may serve as the label
	detectionFlag      // MISP's to_ids
)

// These match the result of words.
var (
	otherHash = lazy.Regexp(`imp(ort)? ?hash|impfuzzy|authenti(hash|code)|ssdeep|tlsh|telfhash|\b(v|pe|d|p|cd|sym|toc) ?hash|` +
		`\brich ?(pe|header|hash)|\bja[34]|\bjarm\b|hassh|x509|thumbprint|fingerprint|^certificates?$|\bcert(ificate)? ?(md ?5|sha|hash\b)|` +
		`\bsha ?(3|224|512)|blake ?[23]|ripemd|\brmd ?160|\bsm3\b|\bmd[24]\b|\bntlm ?hash`)
	otherSubject = lazy.Regexp(`parent|initiating|section|icon|serial|password|\b(uu|gu)?id$`)
	otherKind    = lazy.Regexp(`^(mutex|file ?(name|path)|domain|host ?name|ur[li]|text|comment|user ?agent|reg ?key|named pipe)$`)
	hashName     = lazy.Regexp(`md ?5|sha ?(1|2)|hash|checksum|digest`)
	// bareHashName is a name that is nothing but a hash's, so it cannot be a line of prose.
	bareHashName  = lazy.Regexp(`^(file ?)?(hash ?)?(md ?5|sha ?(1|2|256|2 256)|hash(es)?|checksum|digest) ?(hash(es)?|sum)?$`)
	kindName      = lazy.Regexp(`^((hash|ioc|indicator|entity|attribute|observable) ?)?(type|kind|algo(rithm)?)$`)
	indicatorName = lazy.Regexp(`^(ioc|indicator|observable|(ioc|indicator|attribute)? ?value)s?$`)
)

// labelNames are the columns that can describe a hash, best first.
var labelNames = []string{
	"signature", "malwareprintable", "malware", "malwarefamily", "malwarename", "family", "threat", "threatname", "detection",
	"label", "name", "title", "description", "note", "notes", "comment", "comments", "report", "eventinfo",
	"filename", "file", "path", "filepath",
}

// words puts a name into lower case, with single spaces for all punctuation.
func words(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}), " ")
}

// maxName is the length beyond which a cell is not a column's name.
const maxName = 48

func labelRank(name string) int {
	return slices.Index(labelNames, strings.ReplaceAll(words(name), " ", ""))
}

func roleOf(cell string) role {
	if len(cell) > maxName {
		return unknown
	}
	switch name := words(cell); {
	case name == "to ids":
		return detectionFlag
	case kindName().MatchString(name):
		return kind
	case otherHash().MatchString(name), otherSubject().MatchString(name):
		return foreign
	case hashName().MatchString(name):
		return fileHash
	case indicatorName().MatchString(name):
		return indicator
	case labelRank(cell) >= 0:
		return description
	}
	return unknown
}

// namesOtherKind reports whether a type cell or a tag says that the value beside it is no file hash.
func namesOtherKind(cell string) bool {
	name := words(cell)
	return otherHash().MatchString(name) || otherKind().MatchString(name)
}

// header is what a table's first row says about its columns.
type header struct {
	separator byte // 0 if there is one column
	roles     []role
	labels    []int // columns, best first
	// proven is set once a hash has stood where the header said. Until then it may be only a title.
	proven bool
}

// parseHeader returns nil unless line, which holds no hash, can be a header. A strict reading needs
// most cells to be known names.
func parseHeader(line string, strict bool) *header {
	separator := separatorOf(line)
	cells, _ := split(nil, line, separator)
	if separator == 0 {
		name := words(line)
		if bareHashName().MatchString(name) || !strings.Contains(name, " ") && otherHash().MatchString(name) {
			return &header{roles: []role{roleOf(name)}}
		}
		separator = ' '
		cells, _ = split(nil, line, separator)
	}
	h := &header{separator: separator}
	named, known, hashes := 0, 0, 0
	for column, cell := range cells {
		role := roleOf(cell)
		h.roles = append(h.roles, role)
		if cell != "" {
			named++
		}
		if role != unknown {
			known++
		}
		if role == fileHash || role == indicator || role == foreign && otherHash().MatchString(words(cell)) {
			hashes++
		}
		if role == description {
			h.labels = append(h.labels, column)
		}
	}
	if hashes == 0 || strict && 2*known <= named || separator == ' ' && (known < named || named < 2) {
		return nil
	}
	slices.SortStableFunc(h.labels, func(a, b int) int { return labelRank(cells[a]) - labelRank(cells[b]) })
	if len(h.labels) == 0 && known == 1 && named == 2 { // the other of two columns, whatever its name
		h.labels = []int{slices.Index(h.roles, unknown)}
	}
	return h
}

// covers reports whether line has the shape of a row under h, which may be nil.
func (h *header) covers(line string) bool {
	return h != nil && h.separator != 0 && (strings.IndexByte(line, h.separator) >= 0 || line[0] == '"' && strings.Count(line, `"`)%2 == 1)
}

// cell returns the row's first cell of the role.
func (h *header) cell(cells []string, wanted role) string {
	if column := slices.Index(h.roles, wanted); column >= 0 && column < len(cells) {
		return cells[column]
	}
	return ""
}

func (h *header) label(cells []string) string {
	for _, column := range h.labels {
		if column >= len(cells) || isMissing(cells[column]) {
			continue
		}
		if h.separator == ' ' && column == len(h.roles)-1 {
			return strings.Join(cells[column:], " ")
		}
		return cells[column]
	}
	return ""
}

func isMissing(cell string) bool {
	return cell == "" || cell == "-" || strings.EqualFold(cell, "n/a") || strings.EqualFold(cell, "none") || strings.EqualFold(cell, "null")
}
