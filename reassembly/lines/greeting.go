package lines

import (
	"bytes"

	"weir/reassembly/app"
	"weir/reassembly/packet"
)

// FTP and SMTP greet alike, and their servers put up with each other's commands. So a client's
// commands tell which of them is spoken only until a reply has settled it.

const greeting = 220

var (
	mailVerbs     = NewVerbs("EHLO HELO LHLO MAIL DATA BDAT")
	transferVerbs = NewVerbs("USER PASV EPSV LPSV PORT EPRT LPRT")
)

// Unindent returns a command without the white space before it, which servers skip.
func Unindent(line []byte) []byte { return bytes.TrimLeft(line, " \t\v\f\r") }

// BeginsMail reports whether a line is one of the commands that lead to a message in SMTP.
func BeginsMail(line []byte) bool { return mailVerbs.Begin(Unindent(line)) }

// BeginsTransfer reports whether a line is one of the commands that lead to a file in FTP.
func BeginsTransfer(line []byte) bool { return transferVerbs.Begin(Unindent(line)) }

// Greets reports whether text begins as the servers of FTP and SMTP do.
func Greets(text []byte) bool {
	code, _ := Code(text)
	return code == greeting
}

// Reconsider closes the dialect, and has the protocol told anew from a line on. It is the last
// thing that the dialect's Line may do.
func (s *Session) Reconsider(server, from packet.Side, line []byte) {
	s.handOver()
	s.inner.Data(server, []byte("220\r\n"))
	s.inner.Data(from, Unindent(line))
}

// LongOpening is FTP or SMTP whose opening was too long to tell which. It waits for a line that does.
var LongOpening = app.Protocol{
	Transport: packet.TCP,
	Recognise: func(o *app.Opening) (client packet.Side, ok bool) {
		return o.Client, o.FromStart && len(o.Bytes[0])+len(o.Bytes[1]) > app.MaxOpening && Greets(o.Bytes[o.Client.Peer()])
	},
	Open: func(client packet.Side, out app.Sink) app.Stream {
		u := &undecided{server: client.Peer()}
		u.session.Start(u, out)
		return &u.session
	},
}

// TellsFTP reports whether only an FTP server would send a line.
func TellsFTP(reply []byte) bool {
	code := WordedCode(reply)
	return code == 331 || code == 230 || code == 234 || code == 227 || code == 229 || code == 257
}

// TellsSMTP reports whether only an SMTP server would send a line.
func TellsSMTP(reply []byte) bool { return WordedCode(reply) == 354 }

type undecided struct {
	session Session
	server  packet.Side
}

func (u *undecided) Line(from packet.Side, line []byte) {
	if from == u.server && (TellsFTP(line) || TellsSMTP(line)) || from != u.server && (BeginsMail(line) || BeginsTransfer(line)) {
		u.session.Reconsider(u.server, from, line)
	}
}

func (*undecided) Bulk(packet.Side, []byte) int { return 0 }
func (*undecided) Gap(packet.Side, int64)       {}
func (*undecided) Close()                       {}
func (*undecided) Held() int                    { return 0 }
