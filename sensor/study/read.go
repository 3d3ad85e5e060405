// Package study runs the behaviour models on files: tables of usage, and logs of flows.
package study

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// headSize is how much of a file decides its layout.
const headSize = 256 << 10

// Read returns what a file holds, which is told from its content: a table or else a flow log.
func Read(file io.Reader) (*Table, *FlowLog, error) {
	in := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), headSize)
	head, err := in.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	switch head = bytes.TrimSpace(head); {
	case len(head) == 0:
		return nil, nil, errors.New("it is empty")
	case bytes.IndexByte(head, 0) >= 0:
		return nil, nil, errors.New("it is not text; save a table as CSV, and give a capture to weir replay")
	case head[0] == '{':
		log, err := readJSON(in)
		return nil, log, err
	}
	s, err := openSheet(in, head)
	if err != nil {
		return nil, nil, err
	}
	if columns := s.zeekColumns(); columns != nil {
		log, err := readZeek(s, columns)
		return nil, log, err
	}
	table, err := readTable(s)
	return table, nil, err
}
