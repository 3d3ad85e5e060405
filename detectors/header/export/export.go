// Package export writes the header model's features as CSV, from files and from tables of header fields.
package export

import (
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"weir/detectors/header"
	"weir/detectors/pe"
)

// carried names the columns that are passed on from a table. A file gives only id: its SHA-256.
var carried = []string{"id", "label", "split", "group"}

// Writer writes one row for each file. Flush it at the end.
type Writer struct{ out *csv.Writer }

// NewWriter writes the names of the columns.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{csv.NewWriter(out)}
	_ = w.out.Write(slices.Concat(carried, header.FeatureNames())) // Flush reports it
	return w
}

// File writes a file's row. If it is no PE file the error is [pe.ErrNotPE].
func (w *Writer) File(content []byte) error {
	f, err := pe.Parse(content)
	if err != nil {
		return err
	}
	return w.row([]string{fmt.Sprintf("%x", sha256.Sum256(content)), "", "", ""}, header.FieldsOf(f))
}

// Table writes a row for each row of a CSV table whose columns bear pefile's names.
func (w *Writer) Table(table io.Reader) error {
	in := csv.NewReader(table)
	names, err := in.Read()
	if err != nil || !slices.Contains(names, "label") || !slices.Contains(names, "SizeOfCode") {
		return errors.New("not a comma-separated table that begins with the names of its columns, label and SizeOfCode among them")
	}
	for {
		cells, err := in.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		labels, fields := make([]string, len(carried)), header.Fields{}
		for i, name := range names {
			if at := slices.Index(carried, name); at >= 0 {
				labels[at] = cells[i]
			} else if value, err := strconv.ParseFloat(cells[i], 64); err == nil {
				fields[name] = value
			}
		}
		if err := w.row(labels, fields); err != nil {
			return err
		}
	}
}

func (w *Writer) row(cells []string, fields header.Fields) error {
	for _, value := range fields.Features() {
		cells = append(cells, strconv.FormatFloat(float64(value), 'g', -1, 32))
	}
	return w.out.Write(cells)
}

// Flush ends the output.
func (w *Writer) Flush() error {
	w.out.Flush()
	return w.out.Error()
}
