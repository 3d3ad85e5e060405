package eve

import (
	"maps"
	"strconv"

	"weir/rules/verdict"
)

// Position is a packet's place in the captures. It is zero for live traffic.
type Position struct {
	Capture string
	// Packet counts from 1 within the capture, as Wireshark does.
	Packet uint64
}

// Alert appends an alert on something that o.From sent.
func (e *Encoder) Alert(o Origin, at Position, alert *verdict.Alert, blocked bool, a About) {
	if e.envelope(o, "alert"); at.Packet > 0 {
		e.number(`,"pcap_cnt":`, int64(at.Packet))
		e.text(`,"pcap_filename":`, at.Capture)
	}
	e.txID(a)
	e.alertObject(o, alert, blocked)
	if e.carrier(o, a); a.File != nil {
		e.file(`,"files":[`, o, a)
		e.raw("]")
	}
	client := o.Flow.Client
	if a.Transaction != nil {
		client = a.Transaction.Client
	}
	if o.From == client {
		e.raw(`,"direction":"to_server"`)
	} else {
		e.raw(`,"direction":"to_client"`)
	}
	e.end()
}

func (e *Encoder) alertMembers(alert *verdict.Alert, blocked bool) {
	if blocked {
		e.raw(`,"action":"blocked"`)
	} else {
		e.raw(`,"action":"allowed"`)
	}
	e.number(`,"gid":`, int64(max(alert.GID, 1)))
	e.number(`,"signature_id":`, int64(alert.SID))
	e.number(`,"rev":`, int64(max(alert.Rev, 1)))
	e.text(`,"signature":`, alert.Signature)
	e.text(`,"category":`, alert.Category)
	if e.number(`,"severity":`, int64(alert.Severity)); len(alert.References) > 0 {
		e.value(`,"references":`, alert.References)
	}
	if e.value(`,"metadata":`, metadataOf(alert)); len(alert.Evidence) > 0 {
		e.object(`,"context":`, func() { e.value(`,"findings":`, alert.Evidence) })
	}
}

func (e *Encoder) alertObject(o Origin, alert *verdict.Alert, blocked bool) {
	e.object(`,"alert":`, func() {
		e.alertMembers(alert, blocked)
		e.sourceAndTarget(o, alert.Target)
	})
}

func metadataOf(alert *verdict.Alert) map[string][]string {
	metadata := map[string][]string{}
	maps.Copy(metadata, alert.Metadata)
	if metadata["basis"] = alert.Basis; len(alert.Evidence) > 0 {
		metadata["detector"], metadata["score"] = alert.Detectors(), []string{strconv.FormatFloat(alert.Score, 'f', 3, 64)}
	}
	if len(alert.Related) > 0 {
		var related []string
		for _, sid := range alert.Related {
			related = append(related, strconv.FormatUint(uint64(sid), 10))
		}
		metadata["related_sid"] = related
	}
	return metadata
}

// sourceAndTarget names the attacker and the victim, if a rule says which is which.
func (e *Encoder) sourceAndTarget(o Origin, target string) {
	attacker := o.From
	switch target {
	case "":
		return
	case "src_ip":
		attacker = o.From.Peer()
	}
	e.object(`,"source":`, func() { e.endpoint(`,"ip":`, `,"port":`, o.Flow, attacker) })
	e.object(`,"target":`, func() { e.endpoint(`,"ip":`, `,"port":`, o.Flow, attacker.Peer()) })
}
