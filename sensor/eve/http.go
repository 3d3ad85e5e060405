package eve

import (
	"bytes"

	"weir/reassembly/http1"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
)

// HTTP appends an http event.
func (e *Encoder) HTTP(o Origin, tx *http1.Transaction) {
	e.envelope(o, "http")
	e.number(`,"tx_id":`, int64(tx.ID))
	e.http(tx, false)
	e.end()
}

// File is a file with what became of it.
type File struct {
	*subject.File
	Stored bool
}

// FileInfo appends a fileinfo event for a file that o.From sent.
func (e *Encoder) FileInfo(o Origin, tx *http1.Transaction, file File) {
	e.envelope(o, "fileinfo")
	e.http(tx, o.From == tx.Client)
	e.raw(`,"app_proto":"http"`)
	e.file(`,"fileinfo":`, tx, o.From, file)
	e.end()
}

// maxRepeated bounds the request's fields in the events of an upload, which may have
// thousands of files. The http event has them whole.
const maxRepeated = 512

// http appends the http object. For an upload it has no response, since that may or may not have begun.
func (e *Encoder) http(tx *http1.Transaction, ofUpload bool) {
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
		field(`,"url":`, tx.Request.Target)
		field(`,"http_user_agent":`, tx.UserAgent)
		field(`,"xff":`, tx.ForwardedFor)
		field(`,"http_refer":`, tx.Referer)
		field(`,"http_method":`, tx.Request.Method)
		if tx.Request.Method != nil {
			e.field(`,"protocol":`, tx.Protocol)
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

func (e *Encoder) file(key string, tx *http1.Transaction, from packet.Side, file File) {
	e.object(key, func() {
		e.text(`,"filename":`, file.Name)
		e.word(`,"magic":`, file.MediaType)
		e.boolean(`,"gaps":`, file.Gaps)
		if file.Incomplete == "" {
			e.raw(`,"state":"CLOSED"`)
		} else {
			e.raw(`,"state":"TRUNCATED"`)
		}
		e.hex(`,"md5":`, file.MD5)
		e.hex(`,"sha1":`, file.SHA1)
		e.hex(`,"sha256":`, file.SHA256[:])
		e.boolean(`,"stored":`, file.Stored)
		e.number(`,"size":`, file.Size)
		if from != tx.Client && tx.Range.Raw != nil {
			e.number(`,"start":`, tx.Range.Start)
			e.number(`,"end":`, tx.Range.End)
		}
		e.number(`,"tx_id":`, int64(tx.ID))
	})
}
