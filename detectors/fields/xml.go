package fields

import "bytes"

var cdataStart, cdataEnd = []byte("<![CDATA["), []byte("]]>")

// xml reads each text node and quoted attribute, then visits the document whole,
// because entity declarations, scripts and object graphs are attacks made of
// markup. It checks no grammar, and returns false if it read nothing.
func (e *Extractor) xml(document []byte) bool {
	if !e.descend("xml") {
		return false
	}
	var element []byte
	for rest := document; len(rest) > 0; {
		var text []byte
		switch {
		case bytes.HasPrefix(rest, cdataStart):
			text, rest, _ = bytes.Cut(rest[len(cdataStart):], cdataEnd)
		case rest[0] == '<':
			element = rest[1 : 1+span(rest[1:], hostChar)]
			rest = e.attributes(element, rest[1+len(element):])
			continue
		default:
			end := bytes.IndexByte(rest, '<')
			if end < 0 {
				end = len(rest)
			}
			text, rest = rest[:end], rest[end:]
		}
		e.xmlValue(element, bytes.TrimSpace(text))
	}
	e.popStep()
	e.whole(document)
	return true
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
