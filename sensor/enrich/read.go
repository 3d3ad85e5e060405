package enrich

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/segmentio/encoding/json"

	"weir/sensor/follow"
)

const pollInterval = 200 * time.Millisecond

// stretch is what some lines of Suricata's log hold.
type stretch struct {
	// events are those that can be judged.
	events     []*event
	unreadable int
	// end is the position after the lines. It is nil if there were none: the log has no more for now.
	end *follow.Position
	err error
}

// read decodes the log from a position, while the stretch before is judged. It closes out after an
// error, when ctx ends or, with Once, at the log's end.
func (r *Run) read(ctx context.Context, from follow.Position, out chan<- stretch) {
	defer close(out)
	log := follow.Open(r.Events, from, func(file *os.File) { file.Close() }, r.Warn)
	defer log.Close()
	var buffer []byte
	for ctx.Err() == nil {
		var s stretch
		block, err := log.Next(buffer)
		if err == nil {
			s = decode(block.Text)
			s.end, buffer = new(log.Position()), block.Text
		} else if !errors.Is(err, io.EOF) {
			s.err = err
		}
		s.unreadable, log.Overlong = s.unreadable+log.Overlong, 0
		if out <- s; s.err != nil || s.end == nil && r.Once {
			return
		} else if s.end == nil {
			select {
			case <-ctx.Done():
			case <-time.After(pollInterval):
			}
		}
	}
}

// decode returns a stretch that shares no memory with lines.
func decode(lines []byte) (s stretch) {
	e := new(event)
	for line := range bytes.Lines(lines) {
		// A truncation under a writer leaves zeros, and an editor may leave a byte order mark.
		if line = bytes.TrimSpace(bytes.TrimLeft(line, "\x00\ufeff")); len(line) == 0 {
			continue
		}
		*e = event{}
		// Suricata's keys are in lower case, and most of them are not wanted.
		rest, err := json.Parse(line, e, json.DontMatchCaseInsensitiveStructFields)
		switch {
		case err != nil || len(rest) > 0 || e.Type == "":
			s.unreadable++
		case e.Type == "http", e.Type == "fileinfo", e.Type == "alert" && e.HTTP.URL != "":
			e.normalise()
			s.events, e = append(s.events, e), new(event)
		}
	}
	return s
}
