package dns

import (
	"bytes"
	"errors"
	"net/netip"

	"golang.org/x/net/dns/dnsmessage"

	"weir/reassembly/event"
	"weir/reassembly/oddity"
)

const (
	// maxExpansion bounds what compressed names make of a message, in memory and in the log.
	maxExpansion = 32
	// questionCost stands for the event that a question may become.
	questionCost = 256
	recordCost   = 64

	typeNULL, typeSSHFP dnsmessage.Type = 10, 44
)

type parser struct {
	dnsmessage.Parser
	room int
	// damaged is set if a record's data could not be read.
	damaged bool
}

// parse fills d with as much as can be read, and names what stopped it.
func parse(message []byte, d *event.DNS) oddity.Name {
	if len(message) < headerSize {
		return oddity.DNSMalformed
	}
	d.ID, d.Flags = be.Uint16(message), be.Uint16(message[2:])
	p := parser{room: maxExpansion * len(message)}
	message, dots := maskDots(message)
	_, err := p.Start(message)
	if err == nil {
		d.Questions, err = p.questions()
	}
	for _, at := range dots {
		if len(d.Questions) > 0 {
			d.Questions[0].Name[at] = '.'
		}
	}
	if err == nil {
		d.Answers, err = p.records(p.AnswerHeader, p.SkipAnswer)
	}
	if err == nil {
		d.Authorities, err = p.records(p.AuthorityHeader, p.SkipAuthority)
	}
	switch {
	case p.room < 0:
		return oddity.DNSTooLarge
	case err != nil || p.damaged:
		return oddity.DNSMalformed
	}
	return ""
}

// maskDots replaces the dots inside the labels of the first question, and says where in its
// name they were. Resolvers pass such names on, but the parser would refuse them.
func maskDots(message []byte) (masked []byte, dots []int) {
	const longestLabel = 63
	masked = message
	for at := headerSize; at < len(message) && message[at] != 0 && message[at] <= longestLabel && be.Uint16(message[4:]) > 0; {
		end := min(at+1+int(message[at]), len(message))
		for at++; at < end; at++ {
			if message[at] != '.' {
				continue
			}
			if dots == nil {
				masked = bytes.Clone(message)
			}
			masked[at], dots = '_', append(dots, at-headerSize-1)
		}
	}
	return masked, dots
}

func (p *parser) text(name *dnsmessage.Name) []byte {
	p.room -= int(name.Length)
	return bytes.Clone(name.Data[:name.Length-1])
}

// sectionError returns nil for the error that ends a section.
func sectionError(err error) error {
	if errors.Is(err, dnsmessage.ErrSectionDone) {
		return nil
	}
	return err
}

func (p *parser) questions() (questions []event.Question, err error) {
	for ; p.room >= 0; p.room -= questionCost {
		q, err := p.Question()
		if err != nil {
			return questions, sectionError(err)
		}
		questions = append(questions, event.Question{Name: p.text(&q.Name), Type: uint16(q.Type)})
	}
	return questions, nil
}

func (p *parser) records(next func() (dnsmessage.ResourceHeader, error), skip func() error) (records []event.Record, err error) {
	for p.room >= 0 && err == nil {
		var h dnsmessage.ResourceHeader
		if h, err = next(); err != nil {
			break
		}
		r := event.Record{Question: event.Question{Name: p.text(&h.Name), Type: uint16(h.Type)}, TTL: h.TTL}
		if h.Type == dnsmessage.TypeTXT && h.Length > 0 {
			records, err = p.appendTexts(records, r)
			continue
		}
		// An update deletes with records that have no data.
		if h.Length == 0 || !p.readData(h.Type, &r) {
			err = skip()
		}
		records = append(records, r)
	}
	return records, sectionError(err)
}

// appendTexts makes a record of each string, as Suricata does.
func (p *parser) appendTexts(records []event.Record, r event.Record) ([]event.Record, error) {
	texts, err := p.TXTResource()
	for _, text := range texts.TXT {
		if p.room -= len(r.Name) + recordCost; p.room >= 0 {
			r.Data = []byte(text)
			records = append(records, r)
		}
	}
	return records, err
}

// readData reports whether it read the data.
func (p *parser) readData(kind dnsmessage.Type, r *event.Record) bool {
	switch kind {
	case dnsmessage.TypeA:
		if a, err := p.AResource(); p.fine(err) {
			r.Data = netip.AddrFrom4(a.A).AppendTo(nil)
		}
	case dnsmessage.TypeAAAA:
		if a, err := p.AAAAResource(); p.fine(err) {
			r.Data = []byte(netip.AddrFrom16(a.AAAA).StringExpanded())
		}
	case dnsmessage.TypeCNAME:
		if c, err := p.CNAMEResource(); p.fine(err) {
			r.Data = p.text(&c.CNAME)
		}
	case dnsmessage.TypeNS:
		if n, err := p.NSResource(); p.fine(err) {
			r.Data = p.text(&n.NS)
		}
	case dnsmessage.TypePTR:
		if n, err := p.PTRResource(); p.fine(err) {
			r.Data = p.text(&n.PTR)
		}
	case dnsmessage.TypeMX:
		if m, err := p.MXResource(); p.fine(err) {
			r.Data = p.text(&m.MX)
		}
	case typeNULL, typeSSHFP:
		if u, err := p.UnknownResource(); p.fine(err) {
			r.Data = u.Data
		}
	case dnsmessage.TypeSOA:
		if s, err := p.SOAResource(); p.fine(err) {
			r.SOA = &event.SOA{
				Server: p.text(&s.NS), Mailbox: p.text(&s.MBox), Serial: s.Serial, Refresh: s.Refresh, Retry: s.Retry, Expire: s.Expire, Minimum: s.MinTTL,
			}
		}
	case dnsmessage.TypeSRV:
		if s, err := p.SRVResource(); p.fine(err) {
			r.SRV = &event.SRV{Priority: s.Priority, Weight: s.Weight, Port: s.Port, Target: p.text(&s.Target)}
		}
	}
	return r.Data != nil || r.SOA != nil || r.SRV != nil
}

func (p *parser) fine(err error) bool {
	p.damaged = p.damaged || err != nil
	return err == nil
}
