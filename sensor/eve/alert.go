package eve

import (
	"strconv"

	"weir/reassembly/http1"
	"weir/rules/verdict"
)

// Position is a packet's place in the captures.
type Position struct {
	Capture string
	// Packet counts from 1 within the capture, as Wireshark does.
	Packet uint64
}

// Alert appends an alert on a transaction's request or, if file.File is set, on a file in it.
func (e *Encoder) Alert(o Origin, at Position, alert *verdict.Alert, tx *http1.Transaction, file File) {
	e.envelope(o, "alert")
	e.number(`,"pcap_cnt":`, int64(at.Packet))
	e.text(`,"pcap_filename":`, at.Capture)
	e.number(`,"tx_id":`, int64(tx.ID))
	e.object(`,"alert":`, func() {
		e.raw(`,"action":"allowed","gid":1`)
		e.number(`,"signature_id":`, int64(alert.SID))
		e.raw(`,"rev":1`)
		e.text(`,"signature":`, alert.Signature)
		e.text(`,"category":`, alert.Category)
		e.number(`,"severity":`, int64(alert.Severity))
		e.value(`,"metadata":`, map[string][]string{
			"basis": alert.Basis, "detector": alert.Detectors(), "score": {strconv.FormatFloat(alert.Score, 'f', 3, 64)},
		})
		e.object(`,"context":`, func() { e.value(`,"findings":`, alert.Evidence) })
	})
	toServer := o.From == tx.Client
	e.http(tx, file.File != nil && toServer)
	if file.File != nil {
		e.file(`,"files":[`, tx, o.From, file)
		e.raw("]")
	}
	e.raw(`,"app_proto":"http"`)
	if toServer {
		e.raw(`,"direction":"to_server"`)
	} else {
		e.raw(`,"direction":"to_client"`)
	}
	e.end()
}
