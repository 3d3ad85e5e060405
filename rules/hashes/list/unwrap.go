package list

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"weir/detectors/lazy"
)

const (
	maxUnpacked = 8 << 30 // all layers of one list together
	maxInMemory = 1 << 30 // a zip archive or a JSON document
	maxLayers   = 2
	sniffSize   = 4096
)

var (
	markupStart = lazy.Regexp(`^\s*<[!?a-zA-Z]|(?im)^\s*<(!doctype|html)\b`)
	jsonStart   = lazy.Regexp(`^\s*(\{|\[\s*[\[\]{"])`)
	jsonMember  = lazy.Regexp(`(?m)^[\s\[{]*"\w+" ?: ?["\[{]`)
)

// unwrap takes off compression and reads what is inside.
func (c *collector) unwrap(content io.Reader, layers int) error {
	if layers > maxLayers {
		return fmt.Errorf("compressed more than %d times over", maxLayers)
	}
	buffered := bufio.NewReaderSize(&meter{content, c}, 1<<16)
	head, err := peek(buffered)
	if err != nil {
		return err
	}
	switch {
	case strings.HasPrefix(head, "\x1f\x8b"):
		inner, err := gzip.NewReader(buffered)
		if err != nil {
			return err
		}
		return c.unwrap(inner, layers+1)
	case strings.HasPrefix(head, "\x28\xb5\x2f\xfd"):
		inner, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer inner.Close()
		return c.unwrap(inner, layers+1)
	case strings.HasPrefix(head, "BZh"):
		return c.unwrap(bzip2.NewReader(buffered), layers+1)
	case strings.HasPrefix(head, "PK\x03\x04"):
		return c.unzip(buffered, layers+1)
	}
	return c.decode(buffered)
}

func (c *collector) unzip(content io.Reader, layers int) error {
	whole, err := readWhole(content)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(bytes.NewReader(whole), int64(len(whole)))
	if err != nil {
		return fmt.Errorf("the zip archive is damaged or cut short: %w", err)
	}
	for _, member := range archive.File {
		if member.Name == "[Content_Types].xml" || member.Name == "mimetype" {
			return errors.New("this is a spreadsheet or an office document: save it as CSV")
		}
	}
	for _, member := range archive.File {
		if member.FileInfo().IsDir() || strings.HasPrefix(path.Base(member.Name), ".") { // macOS adds hidden files
			continue
		}
		if err := c.readMember(member, layers); err != nil {
			return fmt.Errorf("%q in the zip archive: %w", Brief(member.Name, maxExcerpt), err)
		}
	}
	return nil
}

func (c *collector) readMember(member *zip.File, layers int) error {
	if member.Flags&1 != 0 {
		return errors.New("it is encrypted: unpack it first")
	}
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return c.unwrap(content, layers)
}

// decode reads uncompressed content.
func (c *collector) decode(content io.Reader) error {
	text := bufio.NewReaderSize(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), 1<<16)
	head, err := peek(text)
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(head, "ClamAV-VDB:"):
		return errors.New("this is a ClamAV container: unpack it with sigtool --unpack and use its .hdb and .hsb files")
	case strings.Count(head, "\x00") > 3:
		return errors.New("this is binary data, not a list: lists are text in UTF-8, or UTF-16 with a byte-order mark")
	case markupStart().MatchString(head):
		return errors.New("this is an HTML or XML page, not a hash list")
	case jsonStart().MatchString(head):
		return c.readMISP(text)
	case jsonMember().MatchString(head):
		return errors.New("this is JSON with other text before it: remove what stands before the first { or [")
	}
	return c.readLines(text)
}

func peek(content *bufio.Reader) (string, error) {
	head, err := content.Peek(sniffSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return string(head), err
}

func readWhole(content io.Reader) ([]byte, error) {
	whole, err := io.ReadAll(io.LimitReader(content, maxInMemory+1))
	if len(whole) > maxInMemory {
		return nil, fmt.Errorf("a zip archive or JSON document may be at most %s", humanize.IBytes(maxInMemory))
	}
	return whole, err
}

// meter counts bytes towards maxUnpacked, which stops a decompression bomb or an endless feed.
type meter struct {
	content   io.Reader
	collector *collector
}

func (m *meter) Read(buffer []byte) (int, error) {
	n, err := m.content.Read(buffer)
	if m.collector.unpacked += int64(n); m.collector.unpacked > maxUnpacked {
		return n, fmt.Errorf("a list may be at most %s unpacked", humanize.IBytes(maxUnpacked))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	return n, err
}

var errCutShort = errors.New("the list is cut short")
