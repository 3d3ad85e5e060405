// Package ftp reads FTP's control connections, and carves files from the data connections that they announce.
package ftp

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"weir/reassembly/app"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/lines"
	"weir/reassembly/packet"
)

const (
	maxUnanswered = 64
	// maxText bounds a command's argument, and all the text of its replies.
	maxText          = 4096
	maxReplyLines    = 64
	exchangeOverhead = 256
)

const (
	// ownVerbs are those that no other protocol begins a line with.
	ownVerbs = "PASV EPSV LPSV PORT EPRT LPRT STOR STOU APPE CWD XCWD CDUP PWD XPWD SYST FEAT TYPE NLST MLSD MLST MDTM " +
		"PBSZ PROT OPTS CLNT MKD XMKD RMD XRMD RNFR RNTO ABOR "
	sharedVerbs = "USER RETR LIST DELE STAT NOOP QUIT AUTH HELP SIZE REST MODE STRU ALLO REIN SMNT HOST LANG CCC MFMT HASH RANG PRET XCUP "
	// secretVerbs may carry credentials. So may a line that is no known command, of which nothing is logged.
	secretVerbs = "PASS ACCT SITE ADAT MIC CONF ENC"
)

var (
	telling = lines.NewVerbs(ownVerbs)
	secret  = lines.NewVerbs(secretVerbs)
	known   = lines.NewVerbs(ownVerbs + sharedVerbs + secretVerbs)
)

// Protocol returns FTP. tls reads the data connections that are protected.
func Protocol(tls app.Protocol) app.Protocol {
	return app.Protocol{
		App: flow.FTP, Transport: packet.TCP, Recognise: lines.Recogniser(recognise),
		Open: func(client packet.Side, out app.Sink) app.Stream {
			c := &control{client: client, out: out, tls: tls}
			c.session.Start(c, out)
			return &c.session
		},
	}
}

func recognise(client, server []byte) bool {
	code, _ := lines.Code(server)
	if verb, argument := known.Cut(client); verb != "" && (code != 0 || lines.AreCommands(client)) {
		if code != 0 && (verb == "USER" || verb == "RETR") || verb == "AUTH" && asksForTLS(argument) || lines.Any(client, telling.Begin) {
			return true
		}
	}
	return code != 0 && lines.Any(server, lines.TellsFTP)
}

func asksForTLS(mechanism []byte) bool {
	return lines.HasPrefix(mechanism, "TLS") || lines.HasPrefix(mechanism, "SSL")
}

// exchange is a command that awaits its last reply.
type exchange struct {
	event.FTP
	replySize int
	// transfer is the one that the command announces or starts.
	transfer *transfer
}

type control struct {
	session lines.Session
	client  packet.Side
	out     app.Sink
	tls     app.Protocol
	// proven is set once the server has answered as no mail server would.
	proven bool

	waiting []*exchange
	count   uint64
	held    int
	// continued is the code of a reply whose last line is still to come.
	continued int
	// password is kept out of the replies that are logged.
	password []byte

	// next holds the settings for the next transfer, and announced is the connection that it will use.
	next      order
	announced *transfer
}

func (c *control) Bulk(packet.Side, []byte) int { return 0 }

func (c *control) Line(from packet.Side, line []byte) {
	switch {
	case from != c.client:
		c.proven = c.proven || lines.TellsFTP(line)
		c.reply(line)
	case !c.proven && lines.BeginsMail(line):
		c.session.Reconsider(from.Peer(), from, line)
	default:
		c.command(line)
	}
}

func (c *control) begin(command string) *exchange {
	if len(c.waiting) == maxUnanswered {
		c.finish()
	}
	x := &exchange{FTP: event.FTP{ID: c.count, Command: command}}
	c.waiting, c.count, c.held = append(c.waiting, x), c.count+1, c.held+exchangeOverhead
	return x
}

// finish ends the oldest exchange.
func (c *control) finish() {
	x := c.waiting[0]
	c.waiting, c.held = slices.Delete(c.waiting, 0, 1), c.held-exchangeOverhead-len(x.Argument)-x.replySize
	if x.Command != "" || x.Codes != nil {
		c.out.Event(c.client, &x.FTP)
	}
}

func (c *control) command(line []byte) {
	// Telnet's interrupt sequence may precede ABOR.
	for len(line) > 0 && (line[0] >= 0xF0 || line[0] == ' ') {
		line = line[1:]
	}
	if len(lines.Trim(line)) == 0 {
		return
	}
	verb, argument := known.Cut(line)
	x := c.begin(verb)
	if verb == "" || secret[verb] != "" {
		if verb == "PASS" {
			c.password = bytes.Clone(argument[:min(len(argument), maxText)])
		}
		return
	}
	x.Argument, x.CommandCut = string(argument[:min(len(argument), maxText)]), len(argument) > maxText
	c.held += len(x.Argument)
	c.obey(x, argument)
}

func (c *control) obey(x *exchange, argument []byte) {
	switch x.Command {
	case "AUTH":
		c.session.Upgrading = asksForTLS(argument)
	case "PROT":
		c.next.protected = !lines.HasPrefix(argument, "C")
	case "TYPE":
		c.next.text = lines.HasPrefix(argument, "A")
	case "MODE":
		c.next.framed = !lines.HasPrefix(argument, "S")
	case "REST", "RANG":
		offset, _, _ := strings.Cut(x.Argument, " ")
		c.next.partial = strings.Trim(offset, "0") != ""
	case "PASV", "EPSV", "LPSV":
		x.transfer = c.newTransfer()
	case "PORT", "EPRT", "LPRT":
		x.Active, x.transfer = true, c.newTransfer()
		x.DataPort = c.expect(c.client, x.transfer, parseEndpoint(argument))
	case "RETR", "STOR", "STOU", "APPE", "LIST", "NLST", "MLSD":
		c.start(x)
	case "ABOR":
		c.amend(c.announced, func(o *order) { o.aborted = true })
	}
}

func (c *control) reply(line []byte) {
	code, more := lines.Code(line)
	if c.continued == 0 && code == 0 {
		return
	}
	x, text := c.addressee(code), lines.Trim(line)
	if c.continued != 0 && code != c.continued {
		code, more = c.continued, true
	} else if text = text[min(len(text), 4):]; c.continued == 0 {
		c.heed(x, code, text)
		if len(x.Codes) < maxReplyLines {
			x.Codes = append(x.Codes, strconv.Itoa(code))
		}
	}
	c.note(x, code, text)
	if c.continued = 0; more {
		c.continued = code
	} else if code >= 200 {
		c.finish()
	}
}

// addressee returns the exchange that a reply belongs to, which is new if none waits.
func (c *control) addressee(code int) *exchange {
	if len(c.waiting) == 0 {
		c.begin("")
	}
	// These name their command, which puts the two sides in step again after a loss.
	if c.continued == 0 && 227 <= code && code <= 229 {
		for range slices.IndexFunc(c.waiting, func(x *exchange) bool { return strings.HasSuffix(x.Command, "SV") }) {
			c.finish()
		}
	}
	// A greeting answers nothing, even if the client did not wait for it.
	if c.continued == 0 && code == 220 && c.waiting[0].ID == 0 && c.waiting[0].Command != "" && c.waiting[0].Command != "HOST" {
		greeting := c.begin("")
		c.waiting = slices.Insert(c.waiting[:len(c.waiting)-1], 0, greeting)
	}
	return c.waiting[0]
}

func (c *control) heed(x *exchange, code int, text []byte) {
	switch {
	case code == 234:
		c.session.Upgrading = true
	case 227 <= code && code <= 229:
		if x.transfer == nil || !strings.HasSuffix(x.Command, "SV") {
			x.transfer = c.newTransfer()
		}
		x.DataPort = c.expect(c.client.Peer(), x.transfer, parseEndpoint(text))
	case code < 200 && x.transfer != nil:
		x.transfer.spent = true
		if size, ok := parseSize(text); ok && x.Command == "RETR" {
			c.amend(x.transfer, func(o *order) { o.size = size })
		}
	case code < 400:
	case x.Command == "AUTH":
		c.session.Upgrading = false
	case x.Command == "REST" || x.Command == "RANG":
		c.next.partial = false
	case x.Command == "MODE":
		c.next.framed = false
	case x.Command == "PROT":
		c.next.protected = false
	default:
		c.withdraw(x)
	}
}

func (c *control) note(x *exchange, code int, text []byte) {
	// Servers quote a command that they do not understand, and send security data as replies.
	quoting, security := 500 <= code && code <= 504, code == 235 || code == 334 || code == 335 || code >= 600
	switch {
	case len(text) == 0 || quoting || security || x.Command == "SITE" || len(c.password) > 0 && bytes.Contains(text, c.password):
	case len(x.Replies) == maxReplyLines || x.replySize+len(text) > maxText:
		x.ReplyCut = true
	default:
		x.Replies, x.replySize, c.held = append(x.Replies, string(text)), x.replySize+len(text), c.held+len(text)
	}
}

func (c *control) Gap(packet.Side, int64) {
	c.continued = 0
	c.Close()
}

func (c *control) Close() {
	for len(c.waiting) > 0 {
		c.finish()
	}
}

func (c *control) Held() int { return c.held + cap(c.password) }
