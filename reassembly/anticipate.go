package reassembly

import (
	"weir/reassembly/packet"
	"weir/reassembly/prefetch"
)

// What a packet needs is fetched in three stages, each of which tells the next where to look: its
// slot in the index, its flow and, if that is read at all, its payload. They lie stride packets apart.
const stride = 4

// Lookahead is how many packets before its turn one is best given to Anticipate.
const Lookahead = 3 * stride

// anticipation is what is known of the packets that are soon to come.
type anticipation struct {
	// guesses holds, by the ends of packets' serials, what is probably their flow.
	guesses [256]*session
	// coming is a ring, of which count numbers the latest.
	coming [4 * stride]struct {
		payload []byte
		hash    uint32
		serial  uint8
		from    packet.Side
	}
	count uint
}

// Anticipate begins to fetch what a later packet needs into the processor's cache.
func (e *Engine) Anticipate(p *packet.Packet) {
	a := &e.anticipation
	const ring = uint(len(a.coming))
	a.count++
	first, second, third := &a.coming[a.count%ring], &a.coming[(a.count-stride)%ring], &a.coming[(a.count-2*stride)%ring]

	first.payload, first.from, first.hash, first.serial = p.Payload, p.From, e.table.hash(&p.Key), uint8(p.Serial)
	e.table.anticipate(first.hash)

	s := e.table.guess(second.hash)
	if a.guesses[second.serial] = s; s != nil {
		prefetch.Value(s)
	}

	if s := a.guesses[third.serial]; s != nil && !s.ignored {
		if prefetch.Slice(third.payload); e.tap != nil {
			e.tap.Anticipate(&s.Flow, third.from, len(third.payload))
		}
	}
}

// find returns a packet's session, or nil.
func (e *Engine) find(p *packet.Packet) *session {
	if s := e.anticipation.guesses[uint8(p.Serial)]; s != nil && s.Key.Is(&p.Key) && s.Reason == 0 {
		return s
	}
	return e.table.find(&p.Key)
}
