// Package mail carves attachments from SMTP, IMAP and POP3.
//
// A message flows through a chain of bodies as it arrives: an entity reads a header and picks
// what follows it, which is parts, a decoder, another entity or at last a file. The standard
// library's readers pull their input, and refuse much that mail programs open.
package mail

import (
	"slices"

	"weir/reassembly/app"
	"weir/reassembly/event"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

const (
	maxDepth = 32
	maxFiles = 4096
	// maxListed bounds each list of an event, and maxRepeated each list that is logged with every file.
	maxListed, maxRepeated = 256, 8
	maxName                = 1024
	// bodyOverhead stands for the fixed size of one link of the chain.
	bodyOverhead = 256
)

// body is a link of the chain.
type body interface {
	// write lends the next bytes.
	write(data []byte)
	gap()
	// close is the last call. whole is set if the end was seen.
	close(whole bool)
	held() int
}

// message is what the bodies of one message share.
type message struct {
	out    app.Sink
	from   packet.Side
	facts  event.Mail
	listed int
	files  int
	root   body
}

// begin starts a whole message, with its header.
func (m *message) begin() {
	m.facts.Begun, m.root = true, &entity{message: m}
}

// end closes the message, if one has begun.
func (m *message) end(whole bool) {
	if m.root != nil {
		m.root.close(whole)
		m.root = nil
	}
	// No file's event says so, since the cuts decide which files are still held back now.
	m.facts.Ended = whole
}

func (m *message) list(list *[]string, item string) {
	if item != "" && len(*list) < maxListed {
		*list, m.listed = append(*list, item), m.listed+len(item)+16
	}
}

// admit reports whether there is room for one more file.
func (m *message) admit(name string) bool {
	if m.files++; m.files > maxFiles {
		m.out.Oddity(oddity.MailTooManyFiles)
		return false
	}
	m.list(&m.facts.Attachments, name)
	return true
}

// carrier returns what is logged with a file.
func (m *message) carrier() *event.Mail {
	facts := m.facts
	for _, list := range [...]*[]string{&facts.RcptTo, &facts.To, &facts.Cc, &facts.Attachments} {
		*list = slices.Clip((*list)[:min(len(*list), maxRepeated)])
	}
	return &facts
}

// held is zero for a nil message.
func (m *message) held() int {
	if m == nil {
		return 0
	}
	held := bodyOverhead + m.listed + len(m.facts.MailFrom) + len(m.facts.From) + len(m.facts.MessageID)
	if m.root != nil {
		held += m.root.held()
	}
	return held
}

func bounded(text []byte) string { return string(text[:min(len(text), maxName)]) }
