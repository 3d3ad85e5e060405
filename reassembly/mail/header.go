package mail

import (
	"bytes"
	"io"
	"mime"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"weir/reassembly/lines"
	"weir/reassembly/multipart"
)

type kind uint8

const (
	// plain is text that a mail program shows, unless it has a name or is attached.
	plain kind = iota
	opaque
	multiple
	digest
	nested
)

type encoding uint8

const (
	verbatim encoding = iota
	base64Encoded
	quotedPrintable
	uuencoded
	unknownEncoding
	// guessed is told by the content, where the header was not seen.
	guessed
)

// header is what matters of an entity's header.
type header struct {
	kind                    kind
	encoding                encoding
	boundary                []byte
	name                    string
	attached, twoBoundaries bool
}

// uncommented returns a field's value without its comments (RFC 5322, 3.2.2). Parentheses within
// a word stay, since senders leave boundaries with those unquoted.
func uncommented(value []byte) []byte {
	if bytes.IndexByte(value, '(') < 0 {
		return value
	}
	var bare []byte
	depth, quoted, escaped := 0, false, false
	for _, c := range value {
		inComment := depth > 0
		switch {
		case escaped || c == '\\':
			escaped = !escaped
		case c == '"' && !inComment:
			quoted = !quoted
		case c == '(' && !quoted && (inComment || len(bare) == 0 || strings.IndexByte(" \t;", bare[len(bare)-1]) >= 0):
			depth++
		case c == ')' && inComment:
			depth--
		}
		if !inComment && depth == 0 {
			bare = append(bare, c)
		}
	}
	return bytes.TrimSpace(bare)
}

func parseKind(mediaType []byte) kind {
	switch {
	case len(mediaType) == 0 || lines.HasPrefix(mediaType, "text/plain") || lines.HasPrefix(mediaType, "text/html"):
		return plain
	case lines.HasPrefix(mediaType, "multipart/digest"):
		return digest
	case lines.HasPrefix(mediaType, "multipart/"):
		return multiple
	case lines.HasPrefix(mediaType, "message/rfc822") || lines.HasPrefix(mediaType, "message/global"):
		return nested
	}
	return opaque
}

func parseEncoding(value []byte) encoding {
	switch value = bytes.TrimLeft(uncommented(value), `"`); {
	case lines.HasPrefix(value, "base64"):
		return base64Encoded
	case lines.HasPrefix(value, "quoted-printable"):
		return quotedPrintable
	case lines.HasPrefix(value, "x-uu") || lines.HasPrefix(value, "uu"):
		return uuencoded
	case len(value) == 0 || value[0] == '7' || value[0] == '8' || lines.HasPrefix(value, "binary"):
		return verbatim
	}
	return unknownEncoding
}

func (h *header) setType(value []byte) {
	bare := uncommented(value)
	if h.kind = parseKind(bare); h.kind == multiple || h.kind == digest {
		h.boundary, h.twoBoundaries = bytes.TrimRight(parameter(bare, "boundary"), " \t"), multipart.HasTwoBoundaries(bare)
	} else if h.name == "" {
		h.name = decodeName(parameter(value, "name"))
	}
}

func (h *header) setDisposition(value []byte) {
	h.attached = len(value) > 0 && !lines.HasPrefix(value, "inline")
	if name := decodeName(parameter(value, "filename")); name != "" {
		h.name = name
	}
}

// maxSections bounds the pieces of one parameter, each of which costs a pass over the field.
const maxSections = 32

// parameter returns a parameter's value, which RFC 2231 may have split up and encoded.
func parameter(field []byte, name string) []byte {
	if bytes.IndexByte(field, '*') < 0 {
		return multipart.Parameter(field, name)
	}
	var charset string
	value := unescape(multipart.Parameter(field, name+"*"), &charset)
	for section, whole := 0, len(value) > 0; !whole && section < maxSections; section++ {
		key := name + "*" + strconv.Itoa(section)
		if piece := multipart.Parameter(field, key); len(piece) > 0 {
			value = append(value, piece...)
		} else if piece = multipart.Parameter(field, key+"*"); len(piece) > 0 {
			value = append(value, unescape(piece, &charset)...)
		} else if section > 0 {
			break
		}
	}
	if len(value) == 0 {
		return multipart.Parameter(field, name)
	}
	if reader, err := convert(charset, bytes.NewReader(value)); err == nil && charset != "us-ascii" {
		value, _ = io.ReadAll(reader)
	}
	return value
}

// unescape reads [charset'language']percent-encoded text.
func unescape(piece []byte, charset *string) []byte {
	if fields := bytes.SplitN(piece, []byte("'"), 3); len(fields) == 3 && *charset == "" {
		*charset, piece = strings.ToLower(string(fields[0])), fields[2]
	}
	if text, err := url.PathUnescape(string(piece)); err == nil {
		return []byte(text)
	}
	return piece
}

func convert(charset string, text io.Reader) (io.Reader, error) {
	from, err := htmlindex.Get(charset)
	if err != nil {
		return nil, err
	}
	return from.NewDecoder().Reader(text), nil
}

var words = mime.WordDecoder{CharsetReader: convert}

// decodeName undoes RFC 2047, which is not allowed in a parameter and is what most programs send.
func decodeName(name []byte) string {
	if bytes.Contains(name, []byte("=?")) {
		if decoded, err := words.DecodeHeader(string(name[:min(len(name), 4*maxName)])); err == nil {
			name = []byte(decoded)
		}
	}
	return bounded(name)
}
