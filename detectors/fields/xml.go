package fields

import "bytes"

// interruptions are the markup that a parser takes out of an element's text.
var interruptions = [...]struct {
	start, end []byte
	isText     bool
}{
	{[]byte("<![CDATA["), []byte("]]>"), true},
	{[]byte("<!--"), []byte("-->"), false},
	{[]byte("<?"), []byte("?>"), false},
}

// xml reads each text node and quoted attribute, then visits the document whole,
// because entity declarations, scripts and object graphs are attacks made of
// markup. It checks no grammar, and returns false if it read nothing.
func (e *Extractor) xml(document []byte) bool {
	if !e.descend("xml") {
		return false
	}
	var element []byte
	for rest := document; len(rest) > 0; {
		if rest = e.elementText(element, rest); len(rest) > 0 {
			element = rest[1 : 1+hostChar.span(rest[1:])]
			rest = e.attributes(element, rest[1+len(element):])
		}
	}
	e.popStep()
	e.whole(document)
	return true
}

// elementText reads the text up to the next tag as one value, and returns the rest from that tag on.
func (e *Extractor) elementText(element, rest []byte) []byte {
	text := e.buffer(len(rest))
	for more := true; more; {
		end := bytes.IndexByte(rest, '<')
		if end < 0 {
			end = len(rest)
		}
		text, rest, more = append(text, rest[:end]...), rest[end:], false
		for i := range interruptions {
			if kind := &interruptions[i]; bytes.HasPrefix(rest, kind.start) {
				var inside []byte
				inside, rest, _ = bytes.Cut(rest[len(kind.start):], kind.end)
				if more = true; kind.isText {
					text = append(text, inside...)
				} else {
					e.encodedRuns(inside)
				}
				break
			}
		}
	}
	e.xmlValue(element, bytes.TrimSpace(text))
	return rest
}

// attributes reads the quoted values in a tag and returns what follows the tag.
func (e *Extractor) attributes(element, tag []byte) []byte {
	for {
		at := bytes.IndexAny(tag, `>"'`)
		if at < 0 {
			return nil
		}
		if tag[at] == '>' {
			return tag[at+1:]
		}
		var value []byte
		value, tag, _ = bytes.Cut(tag[at+1:], tag[at:at+1])
		e.xmlValue(element, value)
	}
}

func (e *Extractor) xmlValue(element, value []byte) {
	e.pushName(element)
	e.value(value)
	e.popName()
}
