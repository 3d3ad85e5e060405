package pdf

import "bytes"

// An object is one version of an indirect object.
type object struct {
	number, generation int
	raw                []byte
	// offset is where its header starts in the file, and stream where its data does, if it has any.
	offset, stream int
	// container is the object stream that it is packed in, if it is.
	container int
	packed    bool
	// attached is set once it is listed as an attachment.
	attached bool
	names    nameSet
	earlier  *object
}

func (o *object) value() value { return value{o.raw, o} }

// The names whose presence is noted as objects are read.
const (
	nameJS = iota
	nameJavaScript
	nameAA
	nameOpenAction
	nameLaunch
	nameXFA
	nameEF
	nameEmbeddedFile
	nameURI
	nameSubmitForm
	nameGoToR
	nameGoToE
	nameImportData
	nameRichMedia
	nameJBIG2
	name3D
	nameAcroForm
	nameFirst
	nameRoot
	nameCatalog
	nameFT
	notedNames
)

// noted returns the number of a name, or -1. It is a switch because it sees every name in the file.
func noted(name []byte) int {
	switch string(name) {
	case "JS":
		return nameJS
	case "JavaScript":
		return nameJavaScript
	case "AA":
		return nameAA
	case "OpenAction":
		return nameOpenAction
	case "Launch":
		return nameLaunch
	case "XFA":
		return nameXFA
	case "EF":
		return nameEF
	case "EmbeddedFile":
		return nameEmbeddedFile
	case "URI":
		return nameURI
	case "SubmitForm":
		return nameSubmitForm
	case "GoToR":
		return nameGoToR
	case "GoToE":
		return nameGoToE
	case "ImportData":
		return nameImportData
	case "RichMedia", "Flash":
		return nameRichMedia
	case "JBIG2Decode":
		return nameJBIG2
	case "U3D", "PRC":
		return name3D
	case "AcroForm":
		return nameAcroForm
	case "First":
		return nameFirst
	case "Root":
		return nameRoot
	case "Catalog":
		return nameCatalog
	case "FT":
		return nameFT
	}
	return -1
}

type nameSet uint32

func (s nameSet) has(names ...int) bool {
	for _, name := range names {
		if s&(1<<name) != 0 {
			return true
		}
	}
	return false
}

// nameCounts counts the noted names in all versions of all objects.
type nameCounts struct {
	of [notedNames]int
	// escaped counts those written with #xx, which none of them needs.
	escaped int
}

// scanObjects reads whatever looks like an object, also inside streams: an offset can point anywhere.
func (d *Document) scanObjects() {
	for at := 0; d.work >= 0; {
		i := bytes.Index(d.data[at:], []byte("obj"))
		if i < 0 {
			return
		}
		start := at + i
		at = start + len("obj")
		for range 2 {
			if start = numberBefore(d.data, start); start < 0 {
				break
			}
		}
		if start >= 0 {
			d.readObject(start)
		}
	}
}

// numberBefore returns the start of the number that only white space parts from end, or -1.
func numberBefore(data []byte, end int) int {
	for end > 0 && classes[data[end-1]] == space {
		end--
	}
	start := end
	for start > 0 && isDigit(data[start-1]) {
		start--
	}
	if start == end {
		return -1
	}
	return start
}

// readObject reads the object whose header is at an offset, if there is one.
func (d *Document) readObject(offset int) *object {
	offset, end := token(d.data, offset)
	number, ok := integer(d.data[offset:end])
	start, end := token(d.data, end)
	generation, _ := integer(d.data[start:end])
	keyword := skipSpace(d.data, end)
	if i := bytes.IndexByte(d.data[start:end], 'o'); i > 0 {
		keyword = start + i
	}
	if !d.spend(max(keyword, end)-offset) || !ok || !hasPrefix(d.data[keyword:], "obj") {
		return nil
	}
	o, end := d.addObject(number, d.data, keyword+len("obj"))
	if o == nil {
		return nil
	}
	o.offset, o.generation = offset, generation
	if at := skipSpace(d.data, end); d.spend(at-end) && hasPrefix(d.data[at:], "stream") {
		o.stream = streamStart(d.data, at+len("stream"))
	}
	return o
}

func streamStart(data []byte, at int) int {
	end := at
	for end < min(len(data), at+16) && (data[end] == ' ' || data[end] == '\t') {
		end++
	}
	for _, lineEnd := range [...]string{"\r\n", "\n", "\r"} {
		if hasPrefix(data[end:], lineEnd) {
			return end + len(lineEnd)
		}
	}
	return at
}

// addObject makes the value at an offset in data the latest version of an object.
func (d *Document) addObject(number int, data []byte, at int) (o *object, end int) {
	if len(d.objects) >= maxObjects {
		d.skip(OverLimit)
		return nil, at
	}
	raw, names, end := d.readValue(data, at)
	if len(raw) == 0 {
		return nil, end
	}
	if len(d.slab) == 0 {
		d.slab = make([]object, min(16+len(d.objects), 1024))
	}
	o, d.slab = &d.slab[0], d.slab[1:]
	*o = object{number: number, raw: raw, names: names, earlier: d.latest[number]}
	d.objects = append(d.objects, o)
	d.latest[number], d.current[number] = o, o
	return o, end
}

// readValue returns the value at an offset, and notes the names in it.
func (d *Document) readValue(data []byte, at int) (raw []byte, names nameSet, end int) {
	start, end, whole := span(data, at, func(name []byte) {
		n := noted(name)
		if n < 0 && len(name) > len("#41") {
			if n = noted(decodeName(name)); n >= 0 {
				d.names.escaped++
			}
		}
		if n >= 0 {
			names |= 1 << n
			d.names.of[n]++
		}
	})
	d.repaired = d.repaired || !whole
	read := end
	if start < end && (isDigit(data[start]) || data[start] == '+') {
		// It was looked at whether a reference follows.
		_, read = token(data, end)
		read = skipSpace(data, read)
	}
	if !d.spend(read - at + stepCost) {
		return nil, 0, end
	}
	return data[start:end], names, end
}

// unpackObjectStreams reads every stream that could serve as one, whatever type it declares.
func (d *Document) unpackObjectStreams() {
	for _, container := range d.objects {
		if container.stream == 0 || !container.names.has(nameFirst) {
			continue
		}
		content := d.decode(container.value())
		first := d.get(container.value(), "First").intOr(0)
		if first <= 0 || first > len(content) {
			continue
		}
		for index, at := content[:first], 0; d.work >= 0; {
			var number, offset int
			var ok bool
			if number, offset, at, ok = readPair(index, at); !ok {
				break
			}
			if o, _ := d.addObject(number, content, min(first+offset, len(content))); o != nil {
				o.packed, o.container, o.offset = true, container.number, container.offset
				if o.earlier != nil && o.earlier.offset > o.offset {
					d.current[number] = o.earlier
				}
			}
		}
	}
}

// readPair reads two numbers, neither of them negative.
func readPair(data []byte, at int) (a, b, end int, ok bool) {
	start, end := token(data, at)
	if a, ok = integer(data[start:end]); !ok {
		return 0, 0, at, false
	}
	start, end = token(data, end)
	b, ok = integer(data[start:end])
	return a, b, end, ok && a >= 0 && b >= 0
}
