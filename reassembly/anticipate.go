package reassembly

import (
	"weir/reassembly/packet"
	"weir/reassembly/prefetch"
)

// Lookahead is how many packets before its turn one is best given to Anticipate.
const Lookahead = 8

// anticipation is what is known of the packets that are soon to come.
type anticipation struct {
	// guesses holds, by the ends of packets' serials, what is probably their flow.
	guesses [256]*session
	// latest is a ring of the payloads that have yet to be fetched.
	latest [Lookahead / 2]struct {
		session *session
		payload []byte
	}
	count uint
}

// Anticipate begins to fetch what a later packet needs into the processor's cache: at once its
// flow, and some calls later, when that is there to say whether it will be read, its payload.
func (e *Engine) Anticipate(p *packet.Packet) {
	a := &e.anticipation
	a.count++
	slot := &a.latest[a.count%uint(len(a.latest))]
	if s := slot.session; s != nil && !s.ignored {
		prefetch.Bytes(slot.payload)
	}
	s := e.table.guess(&p.Key)
	if slot.session, slot.payload, a.guesses[uint8(p.Serial)] = s, p.Payload, s; s != nil {
		prefetch.Value(s)
	}
}

// find returns a packet's session, or nil.
func (e *Engine) find(p *packet.Packet) *session {
	if s := e.anticipation.guesses[uint8(p.Serial)]; s != nil && s.Key.Is(&p.Key) && s.Reason == 0 {
		return s
	}
	return e.table.find(&p.Key)
}
