package keylog

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"weir/reassembly/tls"
)

// maxLine leaves room for the premaster secret of an 8192-bit key exchange.
const maxLine = 4096

// form is what a line with some label holds. A size of 0 is any.
type form struct {
	label  tls.Label
	idSize int
	sizes  [2]int
}

var (
	masterSize = [2]int{48, 48}
	hashSizes  = [2]int{32, 48}

	forms = map[string]form{
		"CLIENT_RANDOM":                   {tls.Master, 32, masterSize},
		"PMS_CLIENT_RANDOM":               {label: tls.Premaster, idSize: 32},
		"RSA":                             {tls.RSAPremaster, 8, masterSize},
		"SESSION-ID":                      {tls.SessionMaster, 0, masterSize},
		"CLIENT_EARLY_TRAFFIC_SECRET":     {tls.ClientEarly, 32, hashSizes},
		"CLIENT_HANDSHAKE_TRAFFIC_SECRET": {tls.ClientHandshake, 32, hashSizes},
		"SERVER_HANDSHAKE_TRAFFIC_SECRET": {tls.ServerHandshake, 32, hashSizes},
		"CLIENT_TRAFFIC_SECRET_0":         {tls.ClientTraffic, 32, hashSizes},
		"SERVER_TRAFFIC_SECRET_0":         {tls.ServerTraffic, 32, hashSizes},
	}
)

// parser reads a key log in pieces of any size.
type parser struct {
	// input takes the file's bytes, and decodes them by their byte-order mark.
	input io.WriteCloser
	found func(tls.Name, []byte)

	line                       []byte
	lines, good, bad, firstBad int
	size                       int
}

func newParser(found func(tls.Name, []byte)) *parser {
	p := &parser{found: found}
	p.input = transform.NewWriter(p, unicode.BOMOverride(transform.Nop))
	return p
}

// Write takes decoded text.
func (p *parser) Write(text []byte) (int, error) {
	p.size += len(text)
	for rest := text; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			p.extend(rest)
			break
		}
		p.extend(rest[:end])
		if p.endLine(); rest[end] == '\n' {
			p.lines++
		}
		rest = rest[end+1:]
	}
	return len(text), nil
}

func (p *parser) extend(text []byte) {
	p.line = append(p.line, text[:min(len(text), maxLine+1-len(p.line))]...)
}

func (p *parser) finish() {
	_ = p.input.Close() // only Write could fail it
	p.endLine()
}

func (p *parser) endLine() {
	if !p.readLine() {
		if p.bad++; p.bad == 1 {
			p.firstBad = p.lines + 1
		}
	}
	p.line = p.line[:0]
}

// readLine reports whether the line, as far as it has come, makes sense.
func (p *parser) readLine() bool {
	text, _, _ := strings.Cut(string(p.line), "#")
	words := strings.FieldsFunc(strings.ToUpper(text), func(r rune) bool {
		return r <= ' ' || r > '~' || r == ',' || r == ';' || r == ':' || r == '"'
	})
	if len(words) == 5 && words[3] == "MASTER-KEY" { // RSA Session-ID:… Master-Key:…
		words = []string{words[1], words[2], words[4]}
	}
	if len(words) != 3 || len(text) > maxLine {
		return len(words) == 0
	}
	id, idErr := hex.DecodeString(words[1])
	secret, secretErr := hex.DecodeString(words[2])
	f, wanted := forms[words[0]]
	name := tls.Name{Label: f.label}
	if idErr != nil || secretErr != nil || copy(name.ID[:], id) != len(id) || f.idSize != 0 && len(id) != f.idSize ||
		f.sizes[0] != 0 && len(secret) != f.sizes[0] && len(secret) != f.sizes[1] {
		return false
	}
	if p.good++; wanted {
		p.found(name, secret)
	}
	return true
}

// isHopeless reports whether so much has been read without a secret that it is no key log.
func (p *parser) isHopeless() bool { return p.good == 0 && p.size > 1<<20 }

// verdict judges a file by its finished lines.
func (p *parser) verdict(path string, warn func(string)) error {
	switch {
	case p.isHopeless() || p.good == 0 && p.bad > 1:
		return fmt.Errorf("%s: no line is a TLS secret; give the file that SSLKEYLOGFILE names, not a private key or a capture", path)
	case p.bad > 0:
		warn(fmt.Sprintf("%s: line %d is not a TLS secret and was skipped (%d in all)", path, p.firstBad, p.bad))
	case p.good == 0:
		warn(path + ": the key log holds no secret yet")
	}
	return nil
}
