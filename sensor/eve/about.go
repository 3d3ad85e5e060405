package eve

import (
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/subject"
)

// About is what an alert, a fileinfo event or a health line concerns. Any part may be missing.
type About struct {
	// App is the protocol that carried it, unless there is a Transaction.
	App         flow.App
	Transaction *http1.Transaction
	Event       event.Event
	File        *subject.File
	Stored      bool
}

func (e *Encoder) txID(a About) {
	if a.Transaction != nil {
		e.number(`,"tx_id":`, int64(a.Transaction.ID))
	} else if a.Event != nil {
		e.number(`,"tx_id":`, int64(a.Event.TxID()))
	}
}

// carrier appends the objects of the protocol that carried something, and its name.
func (e *Encoder) carrier(o Origin, a About) {
	if tx := a.Transaction; tx != nil {
		if a.App = flow.HTTP; tx.Framed {
			a.App = flow.HTTP2
		}
		e.http(tx, tx.Request.Target, tx.Protocol, a.File != nil && o.From == tx.Client)
	} else if a.Event != nil {
		e.eventObjects(a.Event)
	}
	if a.App != flow.Unknown {
		e.word(`,"app_proto":`, a.App.String())
	}
}

// FileInfo appends a fileinfo event for a file that o.From sent.
func (e *Encoder) FileInfo(o Origin, a About) {
	e.envelope(o, "fileinfo")
	e.carrier(o, a)
	e.file(`,"fileinfo":`, o, a)
	e.end()
}

func (e *Encoder) file(key string, o Origin, a About) {
	file := a.File
	e.object(key, func() {
		e.text(`,"filename":`, file.Name)
		e.word(`,"magic":`, file.MediaType)
		e.boolean(`,"gaps":`, file.Gaps)
		if file.Incomplete == "" {
			e.raw(`,"state":"CLOSED"`)
			e.hex(`,"md5":`, file.MD5)
			e.hex(`,"sha1":`, file.SHA1)
		} else {
			e.raw(`,"state":"TRUNCATED"`)
		}
		e.hex(`,"sha256":`, file.SHA256[:])
		e.boolean(`,"stored":`, a.Stored)
		e.number(`,"size":`, file.Size)
		// A whole file in a range is the one that the range completed.
		if tx := a.Transaction; tx != nil && o.From != tx.Client && tx.Range.Raw != nil && (file.Incomplete != "" || tx.Range.Whole()) {
			e.number(`,"start":`, tx.Range.Start)
			e.number(`,"end":`, tx.Range.End)
		}
		e.txID(a)
	})
}
