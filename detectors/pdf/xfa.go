package pdf

import (
	"bytes"
	"html"
	"slices"
)

// readXFA reads the scripts of an XFA form, whose XML may be split over several streams at any point.
func (d *Document) readXFA(form value) {
	var parts [][]byte
	d.reach(form, d.content.seenForms, nil, func(part value) {
		if part.isStream() {
			parts = append(parts, narrow(d.decode(part)))
		}
	})
	xml, when := slices.Concat(parts...), onOpen
	for {
		i := bytes.IndexByte(xml, '<')
		if i < 0 {
			return
		}
		var tag []byte
		tag, xml = cutTag(xml[i+1:])
		switch name, closing := localName(tag), hasPrefix(tag, "/"); string(name) {
		case "event", "calculate", "validate":
			if when = onOpen; !closing && !bytes.HasSuffix(tag, []byte("/")) {
				when = eventTrigger(name, tag)
			}
		case "script":
			if !closing && !bytes.HasSuffix(tag, []byte("/")) {
				var script []byte
				script, xml = cutText(xml)
				d.readScript(script, when)
			}
		}
	}
}

// localName returns a tag's name without its prefix.
func localName(tag []byte) []byte {
	start := 0
	for i, c := range tag {
		switch c {
		case '/', ':':
			start = i + 1
		case ' ', '\t', '\r', '\n':
			return tag[start:i]
		}
	}
	return tag[start:]
}

// cutTag splits xml, which follows an opening bracket, at the bracket that is in no attribute's value.
func cutTag(xml []byte) (tag, rest []byte) {
	if hasPrefix(xml, "!") || hasPrefix(xml, "?") {
		return nil, xml
	}
	var quote byte
	for i, c := range xml {
		switch {
		case c == '<':
			return xml[:i], xml[i:]
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == '>':
			return xml[:i], xml[i+1:]
		}
	}
	return xml, nil
}

// cutText returns the character data up to the next tag.
func cutText(xml []byte) (text, rest []byte) {
	for len(xml) > 0 {
		var part []byte
		if after, ok := bytes.CutPrefix(xml, []byte("<![CDATA[")); ok {
			part, xml, _ = bytes.Cut(after, []byte("]]>"))
		} else if hasPrefix(xml, "<!--") {
			_, xml, _ = bytes.Cut(xml, []byte("-->"))
		} else if end := bytes.IndexByte(xml, '<'); end == 0 {
			break
		} else {
			if end < 0 {
				end = len(xml)
			}
			part, xml = []byte(html.UnescapeString(string(xml[:end]))), xml[end:]
		}
		text = append(text, part...)
	}
	return text, xml
}

var userActivities = []string{"click", "change", "enter", "exit", "full", "mouseDown", "mouseUp", "mouseEnter", "mouseExit", "preOpen", "postOpen"}

func eventTrigger(element, tag []byte) trigger {
	if string(element) != "event" {
		return onField
	}
	fields := bytes.FieldsFunc(tag, func(r rune) bool { return r <= ' ' || r == '=' || r == '"' || r == '\'' })
	clicked := true // what an event is unless it says otherwise
	for i, field := range fields[:len(fields)-1] {
		if string(field) == "activity" {
			clicked = clicked && slices.Contains(userActivities, string(fields[i+1]))
		}
	}
	if clicked {
		return onClick
	}
	return onOpen
}

// narrow makes the ASCII in UTF-16 text readable as bytes, with or without a byte order mark.
func narrow(text []byte) []byte {
	if bytes.IndexByte(text, 0) < 0 {
		return text
	}
	text = bytes.TrimPrefix(bytes.TrimPrefix(text, []byte("\xfe\xff")), []byte("\xff\xfe"))
	return bytes.ReplaceAll(text, []byte{0}, nil)
}
