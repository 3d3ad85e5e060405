package pdf

import (
	"bytes"
	"encoding/ascii85"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/lzw"

	"weir/detectors/archive"
)

// streamData returns a stream's bytes as they lie in the file. A length is believed only if the keyword follows.
func (d *Document) streamData(stream value) []byte {
	rest := d.data[stream.owner.stream:]
	if n := d.get(stream, "Length").intOr(-1); n >= 0 && n <= len(rest) {
		if tail := rest[n:min(len(rest), n+32)]; hasPrefix(tail[skipSpace(tail, 0):], "endstream") {
			return rest[:n]
		}
	}
	end := bytes.Index(rest, []byte("endstream"))
	if end < 0 {
		d.spend(len(rest))
		return rest
	}
	d.spend(end)
	return rest[:end]
}

// list returns the resolved items under either of two keys, of which the second is the abbreviation.
func (d *Document) list(dict value, key, short string) (list []value) {
	v := d.get(dict, key)
	if v.missing() {
		v = d.get(dict, short)
	}
	if !v.isArray() {
		return slices.DeleteFunc([]value{v}, func(v value) bool { return !v.isDict() && v.name() == nil })
	}
	for item := range d.items(v) {
		if list = append(list, d.resolve(item)); len(list) > maxDepth {
			break
		}
	}
	return list
}

// open returns a stream's content. Only the last filter works as it is read, which is where a large file inflates.
func (d *Document) open(stream value) io.ReadCloser {
	filters, parameters := d.list(stream, "Filter", "F"), d.list(stream, "DecodeParms", "DP")
	parameters = append(parameters, make([]value, len(filters)+1)...)
	data := d.streamData(stream)
	if len(filters) > maxDepth || d.work < 0 {
		return partial(nil, OverLimit)
	}
	if d.crypt != nil && d.spend(len(data)) {
		method := d.crypt.streams
		if len(filters) > 0 && filters[0].is("Crypt") {
			method = d.cryptMethod(d.get(parameters[0], "Name"))
		} else if stream.owner.names.has(nameEmbeddedFile) {
			method = d.crypt.files
		}
		data = d.crypt.decrypt(method, stream.owner, data)
	}
	content := partial(data, nil)
	for i, filter := range filters {
		var cut error
		if i > 0 {
			data, cut = d.readAll(content, maxDecoded)
		}
		if content = d.filter(filter, parameters[i], data); cut != nil {
			data, _ = d.readAll(content, maxDecoded)
			content = partial(data, cut)
		}
	}
	return content
}

// partial returns a reader of data that ends with err, if that is set.
func partial(data []byte, err error) io.ReadCloser {
	if err == nil {
		return io.NopCloser(bytes.NewReader(data))
	}
	return io.NopCloser(io.MultiReader(bytes.NewReader(data), failing{err}))
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

func (d *Document) filter(name, parameters value, data []byte) io.ReadCloser {
	switch string(name.name()) {
	case "FlateDecode", "Fl":
		// Viewers check neither the zlib header nor the checksum.
		data = bytes.TrimLeft(data, "\r\n ")
		if d.spend(len(data) / 16); len(data) <= 2 {
			return partial(nil, nil)
		}
		return d.predict(archive.Inflate(data[2:], d.spend), parameters)
	case "LZWDecode", "LZW":
		decoder := new(lzw.Reader)
		decoder.Reset(bytes.NewReader(data), lzw.MSB, 8)
		decoder.SetAldusCompatible(d.get(parameters, "EarlyChange").intOr(1) != 0)
		return d.predict(decoder, parameters)
	case "ASCIIHexDecode", "AHx":
		d.spend(len(data))
		return partial(decodeHex(data), nil)
	case "ASCII85Decode", "A85":
		d.spend(len(data))
		data, _, _ = bytes.Cut(bytes.TrimPrefix(bytes.TrimSpace(data), []byte("<~")), []byte("~"))
		return io.NopCloser(ascii85.NewDecoder(bytes.NewReader(data)))
	case "RunLengthDecode", "RL":
		return io.NopCloser(&runLengths{rest: data})
	case "Crypt":
		return partial(data, nil)
	}
	// The codecs of pictures are left out.
	return partial(nil, Undecodable)
}

type runLengths struct{ rest, run []byte }

func (r *runLengths) Read(p []byte) (int, error) {
	const end = 128
	if len(r.run) == 0 {
		if len(r.rest) < 2 || r.rest[0] == end {
			return 0, io.EOF
		}
		if n := int(r.rest[0]); n < end {
			stop := min(len(r.rest), n+2)
			r.run, r.rest = r.rest[1:stop], r.rest[stop:]
		} else {
			r.run, r.rest = bytes.Repeat(r.rest[1:2], 257-n), r.rest[2:]
		}
	}
	n := copy(p, r.run)
	r.run = r.run[n:]
	return n, nil
}

// readAll returns up to limit bytes of content, and closes it.
func (d *Document) readAll(content io.ReadCloser, limit int) ([]byte, error) {
	defer content.Close()
	// One stream may not use up the work that the others need.
	room := max(0, min(d.work/4, maxDecoded-d.decoded))
	var out bytes.Buffer
	out.Grow(2048)
	_, err := out.ReadFrom(io.LimitReader(content, int64(min(limit, room))))
	d.decoded += out.Len()
	if inflater, ok := content.(*archive.Inflater); ok {
		d.spend(inflater.Used())
	}
	if !d.spend(out.Len()+2048) || out.Len() == room {
		err = OverLimit
	}
	return out.Bytes(), err
}

// decode returns all that can be had of a stream, and records why if that is not all of it.
func (d *Document) decode(stream value) []byte {
	content, err := d.readAll(d.open(stream), maxDecoded)
	if reason, named := errors.AsType[archive.Reason](err); named {
		d.skip(reason)
	} else if err != nil {
		d.skip(Damaged)
	}
	return content
}

// predict undoes a TIFF or PNG predictor.
func (d *Document) predict(content io.ReadCloser, parameters value) io.ReadCloser {
	predictor := d.get(parameters, "Predictor").intOr(1)
	if predictor <= 1 {
		return content
	}
	component := d.get(parameters, "BitsPerComponent").intOr(8)
	bits := min(max(1, d.get(parameters, "Colors").intOr(1)), 1<<16) * min(max(1, component), 16)
	pixel, row := (bits+7)/8, (max(1, d.get(parameters, "Columns").intOr(1))*bits+7)/8
	data, err := d.readAll(content, maxDecoded)
	if predictor >= 10 {
		return partial(undoPNG(data, pixel, row), err)
	}
	if component != 8 {
		return partial(nil, Undecodable)
	}
	for line := range slices.Chunk(data, row) {
		for i := pixel; i < len(line); i++ {
			line[i] += line[i-pixel]
		}
	}
	return partial(data, err)
}

// undoPNG works in place: each line loses the byte that names its filter.
func undoPNG(data []byte, pixel, row int) []byte {
	const sub, up, average, paeth = 1, 2, 3, 4
	out := data[:0]
	for line := range slices.Chunk(data, row+1) {
		kind, start := line[0], len(out)
		for i, c := range line[1:] {
			var left, above, corner int
			if i >= pixel {
				left = int(out[start+i-pixel])
			}
			if start > 0 {
				if above = int(out[start-row+i]); i >= pixel {
					corner = int(out[start-row+i-pixel])
				}
			}
			switch kind {
			case sub:
				c += byte(left)
			case up:
				c += byte(above)
			case average:
				c += byte((left + above) / 2)
			case paeth:
				c += byte(nearest(left+above-corner, left, above, corner))
			}
			out = append(out, c)
		}
	}
	return out
}

// nearest returns the first of the others that is closest to target.
func nearest(target, best int, others ...int) int {
	for _, other := range others {
		if max(other-target, target-other) < max(best-target, target-best) {
			best = other
		}
	}
	return best
}
