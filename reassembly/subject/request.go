// Package subject holds the plain types that reassembly produces and detectors judge.
package subject

// Header is one HTTP header field, with folded lines joined and the value trimmed.
type Header struct {
	Name, Value []byte
}

// Part is one part of a multipart/form-data body.
type Part struct {
	Name     []byte
	Filename []byte
	// Value is empty for a part that every server takes for a file. That is carved as a File.
	Value []byte
}

// Request is an HTTP request as the client sent it. Only the body's transfer
// and content codings are undone.
type Request struct {
	Method  []byte
	Target  []byte
	Headers []Header
	// Body is, for multipart/form-data, only what precedes the first boundary.
	Body  []byte
	Parts []Part
	// Residue is what a server that reads the body another way would also see: the raw
	// bytes of a coded or ambiguously typed body, or else the headers of its parts. It ends with
	// the last of a body that is over the limit.
	Residue []byte
}

// Is reports whether the header has the given name, which must be in lower case.
func (h *Header) Is(name string) bool {
	if len(h.Name) != len(name) {
		return false
	}
	for i, c := range h.Name {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != name[i] {
			return false
		}
	}
	return true
}

// Lookup returns the value of the first header with the given lower-case name, or nil.
func Lookup(headers []Header, name string) []byte {
	for i := range headers {
		if headers[i].Is(name) {
			return headers[i].Value
		}
	}
	return nil
}
