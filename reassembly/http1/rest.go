package http1

import "weir/reassembly/packet"

// Between exchanges a Conn rests: it gives its readers back to the Parser, so that a connection
// that is merely kept alive takes next to no memory.

func (c *Conn) rest() {
	if c.sides != nil && c.tunnel == nil && c.sides[0].blank() && c.sides[1].blank() {
		c.offsets = [2]int64{c.sides[0].offset, c.sides[1].offset}
		c.giveReadersBack()
	}
}

// blank reports whether a reader knows nothing but its offset.
func (r *reader) blank() bool {
	return r.state == atStart && r.probeLeft == 0 && len(r.partial) == 0 && len(r.unanswered) == 0
}

func (c *Conn) giveReadersBack() {
	if c.sides != nil {
		for side := range c.sides {
			r := &c.sides[side]
			*r = reader{unanswered: r.unanswered[:0]}
		}
		c.parser.readers.Give(c.sides)
	}
	c.sides = nil
}

func (c *Conn) wake() {
	if c.sides == nil {
		c.takeReaders()
	}
}

func (c *Conn) takeReaders() {
	c.sides = c.parser.readers.Take()
	for side := range packet.Side(2) {
		r := &c.sides[side]
		r.conn, r.side, r.offset = c, side, c.offsets[side]
	}
}
