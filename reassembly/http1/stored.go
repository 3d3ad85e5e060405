package http1

import (
	"bytes"
	"errors"
	"os"
	"strconv"

	"weir/reassembly/carve"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
)

// ParseStored parses one request as labelled data sets store it: the body is all
// that follows the head, whatever the framing headers say. It returns nil if raw
// holds no request.
func ParseStored(raw []byte) *subject.Request {
	var found firstRequest
	conn := NewParser(carve.Options{Disk: noDisk{}}).NewConn(true, &found)
	for raw = bytes.TrimLeft(raw, "\r\n"); len(raw) > 0; {
		var line []byte
		line, raw, _ = bytes.Cut(raw, []byte("\n"))
		name, _, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\r")), []byte(":"))
		if len(line) == 0 || string(line) == "\r" {
			break
		}
		if header := (subject.Header{Name: name}); !header.Is("content-length") && !header.Is("transfer-encoding") {
			conn.Data(0, line)
			conn.Data(0, []byte("\n"))
		}
	}
	if len(raw) > 0 {
		conn.Data(0, []byte("Content-Length: "+strconv.Itoa(len(raw))+"\n"))
	}
	conn.Data(0, []byte("\n"))
	conn.Data(0, raw)
	conn.Close()
	return found.request
}

type firstRequest struct {
	NoHooks
	request *subject.Request
}

func (f *firstRequest) Request(tx *Transaction) {
	if f.request == nil {
		f.request = &tx.Request
	}
}

func (*firstRequest) File(*Transaction, packet.Side, *subject.File) {}
func (*firstRequest) Transaction(*Transaction)                      {}
func (*firstRequest) Oddity(oddity.Name)                            {}

type noDisk struct{}

func (noDisk) Create() (*os.File, error) { return nil, errors.ErrUnsupported }
func (noDisk) Room() error               { return errors.ErrUnsupported }
