package study

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"weir/detectors/lazy"
)

// sampleRows is how many rows decide where the header is, and which columns hold numbers.
const sampleRows = 500

// record is a row with something in it. Its cells are trimmed.
type record struct {
	line  int
	cells []string
}

func (r record) cell(column int) string {
	if 0 <= column && column < len(r.cells) {
		return r.cells[column]
	}
	return ""
}

// sheet is delimited text.
type sheet struct {
	reader *csv.Reader
	// sample holds the rows that have been read ahead.
	sample []record
}

func openSheet(in io.Reader, head []byte) (*sheet, error) {
	lineEnd := []byte("\n")
	if !bytes.Contains(head, lineEnd) {
		lineEnd, in = []byte("\r"), transform.NewReader(in, runes.Map(func(r rune) rune {
			if r == '\r' {
				return '\n'
			}
			return r
		}))
	}
	s := &sheet{reader: csv.NewReader(in)}
	s.reader.Comma, s.reader.FieldsPerRecord, s.reader.LazyQuotes = separatorOf(bytes.Split(head, lineEnd)), -1, true
	s.reader.TrimLeadingSpace = s.reader.Comma != '\t'
	for len(s.sample) < sampleRows {
		r, err := s.read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		s.sample = append(s.sample, r)
	}
	return s, nil
}

// separatorOf takes the first that most lines have. Commas and spaces come last, since numbers and dates hold them too.
func separatorOf(lines [][]byte) rune {
	lines = slices.DeleteFunc(lines, func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 })
	for _, separator := range "\t;|, " {
		having := 0
		for _, line := range lines {
			if bytes.ContainsRune(line, separator) {
				having++
			}
		}
		if 2*having > len(lines) {
			return separator
		}
	}
	return ','
}

func (s *sheet) read() (record, error) {
	for {
		cells, err := s.reader.Read()
		if err != nil {
			return record{}, err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if line, _ := s.reader.FieldPos(0); len(cells) > 0 {
			return record{line, cells}, nil
		}
	}
}

// each visits the rest of the rows, but for comments.
func (s *sheet) each(visit func(record) error) (err error) {
	for err == nil {
		var r record
		if len(s.sample) > 0 {
			r, s.sample = s.sample[0], s.sample[1:]
		} else if r, err = s.read(); errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && !isComment(r.cells[0]) {
			if err = visit(r); err != nil {
				err = fmt.Errorf("line %d: %w", r.line, err)
			}
		}
	}
	return err
}

// isComment is false for a spreadsheet's errors, such as #N/A and #DIV/0!, which stand in rows of data.
func isComment(cell string) bool {
	return strings.HasPrefix(cell, "#") && !isMissing(cell) && !spreadsheetError().MatchString(cell)
}

func isMissing(cell string) bool {
	return len(cell) <= 4 && slices.Contains([]string{"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"}, strings.ToLower(cell))
}

var (
	decoration = strings.NewReplacer("%", "", " ", "", "\u00a0", "", "\u202f", "", "'", "", "’", "", "−", "-")
	// surelyDecimalComma matches what cannot be a number with commas between its thousands.
	surelyDecimalComma = lazy.Regexp(`^[-+]?(0,\d+|\d{4,},\d+|\d*,(\d{1,2}|\d{4,})|\d+(\.\d{3})+,\d+|\d{1,3}(\.\d{3}){2,})([eE][-+]?\d+)?$`)
	commaNumber        = lazy.Regexp(`^[-+]?(\d*|\d{1,3}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?$`)
	spreadsheetError   = lazy.Regexp(`^#[A-Z/0]+[!?]$`)
	groupedNumber      = lazy.Regexp(`^[-+]?\d{1,3}(,\d{2,3})*,\d{3}(\.\d+)?$`)
)

// notation is how a table writes numbers.
type notation struct{ decimalComma bool }

func notationOf(sample []record) notation {
	commas, points := 0, 0
	for _, r := range sample {
		for _, cell := range r.cells {
			if cell = decoration.Replace(cell); surelyDecimalComma().MatchString(cell) {
				commas++
			} else if _, err := strconv.ParseFloat(cell, 64); err == nil && !commaNumber().MatchString(cell) {
				points++
			}
		}
	}
	return notation{decimalComma: commas > points}
}

// number reads a cell. It refuses what is so large that its square is infinite.
func (n notation) number(cell string) (x float64, ok bool) {
	x, err := strconv.ParseFloat(cell, 64)
	if err != nil || n.decimalComma {
		if cell = decoration.Replace(cell); n.decimalComma && commaNumber().MatchString(cell) {
			cell = strings.ReplaceAll(strings.ReplaceAll(cell, ".", ""), ",", ".")
		} else if groupedNumber().MatchString(cell) {
			cell = strings.ReplaceAll(cell, ",", "")
		}
		x, err = strconv.ParseFloat(cell, 64)
	}
	return x, err == nil && -1e100 < x && x < 1e100
}
