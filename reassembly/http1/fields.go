package http1

import (
	"slices"

	"weir/reassembly/subject"
)

// seekWidth is how many bytes seekLineEnd reads at a time.
const seekWidth = 32

// readUsualFields takes the lines that data begins with for as long as they are whole and of the form
// "Name: value" CR LF, with nothing to trim or report, and returns the rest. It keeps them with one copy.
func (r *reader) readUsualFields(data []byte) []byte {
	type field struct{ colon, end int32 }
	var (
		found       [32]field
		count, size int
	)
	h := r.head()
	for usable := data[:max(min(len(data), maxHead-h.size), 0)]; count < len(found) && len(h.headers)+count < maxHeaders; count++ {
		line := usable[size:]
		colon, end := seekLineEnd(line)
		if colon <= 0 || end < colon+3 || end+1 >= len(line) || string(line[end:end+2]) != "\r\n" || line[colon+1] != ' ' ||
			min(line[0], line[colon-1], line[colon+2], line[end-1]) <= ' ' {
			break
		}
		found[count] = field{int32(size + colon), int32(size + end)}
		size += end + 2
	}
	if count == 0 {
		return data
	}
	// The text ends with the last value, which a folded line may continue.
	text, first := h.keep(data[:size-2]), len(h.headers)
	h.headers = slices.Grow(h.headers, count)[:first+count]
	start := int32(0)
	for i, f := range found[:count] {
		h.headers[first+i] = subject.Header{Name: text[start:f.colon:f.colon], Value: text[f.colon+2 : f.end : f.end]}
		start = f.end + 2
	}
	if r.conn.parser.KeepRaw {
		h.raw = append(h.raw, data[:size]...)
	}
	h.size, r.offset = h.size+size, r.offset+int64(size)
	return data[size:]
}

// seekLineEndPlainly returns where the first colon is, if within seekWidth bytes, and the first CR or LF,
// if within the whole multiples of seekWidth. Either is -1 otherwise.
func seekLineEndPlainly(data []byte) (colon, end int) {
	if data = data[:len(data)/seekWidth*seekWidth]; len(data) == 0 {
		return -1, -1
	}
	return slices.Index(data[:seekWidth], ':'), slices.IndexFunc(data, func(c byte) bool { return c == '\r' || c == '\n' })
}
