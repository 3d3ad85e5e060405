package signature

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	xtransform "golang.org/x/text/transform"
)

const maxFileSize = 1 << 30

// line is a line that is neither empty nor a comment, with those that continue it.
type line struct {
	number int
	text   string
}

// readLines reads a file as it was saved. Without a byte order mark, its bytes are taken as they are.
func readLines(path string) (lines []line, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content strings.Builder
	if info, err := file.Stat(); err == nil {
		content.Grow(int(min(info.Size(), maxFileSize)))
	}
	if _, err := io.Copy(&content, xtransform.NewReader(io.LimitReader(file, maxFileSize), unicode.BOMOverride(encoding.Nop.NewDecoder()))); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if content.Len() >= maxFileSize {
		return nil, fmt.Errorf("%s: a file must be smaller than 1 GiB", path)
	}
	ending := "\n"
	if !strings.Contains(content.String(), ending) {
		ending = "\r"
	}
	number, joined := 0, []string(nil)
	for text := range strings.SplitSeq(content.String(), ending) {
		// Files that were joined have a byte order mark at each seam.
		text = strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), " \t\r")
		bare := strings.TrimSpace(text)
		if number++; joined == nil && (bare == "" || bare[0] == '#') {
			continue
		}
		if start, continues := strings.CutSuffix(text, `\`); continues {
			joined = append(joined, start)
			continue
		}
		lines, joined = append(lines, line{number - len(joined), strings.TrimSpace(strings.Join(joined, "") + text)}), nil
	}
	if joined != nil {
		lines = append(lines, line{number + 1 - len(joined), strings.TrimSpace(strings.Join(joined, "")) + `\`})
	}
	return lines, nil
}

// eachLine calls visit with each line of the file at path, unless that is empty, until it fails.
func eachLine(path string, visit func(text string) error) error {
	if path == "" {
		return nil
	}
	lines, err := readLines(path)
	for _, l := range lines {
		if err := visit(l.text); err != nil {
			return fmt.Errorf("%s:%d: %w", path, l.number, err)
		}
	}
	return err
}
