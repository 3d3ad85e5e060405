package mail

import (
	"bytes"
	"slices"
	"strconv"

	"weir/reassembly/app"
	"weir/reassembly/flow"
	"weir/reassembly/lines"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

// IMAP is the protocol of that name.
var IMAP = app.Protocol{
	App: flow.IMAP, Transport: packet.TCP, Recognise: lines.Recogniser(recogniseIMAP),
	Open: func(client packet.Side, out app.Sink) app.Stream {
		i := &imap{client: client, out: out}
		i.session.Start(i, out)
		return &i.session
	},
}

var imapVerbs = lines.NewVerbs("CAPABILITY LOGIN AUTHENTICATE STARTTLS SELECT EXAMINE APPEND FETCH UID COMPRESS")

const maxTag = 32

// cutTag splits a command or a reply. The tag is empty if the line has none.
func cutTag(line []byte) (tag, rest []byte) {
	for i, c := range line[:min(len(line), maxTag)] {
		if c == ' ' {
			return line[:i], line[i+1:]
		}
		if c < '*' || c > 'z' {
			break
		}
	}
	return nil, nil
}

func recogniseIMAP(client, server []byte) bool {
	if untagged, ok := bytes.CutPrefix(server, []byte("* ")); ok {
		_, fetched := cutFetch(untagged)
		return fetched || lines.HasPrefix(untagged, "OK ") || lines.HasPrefix(untagged, "PREAUTH ") || lines.HasPrefix(untagged, "CAPABILITY ")
	}
	// Tags are counted, which sets them apart from the commands of other protocols.
	tag, command := cutTag(client)
	return len(server) == 0 && imapVerbs.Begin(command) && lines.AreCommands(client) && bytes.ContainsAny(tag, "0123456789")
}

// literal is the counted bytes that follow a line which ends in {size}.
type literal struct {
	left int64
	// message takes the bytes, and is nil if they are of no interest.
	message *message
	// continues is set if the next line is the rest of the same command or reply.
	continues bool
}

type imap struct {
	session lines.Session
	client  packet.Side
	out     app.Sink

	literals [2]literal
	count    uint64
	// tag and verb are those of the latest command. unconfirmed is set while its literal awaits the server's consent.
	tag         []byte
	verb        string
	unconfirmed bool
	// compressTag is that of a COMPRESS command.
	compressTag string

	fetching
}

// cutLiteral returns a line without the {size} at its end. waits is unset for {size+}.
func cutLiteral(line []byte) (before []byte, size int64, waits, ok bool) {
	text, ok := bytes.CutSuffix(lines.Trim(line), []byte("}"))
	if !ok {
		return line, 0, false, false
	}
	open := bytes.LastIndexByte(text, '{')
	digits, eager := bytes.CutSuffix(text[open+1:], []byte("+"))
	n, err := strconv.ParseUint(string(digits), 10, 62)
	if open < 0 || err != nil {
		return line, 0, false, false
	}
	return bytes.TrimRight(text[:open], " ~"), int64(n), !eager, true
}

func (i *imap) newMessage(from packet.Side) *message {
	m := &message{out: i.out, from: from}
	m.facts.ID, i.count = i.count, i.count+1
	return m
}

func (i *imap) Bulk(from packet.Side, data []byte) int {
	l := &i.literals[from]
	n := min(l.left, int64(len(data)))
	if n > 0 {
		if l.message != nil {
			l.message.root.write(data[:n])
		}
		i.consume(from, n)
	}
	return int(n)
}

func (i *imap) consume(from packet.Side, n int64) {
	l := &i.literals[from]
	if from == i.client {
		i.unconfirmed = false
	}
	if l.left -= n; l.left > 0 || l.message == nil {
		return
	}
	if l.message != i.sliced.message {
		l.message.end(true)
	} else if i.sliced.last {
		i.endSlices(true)
	}
	l.message = nil
}

func (i *imap) Line(from packet.Side, line []byte) {
	continued := i.literals[from].continues
	text, size, waits, hasLiteral := cutLiteral(line)
	var m *message
	if from == i.client {
		if i.command(line, continued); hasLiteral && i.verb == "APPEND" {
			m = i.newMessage(from)
			m.begin()
		}
	} else {
		if !continued {
			hasLiteral = i.reply(line) && hasLiteral
		}
		if i.number > 0 {
			i.learn(text)
		}
		if hasLiteral && i.number > 0 {
			m = i.fetched(from, text, size)
		}
	}
	if i.literals[from] = (literal{}); hasLiteral {
		i.literals[from] = literal{left: size, message: m, continues: true}
		if i.consume(from, 0); from == i.client {
			i.unconfirmed = waits
		}
	}
}

func (i *imap) command(line []byte, continued bool) {
	if continued {
		return
	}
	// Servers take longer tags, and more kinds of byte in them, than tell the protocol.
	tag, command, _ := bytes.Cut(lines.Unindent(line), []byte(" "))
	tag, command = tag[:min(len(tag), maxTag)], lines.Unindent(command)
	i.tag = append(i.tag[:0], tag...)
	i.verb, _ = imapVerbs.Cut(command)
	i.session.Upgrading = i.verb == "STARTTLS"
	switch i.verb {
	case "COMPRESS":
		i.compressTag = string(tag)
	case "FETCH", "UID":
		i.noteSlices(command)
	}
}

var statuses = lines.NewVerbs("OK NO BAD BYE PREAUTH")

// reply reads the first line of a response. It reports whether that may have a literal: free text has none.
func (i *imap) reply(line []byte) bool {
	tag, rest := cutTag(line)
	status, _ := statuses.Cut(rest)
	i.number = 0
	switch {
	case string(tag) == "*":
		i.number, _ = cutFetch(rest)
		if renumbers := bytes.Contains(rest, []byte("[UIDVALIDITY")) || bytes.HasSuffix(lines.Trim(rest), []byte(" EXPUNGE")) ||
			lines.HasPrefix(rest, "VANISHED"); renumbers && i.number == 0 {
			i.forget()
		}
		return status == ""
	case status == "OK" && string(tag) == i.compressTag && len(tag) > 0:
		i.out.Oddity(oddity.IMAPCompressed)
		i.session.Opaque = true
	case status != "" && status != "OK" && slices.Equal(tag, i.tag):
		if i.session.Upgrading, i.compressTag = false, ""; i.unconfirmed {
			i.drop(i.client)
		}
	}
	return false
}

// drop gives up a side's literal.
func (i *imap) drop(from packet.Side) {
	if m := i.literals[from].message; m != nil && m == i.sliced.message {
		i.endSlices(false)
	} else if m != nil {
		m.end(false)
	}
	i.literals[from] = literal{}
}

func (i *imap) Gap(from packet.Side, size int64) {
	l := &i.literals[from]
	if l.message != nil {
		l.message.root.gap()
	}
	if 0 <= size && size <= l.left {
		i.consume(from, size)
	} else {
		i.drop(from)
	}
}

func (i *imap) Close() {
	i.drop(i.client)
	i.drop(i.client.Peer())
	i.endSlices(false)
}

func (i *imap) Held() int {
	held := i.structureSize + i.sliced.message.held()
	for _, l := range i.literals {
		if l.message != i.sliced.message {
			held += l.message.held()
		}
	}
	return held
}
