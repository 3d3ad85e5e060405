package events

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"weir/sensor/fleet/link"
)

// A segment's first line is this, then where its lines begin among all those of its subject, and
// that subject. The count of bytes that the server has taken has a fixed width, to be overwritten.
const (
	formatMark = "weir-spool 1 "
	sentLayout = "%016d"
)

// segment is one file of a spool: a header, and whole lines.
type segment struct {
	path, subject string
	header        int64
	base          int64
	// size and sent count bytes of lines.
	size, sent int64
}

func createSegment(path, subject string, base int64) (*segment, *os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, nil, err
	}
	n, err := fmt.Fprintf(file, formatMark+sentLayout+" %d %s\n", 0, base, subject)
	if err != nil {
		file.Close()
		_ = os.Remove(path)
		return nil, nil, err
	}
	return &segment{path: path, subject: subject, header: int64(n), base: base}, file, nil
}

// recoverSegment reads the header of an earlier run's segment, and leaves out a line that a crash has torn.
func recoverSegment(path string) (*segment, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return parseSegment(path, io.NewSectionReader(file, 0, info.Size()))
}

func parseSegment(path string, file *io.SectionReader) (*segment, error) {
	end, err := endOfLines(file)
	if err != nil || end == 0 {
		return &segment{path: path}, err
	}
	header, _ := bufio.NewReader(file).ReadSlice('\n')
	s := &segment{path: path, header: int64(len(header)), size: end - int64(len(header))}
	_, err = fmt.Sscanf(string(header), formatMark+"%d %d %s\n", &s.sent, &s.base, &s.subject)
	if err != nil || s.sent < 0 || s.base < 0 || !strings.HasPrefix(s.subject, link.EventsPrefix) {
		return nil, fmt.Errorf("%s is damaged or from a newer weir, since it does not begin with %q and its position", path, formatMark)
	}
	s.sent = min(s.sent, s.size)
	return s, nil
}

// endOfLines returns the offset after the last line feed, or 0.
func endOfLines(file *io.SectionReader) (int64, error) {
	block := make([]byte, min(file.Size(), 64<<10))
	for end := file.Size(); end > 0; {
		start := max(0, end-int64(len(block)))
		if _, err := file.ReadAt(block[:end-start], start); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(block[:end-start], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
		end = start
	}
	return 0, nil
}

// read fills buffer from an offset among the lines, and returns the whole lines in it or, if there
// is none, all of it.
func (s *segment) read(buffer []byte, offset int64) ([]byte, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.ReadAt(buffer, s.header+offset); err != nil {
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	if end := bytes.LastIndexByte(buffer, '\n'); end >= 0 {
		buffer = buffer[:end+1]
	}
	return buffer, nil
}

// noteSent is for the day on which the stream no longer holds the subject's last message.
func (s *segment) noteSent(sent int64) {
	if file, err := os.OpenFile(s.path, os.O_WRONLY, 0); err == nil {
		_, _ = file.WriteAt(fmt.Appendf(nil, sentLayout, sent), int64(len(formatMark)))
		file.Close()
	}
}
