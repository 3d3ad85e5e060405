package pdf

import (
	"bytes"
	"slices"
)

// The kinds of cross-reference entry.
const (
	entryFree   = 0
	entryInFile = 1
	entryPacked = 2
)

// An xrefEntry says where an object is: at an offset, or in the object stream of that number.
type xrefEntry struct{ number, kind, where int }

// xrefReader follows the cross-reference sections from the newest to the oldest.
type xrefReader struct {
	*Document
	// at finds the objects that have been read by their offsets.
	at      map[int]*object
	entries []xrefEntry
	// shift is what offsets leave out: writers differ on whether junk before the header counts.
	shift int
}

// readCrossReferences finds the trailers, and returns the entries with the newest first.
func (d *Document) readCrossReferences() []xrefEntry {
	r := xrefReader{Document: d, at: make(map[int]*object, len(d.objects))}
	for _, o := range d.objects {
		r.at[o.offset] = o
	}
	var pending []int
	if i := bytes.LastIndex(d.data[max(0, len(d.data)-4096):], []byte("startxref")); i >= 0 {
		start, end := token(d.data, max(0, len(d.data)-4096)+i+len("startxref"))
		pending = append(pending, value{raw: d.data[start:end]}.intOr(0))
	}
	broken := len(pending) == 0
	for seen := map[int]bool{}; len(pending) > 0 && d.spend(stepCost); pending = pending[1:] {
		if seen[pending[0]] {
			continue
		}
		seen[pending[0]] = true
		trailer := r.readSection(pending[0])
		if trailer.missing() && r.shift != d.header {
			r.shift = d.header
			trailer = r.readSection(pending[0])
		}
		broken = broken || trailer.missing()
		d.trailers = append(d.trailers, trailer)
		for _, key := range []string{"XRefStm", "Prev"} {
			if offset := d.get(trailer, key).intOr(0); offset > 0 {
				pending = append(pending, offset)
			}
		}
	}
	if broken || !d.trailerHas("Root") {
		d.repaired = true
		d.scanTrailers()
	}
	// A stream's length or key can be an object with several versions.
	d.choose(r.entries)
	return r.entries
}

func (d *Document) trailerHas(want string) bool {
	for _, trailer := range d.trailers {
		for key := range d.entries(trailer) {
			if string(key) == want {
				return true
			}
		}
	}
	return false
}

// readSection reads a table or a stream, and returns its trailer.
func (r *xrefReader) readSection(offset int) value {
	if offset += r.shift; offset < 0 || offset >= len(r.data) {
		return value{}
	}
	at := skipSpace(r.data, offset)
	if r.spend(at - offset); hasPrefix(r.data[at:], "xref") {
		return r.readTable(at + len("xref"))
	}
	o := r.objectAt(at)
	if o == nil || o.stream == 0 || !r.get(o.value(), "W").isArray() {
		return value{}
	}
	r.readStream(o.value())
	return value{raw: o.raw}
}

// objectAt also reads objects whose headers the scan could not tell, such as those with comments in them.
func (r *xrefReader) objectAt(offset int) *object {
	o, known := r.at[offset]
	if !known && offset < len(r.data) {
		start := skipSpace(r.data, offset)
		if o = r.at[start]; r.spend(start-offset) && o == nil {
			o = r.readObject(start)
		}
		r.at[offset] = o
	}
	return o
}

func (r *xrefReader) add(number, kind, where int) {
	if kind == entryInFile && where > 0 {
		o := r.objectAt(where + r.shift)
		if o == nil || o.number != number {
			r.repaired = true
			return
		}
		where = o.offset
	}
	if r.size = max(r.size, number+1); (kind == entryInFile || kind == entryPacked) && len(r.entries) < maxObjects {
		r.entries = append(r.entries, xrefEntry{number, kind, where})
	}
}

func (r *xrefReader) readTable(at int) value {
	for number := 0; ; {
		first, _, end, ok := readPair(r.data, at)
		if !ok || !r.spend(end-at) {
			break
		}
		// The counts of subsections are often wrong, so a line is told by its shape.
		start, stop := token(r.data, end)
		switch string(r.data[start:stop]) {
		case "n":
			r.add(number, entryInFile, first)
			number, at = number+1, stop
		case "f":
			r.add(number, entryFree, 0)
			number, at = number+1, stop
		default:
			number, at = first, end
		}
	}
	start := skipSpace(r.data, at)
	if !r.spend(start-at) || !hasPrefix(r.data[start:], "trailer") {
		return value{}
	}
	return r.readTrailer(start)
}

// readTrailer reads the dictionary after the keyword. It may hold the catalog itself, so it counts as an object.
func (d *Document) readTrailer(keyword int) value {
	o, _ := d.addObject(-1, d.data, keyword+len("trailer"))
	if o == nil || !o.value().isDict() {
		return value{}
	}
	o.packed = true // its strings are not encrypted
	return o.value()
}

func (r *xrefReader) integers(array value) (numbers []int) {
	for item := range r.items(array) {
		if r.spend(stepCost) {
			numbers = append(numbers, max(0, item.intOr(0)))
		}
	}
	return numbers
}

func (r *xrefReader) readStream(stream value) {
	widths, index := r.integers(r.get(stream, "W")), r.integers(r.get(stream, "Index"))
	if len(widths) < 3 || widths[1] == 0 {
		return
	}
	if len(index) == 0 {
		index = []int{0, r.get(stream, "Size").intOr(0)}
	}
	rows, width := r.decode(stream), widths[0]+widths[1]+widths[2]
	for ; len(index) >= 2; index = index[2:] {
		for i := 0; i < index[1] && len(rows) >= width && r.spend(stepCost); i, rows = i+1, rows[width:] {
			kind := entryInFile
			if widths[0] > 0 {
				kind = bigEndian(rows[:widths[0]])
			}
			r.add(index[0]+i, kind, bigEndian(rows[widths[0]:][:widths[1]]))
		}
	}
}

func bigEndian(field []byte) (n int) {
	for _, c := range field {
		n = min(n<<8|int(c), 1<<31-1)
	}
	return n
}

// scanTrailers finds the trailers that no offset leads to, as a viewer's repair does.
func (d *Document) scanTrailers() {
	var found []value
	for _, o := range d.objects {
		if o.stream > 0 && o.names.has(nameRoot) {
			found = append(found, value{raw: o.raw})
		}
	}
	for at := 0; d.work >= 0; at++ {
		i := bytes.Index(d.data[at:], []byte("trailer"))
		if at += i; i < 0 {
			break
		}
		if trailer := d.readTrailer(at); !trailer.missing() {
			found = append(found, trailer)
		}
	}
	slices.Reverse(found)
	d.trailers = append(d.trailers, found...)
}

// choose makes the listed versions current. Where none is listed, the last in the file stays so.
func (d *Document) choose(listed []xrefEntry) {
	for _, e := range slices.Backward(listed) {
		for o := d.latest[e.number]; o != nil && d.spend(1); o = o.earlier {
			if o.packed && e.kind == entryPacked && o.container == e.where || !o.packed && e.kind == entryInFile && o.offset == e.where {
				d.current[e.number] = o
				break
			}
		}
	}
}
