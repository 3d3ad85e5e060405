package signature

import (
	"math"

	"weir/rules/signature/literal"
)

// leadKind says how a rule comes to be a candidate.
type leadKind uint8

const (
	// inBuffer is for a lead that is looked for in its own view, and for a rule that has none.
	inBuffer leadKind = iota
	// inShape is for a rule whose lead, or else some other part, is decided by a head's shape.
	inShape
	// inSentHead is inBuffer, unless the head stands in its stream as it is.
	inSentHead
	aBit
	// The leads from here on are in data that comes in pieces.
	inStream
	inBody
	// inSentBody is inBody, unless the body stands in its stream as it is.
	inSentBody
)

// pickedIn returns the phases whose groups hold the rule.
func (r *Rule) pickedIn() Phase {
	switch {
	case r.phases&Message != 0 && r.leadIs == inStream:
		return 0
	case r.phases&Message != 0, r.phases&(Body|Content) != 0 && r.leadIs < aBit:
		return Head
	}
	return r.phases
}

// chooseLead picks the content that should be seen least often. Any gives the same result.
func (p *parser) chooseLead() {
	// A head's lead makes a rule on its body a candidate for all of that.
	const wholeBody = 10
	best := math.MinInt
	for _, t := range p.parts {
		if buffers[t.view.buffer].recurs && p.variables == nil && p.lookups == nil {
			p.ofShape = append(p.ofShape, t)
		}
		for _, c := range t.checks {
			if c, ok := c.(*content); ok && p.mayLead(c, t.view) {
				worth := c.worth(t.view.buffer)
				if buffers[t.view.buffer].phase == Head && p.phases&Head == 0 {
					worth -= wholeBody
				}
				if worth > best {
					best, p.lead, p.leadView = worth, c, t.view
				}
			}
		}
	}
	// A bit that is seldom set is a better filter than a short string.
	if p.phases&(Body|Content) != 0 && p.neededBit != (name{}) && (p.lead == nil || len(p.lead.Text) < literal.MinLong) {
		p.lead, p.leadView, p.leadBit = nil, nil, p.neededBit
	}
	p.leadIs = p.leadKind()
}

func (p *parser) mayLead(c *content, in *view) bool {
	switch phase := buffers[in.buffer].phase; {
	case c.negated, phase&(Payload|Body|Content) != 0 && in.transforms != nil:
		return false
	case phase == Payload && p.phases&Message != 0:
		return c.mayBeGuest()
	default:
		return phase&p.phases != 0 || phase == Head && p.phases&(Body|Content|File) != 0
	}
}

// mayBeGuest reports whether a whole stream can be searched for the content at little cost.
func (c *content) mayBeGuest() bool { return len(c.Text) >= 4 && !new(c.pattern()).AtStart() }

func (p *parser) leadKind() leadKind {
	surveyed := p.phases&(Head|Body|Content) != 0
	switch v := p.leadView; {
	case p.leadBit != name{}:
		return aBit
	case v == nil && surveyed && p.ofShape != nil:
		return inShape
	case v == nil:
	case v.buffer == Raw:
		return inStream
	case v.buffer == FileData && !new(p.lead.pattern()).AtStart():
		return inSentBody
	case v.buffer == FileData, v.buffer == RequestBody:
		return inBody
	case surveyed && buffers[v.buffer].recurs:
		return inShape
	case surveyed && AsSent.has(v.buffer) && v.transforms == nil && p.lead.mayBeGuest():
		return inSentHead
	}
	return inBuffer
}

func (c *content) worth(in Buffer) int {
	pattern := c.pattern()
	worth := literal.Rarity(c.Text)
	if c.preferred {
		worth += 6
	}
	switch {
	case pattern.AtStart() && buffers[in].phase == Head && in != UserAgent && in != Host:
		// These all begin alike.
	case pattern.AtStart():
		worth += 2 * len(c.Text)
	case len(c.Text) < literal.MinLong:
		worth -= 4
	}
	switch in {
	case Method, StatusCode, StatusText, Protocol:
		worth -= 12
	case HeaderNames, Accept, AcceptEncoding, AcceptLanguage, Connection, ContentType, Start, RawHeaders:
		worth -= 8
	}
	return worth
}
