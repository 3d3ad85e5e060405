package export

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

const (
	// maxLine bounds one sample in JSON Lines.
	maxLine = 64 << 20
	// headerSearch is how far into a table its header may be.
	headerSearch = 64 << 10
)

// RequestParser returns the HTTP request in raw, or nil if there is none.
type RequestParser func(raw []byte) *subject.Request

// A row maps lower-case column names to cells.
type row map[string]string

var labelWords = map[string]string{"false": "0", "benign": "0", "true": "1", "attack": "1", "malicious": "1"}

// Samples exports every row of labelled JSON Lines or CSV, told apart by content.
// An error names the line at fault.
func (w *Writer) Samples(input io.Reader, parse RequestParser) error {
	text := bufio.NewReaderSize(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), headerSearch)
	start, err := text.Peek(headerSearch)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if end := bytes.IndexAny(start, "\r\n"); end >= 0 && end+1 < len(start) && start[end] == '\r' && start[end+1] != '\n' {
		return errors.New("lines end in a carriage return alone; save the file with Unix or Windows line ends")
	}
	add := func(r row) error { return w.row(r, parse) }
	if bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")) {
		return readJSONLines(text, add)
	}
	return readTable(text, start, add)
}

func (w *Writer) row(r row, parse RequestParser) error {
	word := func(column string) string { return strings.ToLower(strings.TrimSpace(r[column])) }
	label, err := strconv.ParseFloat(cmp.Or(labelWords[word("label")], word("label")), 64)
	if err != nil || label != 0 && label != 1 {
		return fmt.Errorf("label %q is neither 0 (benign) nor 1 (attack)", r["label"])
	}
	labels := Labels{int(label), word("category"), strings.TrimSpace(r["source"]), word("split")}
	if !slices.Contains([]string{"", "train", "valid", "test"}, labels.Split) {
		return fmt.Errorf("split %q is not train, valid or test", r["split"])
	}
	if word("raw_b64") != "" {
		return w.rawRequest(strings.TrimSpace(r["raw_b64"]), labels, parse)
	}
	text, ok := r["text"]
	if !ok {
		return errors.New("neither text nor raw_b64")
	}
	place, ok := plugin.Place_value["PLACE_"+strings.ToUpper(cmp.Or(word("place"), "text"))]
	if !ok {
		return fmt.Errorf("place %q is not path, query, body, cookie, referer, user_agent, header or filename", r["place"])
	}
	return w.Text([]byte(text), plugin.Place(place), labels)
}

func (w *Writer) rawRequest(encoded string, labels Labels, parse RequestParser) error {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return fmt.Errorf("raw_b64: %w", err)
	}
	request := parse(raw)
	if request == nil {
		return errors.New("raw_b64 holds no HTTP request")
	}
	return w.Request(request, labels)
}

func readJSONLines(text io.Reader, add func(row) error) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLine)
	line := 1
	for ; lines.Scan(); line++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var cells map[string]json.RawMessage
		if err := json.Unmarshal(lines.Bytes(), &cells); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		r := row{}
		for name, cell := range cells {
			var text string
			if json.Unmarshal(cell, &text) != nil {
				text = string(cell) // a number or boolean
			}
			r[columnName(name)] = text
		}
		if err := add(r); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

func columnName(cell string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(cell)), " ", "_")
}

func readTable(text *bufio.Reader, start []byte, add func(row) error) error {
	columns, separator, above, offset := findHeader(start)
	if columns == nil {
		return errors.New("neither JSON Lines nor a table with the columns label and text (or raw_b64)")
	}
	if _, err := text.Discard(offset); err != nil {
		return err
	}
	table := csv.NewReader(text)
	table.Comma, table.FieldsPerRecord = separator, -1
	for {
		cells, err := table.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w; quote the cell and double the quotes in it", above+malformed.StartLine, malformed.Err)
		}
		if err == nil {
			err = addCells(columns, cells, add)
		}
		if err != nil {
			line, _ := table.FieldPos(0)
			return fmt.Errorf("line %d: %w", above+line, err)
		}
	}
}

func addCells(columns, cells []string, add func(row) error) error {
	if strings.TrimSpace(strings.Join(cells, "")) == "" {
		return nil
	}
	r := row{}
	for i, cell := range cells {
		if i < len(columns) {
			r[columns[i]] = cell
		} else if strings.TrimSpace(cell) != "" {
			return errors.New("more cells than columns; quote text that holds the separator")
		}
	}
	return add(r)
}

// findHeader returns the first line that names the needed columns under some
// separator, and how many lines and bytes there are up to its end.
func findHeader(start []byte) (columns []string, separator rune, lines, offset int) {
	for line := range bytes.Lines(start) {
		lines, offset = lines+1, offset+len(line)
		for _, separator := range ",;\t|" {
			columns := strings.Split(strings.ReplaceAll(string(line), `"`, ""), string(separator))
			for i := range columns {
				columns[i] = columnName(columns[i])
			}
			if slices.Contains(columns, "label") && (slices.Contains(columns, "text") || slices.Contains(columns, "raw_b64")) {
				return columns, separator, lines, offset
			}
		}
	}
	return nil, 0, 0, 0
}
