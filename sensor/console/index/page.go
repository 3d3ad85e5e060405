package index

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"weir/sensor/follow"
)

var errUnreadable = errors.New("not an event")

// The columns of an alert that hold text.
const (
	columnSource = iota
	columnDestination
	columnSite
	// Those before this one are grouped by, so equal texts always have the same number there.
	columnPath
	columnFields
	columnGist
	columnHash
	textColumns
)

// maxWord bounds a column's text. The alert's own page has it whole.
const maxWord = 256

// place is a line within its page.
type place struct{ start, length uint32 }

// entry finds a line by its flow or, for usage, by its host.
type entry struct {
	key uint64
	place
}

// transfer is what a flow moved.
type transfer struct {
	client, server uint64
	time           float64
	sent, received float32
}

// row is an alert, with numbers in the place of texts.
type row struct {
	time     float64
	id, flow uint64
	words    [textColumns]uint32
	kind     uint32
	group    uint32
	// outcome is twice the score in thousandths, plus one if it was blocked.
	outcome uint32
	// page counts from the first that was ever read. Without pointers, rows cost the collector nothing.
	page uint32
	place
}

// page is what is kept of a block of lines.
type page struct {
	source Source
	from   io.ReaderAt
	offset int64

	entries    []entry
	transfers  []transfer
	alerts     int
	events     int
	unreadable int
	span       span
}

// span is the earliest and the latest of some times.
type span struct{ first, last float64 }

func noSpan() span { return span{math.Inf(1), math.Inf(-1)} }

func (s span) with(other span) span { return span{min(s.first, other.first), max(s.last, other.last)} }

// draft is a page that is not yet part of the index. Its texts lie in the block's buffer.
type draft struct {
	*page
	buffer []byte
	alerts []draftAlert
	// counters holds the lines of stats and health, and statuses each host's latest in usage.
	counters [][]byte
	statuses map[string]string
	done     chan struct{}
}

type draftAlert struct {
	row
	kind  Kind
	texts [textColumns]string
}

func (d *draft) parse(source Source, block follow.Block) {
	d.page = &page{source: source, from: block.From, offset: block.Offset, span: noSpan()}
	d.alerts, d.counters, d.statuses = d.alerts[:0], d.counters[:0], map[string]string{}
	var e event
	next := 0
	for line := range bytes.Lines(block.Text) {
		next += len(line)
		// A truncation under a writer leaves zeros, and an editor may leave a byte order mark.
		line = bytes.TrimLeft(line, "\x00\ufeff \t")
		start := next - len(line)
		if line = bytes.TrimSpace(line); len(line) > 0 && d.add(&e, line, place{uint32(start), uint32(len(line))}) != nil {
			d.unreadable++
		}
	}
	d.page.alerts = len(d.alerts)
}

func (d *draft) add(e *event, line []byte, at place) error {
	if err := e.read(line); err != nil {
		return err
	}
	when, err := millisecondsOf(e.Timestamp)
	if err != nil {
		return err
	}
	switch e.Type {
	case "":
		if e.Host == "" {
			return errUnreadable
		}
		host := canonical(e.Host)
		d.entries, d.statuses[host] = append(d.entries, entry{hostKey(host), at}), e.Status
		return nil
	case "health_totals", "health_interval":
		d.counters = append(d.counters, line)
		return nil
	case "stats":
		// Its time may be the clock's, years from that of the packets.
		d.counters = append(d.counters, line)
		d.events++
		return nil
	case "flow":
		d.transfers = append(d.transfers, transfer{hostKey(e.Source), hostKey(e.Destination), when, float32(e.Flow.Sent), float32(e.Flow.Received)})
	case "alert":
		d.addAlert(e, row{time: when, id: idOf(line), flow: e.FlowID, place: at})
	}
	if d.span = d.span.with(span{when, when}); e.Type != "health" {
		d.events++
	}
	if e.FlowID != 0 {
		d.entries = append(d.entries, entry{e.FlowID, at})
	}
	return nil
}

func (d *draft) addAlert(e *event, r row) {
	a, seen := &e.Alert, e.sighting()
	if len(a.Metadata.Score) > 0 {
		if score, _ := strconv.ParseFloat(a.Metadata.Score[0], 64); 0 <= score && score <= 1 {
			r.outcome = 2 * uint32(math.Round(score*1000))
		}
	}
	if a.Action == "blocked" {
		r.outcome++
	}
	d.alerts = append(d.alerts, draftAlert{
		row:  r,
		kind: Kind{a.SID, cut(a.Signature), cut(a.Category), a.Severity, cut(strings.Join(a.Metadata.Basis, "+")), cut(seen.Class)},
		texts: [textColumns]string{
			e.Source, e.Destination, cmp.Or(seen.Site, e.TLS.SNI), seen.Path, strings.Join(seen.Fields, "\n"), e.gist(), seen.SHA256,
		},
	})
}

func cut(text string) string { return text[:min(len(text), maxWord)] }

// line reads a line back, or returns nil if it is no longer there.
func (p *page) line(at place) []byte {
	line := make([]byte, at.length)
	if n, _ := p.from.ReadAt(line, p.offset+int64(at.start)); n < len(line) {
		return nil
	}
	return line
}
