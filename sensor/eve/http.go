package eve

import (
	"bytes"
	"slices"

	"weir/reassembly/http1"
)

// HTTP appends an http event.
func (e *Encoder) HTTP(o Origin, tx *http1.Transaction) {
	e.envelope(o, "http")
	e.number(`,"tx_id":`, int64(tx.ID))
	target, protocol := tx.Request.Target, tx.Protocol
	// Suricata ends a URL at its first blank, and takes the rest of the line for the protocol.
	if url, rest, blank := bytes.Cut(target, []byte(" ")); blank && !tx.Framed {
		target, protocol = url, slices.Concat(rest, []byte(" "), protocol)
	}
	e.http(tx, target, protocol, false)
	e.end()
}

// maxRepeated bounds the request's fields in the events of an upload, which may have
// thousands of files. The http event has them whole.
const maxRepeated = 512

// http appends the http object. For an upload it has no response, since that may or may not have begun.
func (e *Encoder) http(tx *http1.Transaction, target, protocol []byte, ofUpload bool) {
	field := func(key string, value []byte) {
		if ofUpload {
			value = value[:min(len(value), maxRepeated)]
		}
		e.field(key, value)
	}
	e.object(`,"http":`, func() {
		if field(`,"hostname":`, tx.Hostname); tx.Port != 0 {
			e.number(`,"http_port":`, int64(tx.Port))
		}
		field(`,"url":`, target)
		field(`,"http_user_agent":`, tx.UserAgent)
		field(`,"xff":`, tx.ForwardedFor)
		field(`,"http_refer":`, tx.Referer)
		field(`,"http_method":`, tx.Request.Method)
		if tx.Request.Method != nil {
			e.field(`,"protocol":`, protocol)
		} else {
			e.field(`,"protocol":`, tx.ResponseProtocol)
		}
		if !ofUpload {
			e.response(tx)
		}
	})
}

func (e *Encoder) response(tx *http1.Transaction) {
	contentType, _, _ := bytes.Cut(tx.ContentType, []byte(";"))
	e.field(`,"http_content_type":`, contentType)
	if r := &tx.Range; r.Raw != nil {
		e.object(`,"content_range":`, func() {
			e.field(`,"raw":`, r.Raw)
			e.number(`,"start":`, r.Start)
			if e.number(`,"end":`, r.End); r.Size >= 0 {
				e.number(`,"size":`, r.Size)
			}
		})
	}
	if tx.Status != 0 {
		e.number(`,"status":`, int64(tx.Status))
	}
	e.field(`,"redirect":`, tx.Location)
	e.number(`,"length":`, tx.Length)
}
