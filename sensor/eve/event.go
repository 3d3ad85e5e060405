package eve

import "weir/reassembly/event"

// Event appends the event of a protocol other than HTTP.
func (e *Encoder) Event(o Origin, message event.Event) {
	if _, isDNS := message.(*event.DNS); isDNS {
		o.From = o.Flow.Client // for answers too, as Suricata has it
	}
	e.envelope(o, message.Type())
	e.eventObjects(message)
	e.end()
}

// eventObjects appends what an event has beyond its envelope.
func (e *Encoder) eventObjects(message event.Event) {
	switch m := message.(type) {
	case *event.DNS:
		e.dns(m)
	case *event.TLS:
		e.tls(m)
	case *event.ClientHello:
		e.clientHello(m)
	case *event.FTP:
		e.ftp(m)
	case *event.FTPData:
		e.ftpData(m)
	case *event.TFTP:
		e.tftp(m)
	case *event.Mail:
		e.mail(m)
	case *event.SMB:
		e.smb(m)
	}
}
