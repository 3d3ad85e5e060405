package reassembly

import (
	"bytes"

	"weir/reassembly/app"
	"weir/reassembly/dns"
	"weir/reassembly/flow"
	"weir/reassembly/ftp"
	"weir/reassembly/http2"
	"weir/reassembly/lines"
	"weir/reassembly/mail"
	"weir/reassembly/packet"
	"weir/reassembly/smb"
	"weir/reassembly/tftp"
	"weir/reassembly/tls"
)

// protocols lists those that are told by content, beside HTTP. Each Engine has its own.
func protocols(secrets tls.Secrets) []app.Protocol {
	secure := tls.Protocol(secrets)
	return []app.Protocol{
		// A layer opens HTTP/2 itself, since it shares the parser and the handler of HTTP/1.
		{App: flow.HTTP2, Transport: packet.TCP, Recognise: http2.Recognise},
		secure, dns.TCP, dns.UDP, ftp.Protocol(secure), tftp.Protocol, smb.Protocol, mail.SMTP, mail.IMAP, mail.POP3, lines.LongOpening,
		{App: flow.SSH, Transport: packet.TCP, Recognise: recogniseSSH, Open: func(packet.Side, app.Sink) app.Stream { return opaque{} }},
	}
}

// recogniseSSH takes both banners, so that one side alone cannot end the inspection of a flow.
func recogniseSSH(o *app.Opening) (client packet.Side, ok bool) {
	banner := []byte("SSH-")
	return o.Client, bytes.HasPrefix(o.Bytes[0], banner) && bytes.HasPrefix(o.Bytes[1], banner)
}

// opaque is a conversation with nothing to inspect.
type opaque struct{}

func (opaque) Data(packet.Side, []byte) {}
func (opaque) Gap(packet.Side, int64)   {}
func (opaque) End(packet.Side)          {}
func (opaque) Close()                   {}
func (opaque) Done() bool               { return true }
func (opaque) Held() int                { return 0 }
