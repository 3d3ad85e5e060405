package mail

import (
	"bytes"

	"weir/reassembly/app"
	"weir/reassembly/flow"
	"weir/reassembly/lines"
	"weir/reassembly/packet"
)

// POP3 is the protocol of that name.
var POP3 = app.Protocol{
	App: flow.POP3, Transport: packet.TCP, Recognise: lines.Recogniser(recognisePOP3),
	Open: func(client packet.Side, out app.Sink) app.Stream {
		p := &pop3{client: client, out: out}
		p.session.Start(p, out)
		return &p.session
	},
}

var pop3Verbs = lines.NewVerbs("USER PASS APOP AUTH CAPA STLS STAT LIST UIDL RETR TOP DELE NOOP RSET QUIT UTF8 LANG")

// Redis answers +OK too, but to other commands, and with nothing after it.
func recognisePOP3(client, server []byte) bool {
	if !bytes.HasPrefix(server, []byte("+OK")) {
		return false
	}
	verb, _ := pop3Verbs.Cut(client)
	return verb != "" && verb != "AUTH" || bytes.HasPrefix(server, []byte("+OK "))
}

const maxUnanswered = 4096

// pop3 takes whatever follows a +OK for a message, so that it needs only the server's side.
// A list of messages is then a text with no header, in which nothing is found.
type pop3 struct {
	session lines.Session
	client  packet.Side
	out     app.Sink

	// excerpts says of each unanswered command whether it is TOP, and excerpt of the last answered.
	excerpts []bool
	excerpt  bool
	count    uint64
	message  *message
	dots     dots
	// adrift is set once the message's end may have been missed.
	adrift bool
}

func (p *pop3) Bulk(from packet.Side, data []byte) int {
	if from == p.client || p.message == nil || p.adrift {
		return 0
	}
	return p.read(data)
}

func (p *pop3) read(data []byte) int {
	used, ended := p.dots.read(data, p.message.root)
	if ended {
		p.finish(!p.excerpt)
	}
	return used
}

func (p *pop3) finish(whole bool) {
	if p.message != nil {
		p.message.end(whole)
	}
	p.message, p.adrift = nil, false
}

func (p *pop3) Line(from packet.Side, line []byte) {
	if from == p.client {
		verb, _ := pop3Verbs.Cut(line)
		if p.session.Upgrading = verb == "STLS"; verb != "" && len(p.excerpts) < maxUnanswered {
			p.excerpts = append(p.excerpts, verb == "TOP")
		}
		return
	}
	text := lines.Trim(line)
	failed := bytes.HasPrefix(text, []byte("-ERR"))
	switch {
	case failed || string(text) == "+OK" || bytes.HasPrefix(text, []byte("+OK ")):
		p.finish(false)
		if p.excerpt = false; len(p.excerpts) > 0 {
			p.excerpt, p.excerpts = p.excerpts[0], p.excerpts[1:]
		}
		p.session.Upgrading = p.session.Upgrading && !failed
	case p.message != nil:
		p.read(line)
	case string(text) != "+" && !bytes.HasPrefix(text, []byte("+ ")):
		p.message, p.dots = &message{out: p.out, from: from}, dots{}
		p.message.facts.ID, p.count = p.count, p.count+1
		p.message.begin()
		p.read(line)
	}
}

func (p *pop3) Gap(from packet.Side, _ int64) {
	if p.excerpts = nil; from != p.client && p.message != nil {
		p.message.root.gap()
		p.dots, p.adrift = dots{}, true
	}
}

func (p *pop3) Close()    { p.finish(false) }
func (p *pop3) Held() int { return cap(p.excerpts) + p.message.held() }
