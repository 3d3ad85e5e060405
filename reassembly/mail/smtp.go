package mail

import (
	"bytes"
	"strconv"

	"weir/reassembly/app"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/lines"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

// SMTP is the protocol of that name, and LMTP.
var SMTP = app.Protocol{
	App: flow.SMTP, Transport: packet.TCP, Recognise: lines.Recogniser(recogniseSMTP),
	Open: func(client packet.Side, out app.Sink) app.Stream {
		s := &smtp{client: client, out: out}
		s.session.Start(s, out)
		return &s.session
	},
}

var (
	hellos    = lines.NewVerbs("EHLO HELO LHLO")
	smtpVerbs = lines.NewVerbs("EHLO HELO LHLO MAIL RCPT DATA BDAT RSET QUIT STARTTLS X-ANONYMOUSTLS")
)

func recogniseSMTP(client, server []byte) bool {
	if hellos.Begin(client) || lines.HasPrefix(client, "MAIL FROM:") || lines.HasPrefix(client, "RCPT TO:") {
		return true
	}
	// A greeting alone proves nothing: an FTP server may put any words in its own.
	return lines.TellsSMTP(server) || lines.Greets(server) && (lines.Any(client, lines.BeginsMail) || lines.Any(server, lines.TellsSMTP))
}

type smtpState uint8

const (
	commands smtpState = iota
	// asked follows DATA. The message is taken to come next unless the server refuses, since that side may be unseen.
	asked
	refused
	invited
	dotted
	chunked
)

type smtp struct {
	session lines.Session
	client  packet.Side
	out     app.Sink

	helo  string
	count uint64
	// message is the open transaction, or nil.
	message *message
	state   smtpState
	dots    dots
	// chunk is what is left of a BDAT, and last is set if the message ends with it.
	chunk int64
	last  bool
	// adrift is set once the end or the start of a message may have been missed.
	adrift bool
	// proven is set once the server has accepted a command.
	proven bool
}

func (s *smtp) transaction() *message {
	if s.message == nil {
		s.message = &message{out: s.out, from: s.client, facts: event.Mail{ID: s.count, Helo: s.helo}}
		s.count++
	}
	return s.message
}

func (s *smtp) content() body {
	if m := s.transaction(); m.root == nil {
		m.begin()
	}
	return s.message.root
}

func (s *smtp) finish(whole bool) {
	if m := s.message; m != nil {
		m.end(whole)
		s.out.Event(s.client, &m.facts)
	}
	s.message, s.state, s.chunk = nil, commands, 0
}

func (s *smtp) Bulk(from packet.Side, data []byte) int {
	switch {
	case from != s.client:
		return 0
	case s.chunk > 0:
		n := min(s.chunk, int64(len(data)))
		s.content().write(data[:n])
		s.consume(n)
		return int(n)
	case s.state == asked || s.state == invited:
		s.state, s.dots, s.adrift = dotted, dots{}, false
	case s.state != dotted || s.adrift:
		return 0
	}
	return s.readDotted(data)
}

func (s *smtp) consume(n int64) {
	if s.chunk -= n; s.chunk == 0 && s.last {
		s.finish(true)
	}
}

func (s *smtp) readDotted(data []byte) int {
	used, ended := s.dots.read(data, s.content())
	if ended {
		if s.finish(true); s.dots.bareLF {
			s.out.Oddity(oddity.MailAmbiguousEnd)
			s.adrift = true
		}
	}
	return used
}

// suggestsFTP reports whether a line makes it likelier that the server is one of FTP.
func (s *smtp) suggestsFTP(from packet.Side, line []byte) bool {
	if from != s.client {
		return lines.TellsFTP(line)
	}
	return !s.adrift && (s.message == nil || s.message.root == nil) && lines.BeginsTransfer(line)
}

func (s *smtp) Line(from packet.Side, line []byte) {
	if !s.proven && s.suggestsFTP(from, line) {
		s.session.Reconsider(s.client.Peer(), from, line)
		return
	}
	if from != s.client {
		s.reply(line)
		return
	}
	verb, argument := smtpVerbs.Cut(lines.Unindent(line))
	certain := verb == "MAIL" && lines.HasPrefix(argument, "FROM:") || verb == "QUIT" && len(argument) == 0
	switch {
	case !s.adrift || certain:
	case s.state == dotted:
		s.readDotted(line)
		return
	case s.state == chunked && verb != "BDAT":
		s.content().write(line)
		return
	case verb == "" && isField(line):
		s.state, s.dots = dotted, dots{}
		s.readDotted(line)
		return
	}
	s.command(verb, argument)
}

func (s *smtp) command(verb string, argument []byte) {
	if s.session.Upgrading = false; s.state == refused {
		s.state = commands
	}
	switch verb {
	case "EHLO", "HELO", "LHLO":
		s.finish(false)
		s.helo = bounded(bytes.TrimSpace(argument))
	case "MAIL":
		s.finish(false)
		s.transaction().facts.MailFrom, s.adrift = path(argument), false
	case "RCPT":
		m := s.transaction()
		m.list(&m.facts.RcptTo, path(argument))
	case "DATA":
		s.state = asked
	case "BDAT":
		words := append(bytes.Fields(argument), nil, nil)
		if size, err := strconv.ParseInt(string(words[0]), 10, 64); err == nil && size >= 0 {
			s.state, s.chunk, s.last, s.adrift = chunked, size, lines.HasPrefix(words[1], "LAST"), false
			s.consume(0)
		}
	case "RSET", "QUIT":
		s.finish(false)
	case "STARTTLS", "X-ANONYMOUSTLS":
		s.session.Upgrading = true
	}
}

// path returns the address in "FROM:<a@b> SIZE=1" without the parameters, of which AUTH is a credential.
func path(argument []byte) string {
	_, text, _ := bytes.Cut(argument, []byte(":"))
	text = bytes.TrimSpace(text)
	if end := bytes.IndexByte(text, '>'); end >= 0 && text[0] == '<' {
		return bounded(text[:end+1])
	}
	text, _, _ = bytes.Cut(text, []byte(" "))
	return bounded(text)
}

func (s *smtp) reply(line []byte) {
	code, _ := lines.Code(line)
	s.proven = s.proven || code == 250
	// With pipelining, the replies to earlier commands come after DATA too. The last is its own.
	switch {
	case code == 354 && s.state != dotted && s.state != chunked:
		s.state = invited
	case code >= 400:
		if s.session.Upgrading = false; s.state == asked {
			s.state = refused
		}
	case code != 0 && s.state == refused:
		s.state = asked
	}
}

func (s *smtp) Gap(from packet.Side, size int64) {
	if from != s.client {
		if s.state == refused {
			s.state = asked
		}
		return
	}
	if s.state == asked || s.state == invited {
		s.state = dotted
	}
	if s.state == dotted || s.state == chunked {
		s.content().gap()
	}
	if 0 <= size && size <= s.chunk && s.chunk > 0 {
		s.consume(size)
		return
	}
	s.chunk, s.dots, s.adrift = 0, dots{}, true
}

func (s *smtp) Close() {
	if s.count == 0 && s.helo != "" {
		s.transaction()
	}
	s.finish(false)
}

func (s *smtp) Held() int { return len(s.helo) + s.message.held() }
