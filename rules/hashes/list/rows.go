package list

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"weir/rules/hashes/digest"
)

// maxCellLines is how far a quoted cell may run before its quote is taken for a mistake.
const maxCellLines = 200

// readRow reads a row under a header, with further lines if a quoted cell runs on.
func (r *lineReader) readRow(row string) (reason string, err error) {
	h, start := r.header, r.line
	for closed := false; ; row += "\n" + r.scanner.Text() {
		if r.cells, closed = split(r.cells[:0], row, h.separator); closed {
			break
		}
		if r.line-start == maxCellLines || len(row) > maxLine || !r.next() {
			return "", fmt.Errorf("line %d: a quote is never closed", start)
		}
	}
	flag, typeCell := h.cell(r.cells, detectionFlag), h.cell(r.cells, kind)
	r.flagged = r.flagged || flag != "" && isOn(flag)
	if longestHex(row) < hashLike {
		// A row whose hash is missing can resemble a header through its type: "n/a,md5".
		if (typeCell == "" || roleOf(typeCell) != fileHash || !h.proven) && r.adopt(parseHeader(row, h.proven)) {
			return "", nil
		}
		return noHash, nil
	}
	// Beside a column of file hashes, a type such as "text" is the file's.
	if r.isOtherKind(typeCell) && (!slices.Contains(h.roles, fileHash) || otherHash().MatchString(words(typeCell))) {
		return notFileHash, nil
	}
	taken, inForeign, inUnknown := false, false, false
	for column, cell := range r.cells {
		role := unknown
		if column < len(h.roles) {
			role = h.roles[column]
		}
		if role != fileHash && role != indicator {
			if r.line > start && strings.Contains(cell, "\n") && strings.IndexByte(cell, h.separator) >= 0 && longestHex(cell) >= hashLike {
				reason = runOn
			}
			_, isHash := parseHash(cell)
			inForeign, inUnknown = inForeign || isHash && role == foreign, inUnknown || isHash && role != foreign
			continue
		}
		if strings.Contains(typeCell, "|") { // MISP's filename|md5
			cell = cell[strings.LastIndexByte(cell, '|')+1:]
		}
		for text := range strings.FieldsFuncSeq(cell, dividesHashes) {
			if d, ok := parseHash(text); ok {
				r.takeIfActionable(d, h.label(r.cells), flag == "" || isOn(flag))
				taken, h.proven = true, true
			} else if whyNoHash(text) == wrongLength {
				reason = wrongLength
			}
		}
	}
	switch {
	case taken || reason != "":
		return reason, nil
	case inForeign:
		return notFileHash, nil
	case !h.proven && (inUnknown || h.separator == ' '), isChecksumLine(row):
		return r.readLoose(strings.TrimSpace(row))
	}
	return whyNoHash(row), nil
}

func isChecksumLine(line string) bool {
	_, _, ok := leadingHash(line)
	return ok
}

func dividesHashes(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' || r == '|' }

// readUnnamed reads a row that has no header, or a hash among words.
func (r *lineReader) readUnnamed(line string) (reason string) {
	separator := cmp.Or(separatorOf(line), ' ')
	r.cells, _ = split(r.cells[:0], line, separator)
	found, others := sortCells(r.cells)
	if len(found) == 0 || separator == ' ' {
		// In prose a hash may be anything, such as an error page's request ID, unless it leads the
		// line or follows a file's name.
		r.cells, _ = split(r.cells[:0], line, ' ')
		found, others = sortCells(r.cells)
		first := slices.IndexFunc(r.cells, func(cell string) bool { return len(cell) >= hashLike || strings.ContainsFunc(cell, unicode.IsLetter) })
		if _, leads := parseHash(r.cells[first]); len(found) == 0 || !leads && !strings.Contains(r.cells[first], ".") {
			return whyNoHash(line)
		}
		if len(others) == 1 && r.namesOtherHash(others[0]) {
			return notFileHash
		}
		others = []string{strings.Join(others, " ")}
	} else if slices.ContainsFunc(others, r.namesOtherHash) {
		return notFileHash
	}
	var counts [digest.Algorithms]int
	for _, d := range found {
		counts[d.Algorithm]++
	}
	label := ""
	if i := slices.IndexFunc(others, isDescriptive); i >= 0 {
		label = others[i]
	}
	for _, d := range found {
		// Nothing but hashes of one kind is a list on one line. Otherwise one may be an imphash.
		if counts[d.Algorithm] == 1 || counts[d.Algorithm] == len(found) && label == "" {
			r.take(d, label)
		} else {
			reason = unnamedColumn
		}
	}
	return reason
}

// namesOtherHash reports whether a cell is just the name of another kind of hash, as in a type column.
func (r *lineReader) namesOtherHash(cell string) bool {
	return !strings.ContainsAny(cell, " ./") && r.isOtherKind(cell) && otherHash().MatchString(words(cell))
}

// sortCells separates a row's hashes from its other content.
func sortCells(cells []string) (found []digest.Digest, others []string) {
	for _, cell := range cells {
		if d, ok := parseHash(cell); ok {
			if len(found) == 0 || found[len(found)-1] != d { // a sample is often named after its hash
				found = append(found, d)
			}
		} else if strings.TrimFunc(cell, isDecoration) != "" {
			others = append(others, cell)
		}
	}
	return found, others
}

// isDescriptive tells a name from a date, a size or an algorithm.
func isDescriptive(cell string) bool {
	return !isMissing(cell) && strings.ContainsFunc(cell, unicode.IsLetter) &&
		(len(cell) > len("sha-256") || !bareHashName().MatchString(words(cell)))
}
