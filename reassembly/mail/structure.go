package mail

import (
	"bytes"
	"strconv"
)

// node is a word, a string or a list in an IMAP response.
type node struct {
	text []byte
	list []node
}

// at returns a list's member, or an empty node.
func (n node) at(i int) node {
	if i < len(n.list) {
		return n.list[i]
	}
	return node{}
}

func (n node) integer() int64 {
	value, _ := strconv.ParseInt(string(n.text), 10, 64)
	return value
}

// parseList reads one node. A list that the line's end interrupts has what came before.
func parseList(text []byte, depth int) (n node, rest []byte) {
	switch {
	case len(text) == 0 || depth > 2*maxDepth:
		return n, nil
	case text[0] == '(':
		for text = text[1:]; len(text) > 0 && text[0] != ')'; {
			var member node
			member, text = parseList(text, depth+1)
			n.list, text = append(n.list, member), bytes.TrimLeft(text, " \r\n")
		}
		return n, text[min(len(text), 1):]
	case text[0] == '"':
		end := 1
		for ; end < len(text) && text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		end = min(end, len(text))
		return node{text: text[1:end]}, text[min(len(text), end+1):]
	}
	end := bytes.IndexAny(text, " ()\r\n")
	if end < 0 {
		end = len(text)
	}
	return node{text: text[:end]}, text[end:]
}

// field writes a value and its list of parameters as a header has them.
func field(value []byte, parameters node) []byte {
	text := bytes.Clone(value)
	for i := 0; i+1 < len(parameters.list); i += 2 {
		text = append(append(append(text, ';'), parameters.list[i].text...), `="`...)
		text = append(append(text, parameters.list[i+1].text...), '"')
	}
	return text
}

// walk describes the leaves of a BODYSTRUCTURE (RFC 9051, 7.5.2). top is set for a message's own body.
func (f *fetching) walk(part node, section string, top bool) {
	below := func(name string) string {
		if section == "" {
			return name
		}
		return section + "." + name
	}
	if len(part.at(0).list) > 0 {
		for i := 0; len(part.at(i).list) > 0; i++ {
			f.walk(part.at(i), below(strconv.Itoa(i+1)), false)
		}
		return
	}
	const mediaType, subtype, parameters, transferEncoding, size, innerBody = 0, 1, 2, 5, 6, 8
	if len(part.list) <= size || len(section) > maxSection {
		return
	}
	d := described{size: part.at(size).integer()}
	d.header.setType(field(bytes.Join([][]byte{part.at(mediaType).text, part.at(subtype).text}, []byte("/")), part.at(parameters)))
	d.header.encoding = parseEncoding(part.at(transferEncoding).text)
	disposition := part.at(8)
	if d.header.kind == nested {
		disposition = part.at(11)
	} else if bytes.EqualFold(part.at(mediaType).text, []byte("text")) {
		disposition = part.at(9)
	}
	d.header.setDisposition(field(disposition.at(0).text, disposition.at(1)))
	if top {
		f.describe(below("TEXT"), d)
		section = below("1")
	}
	if f.describe(section, d); d.header.kind == nested {
		f.walk(part.at(innerBody), section, true)
	}
}
