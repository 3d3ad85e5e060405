package reassembly

import (
	"weir/reassembly/packet"
	"weir/reassembly/prefetch"
)

// Lookahead is how many packets before its turn one is best given to Anticipate.
const Lookahead = 8

// anticipated is a packet on its way to the engine, and what is probably its flow.
type anticipated struct {
	session *session
	payload []byte
}

// Anticipate begins to fetch what a later packet needs into the processor's cache: at once
// its flow, and some calls later, when that is there to say whether it will be read, its payload.
func (e *Engine) Anticipate(p *packet.Packet) {
	e.anticipations++
	slot := &e.anticipated[e.anticipations%uint(len(e.anticipated))]
	if s := slot.session; s != nil && !s.ignored && len(slot.payload) > 0 {
		prefetch.Bytes(slot.payload[:min(len(slot.payload), 1536)])
	}
	if slot.session, slot.payload = e.table.guess(&p.Key), p.Payload; slot.session != nil {
		prefetch.Value(slot.session)
	}
}
