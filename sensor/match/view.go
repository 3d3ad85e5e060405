package match

import (
	"encoding/binary"
	"time"

	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/rules/signature"
)

// icmpRest is the part of an ICMP header that a packet's payload begins with.
const icmpRest = 4

// view is one direction of a flow as a signature.Subject.
type view struct {
	flow  *flow.Flow
	state *state
	from  packet.Side
	// These are nil unless they are being inspected.
	packet *packet.Packet
	tx     *http1.Transaction
	file   *subject.File

	head head
	name []byte
}

func (v *view) Buffer(b signature.Buffer, n int) ([]byte, bool) {
	st := v.state
	switch {
	case signature.Method <= b && b <= signature.ResponseField:
		if v.tx == nil {
			return nil, false
		}
		return v.head.buffer(v.tx, v.from == v.tx.Client, b, n)
	case b == signature.Raw:
		return present(st.sides[v.from].window.Bytes())
	case b == signature.FileName && v.file != nil:
		v.name = append(v.name[:0], v.file.Name...)
		return v.name, true
	case b == signature.DNSQuery && st.dns != nil && !st.dns.IsResponse() && n < len(st.dns.Questions):
		return st.dns.Questions[n].Name, true
	case b == signature.SSHProtocol, b == signature.SSHSoftware:
		protocol, software, ok := banner(st.sides[v.from].window.Bytes())
		if b == signature.SSHProtocol {
			return protocol, ok
		}
		return software, ok
	case b == signature.SourceAddress:
		return v.flow.Key.IP(v.from).AsSlice(), true
	case b == signature.DestinationAddress:
		return v.flow.Key.IP(v.from.Peer()).AsSlice(), true
	}
	return present(tlsBuffer(st.hello, st.tls, b, n))
}

func present(data []byte) ([]byte, bool) { return data, len(data) > 0 }

func tlsBuffer(hello *event.ClientHello, answer *event.TLS, b signature.Buffer, n int) []byte {
	if hello != nil {
		switch b {
		case signature.SNI:
			return hello.SNI
		case signature.JA3:
			return hello.JA3
		case signature.JA3Hash:
			return hello.JA3Hash
		case signature.JA4:
			return hello.JA4
		}
	}
	switch {
	case answer == nil:
	case b == signature.JA3S:
		return answer.JA3S
	case b == signature.JA3SHash:
		return answer.JA3SHash
	case answer.Certificate == nil:
	case b == signature.Certificates && n < len(answer.Certificate.Chain):
		return answer.Certificate.Chain[n]
	case b == signature.CertSubject:
		return answer.Certificate.Subject
	case b == signature.CertIssuer:
		return answer.Certificate.Issuer
	case b == signature.CertSerial:
		return answer.Certificate.Serial
	case b == signature.CertFingerprint:
		return answer.Certificate.Fingerprint
	}
	return nil
}

func (v *view) Number(field signature.Field) (int64, bool) {
	f, st := v.flow, v.state
	switch field {
	case signature.Established:
		if v.isEstablished() {
			return 1, true
		}
		return 0, true
	case signature.ClientStream:
		return st.sides[f.Client].streamed + 1, f.Key.Proto == packet.TCP
	case signature.ServerStream:
		return st.sides[f.Client.Peer()].streamed + 1, f.Key.Proto == packet.TCP
	case signature.FlowAge:
		return (f.Last - f.Start) / int64(time.Second), true
	case signature.DNSOpcode:
		if st.dns == nil {
			return 0, false
		}
		return int64(st.dns.Opcode()), true
	case signature.TLSVersion, signature.TLSState, signature.CertNotBefore, signature.CertNotAfter:
		return v.tlsNumber(field)
	}
	if v.packet == nil {
		return 0, false
	}
	return packetNumber(v.packet, field)
}

// isEstablished takes a TCP flow's data for proof of a handshake that was not seen.
func (v *view) isEstablished() bool {
	f, p := v.flow, v.packet
	if f.Key.Proto != packet.TCP {
		return f.Packets[v.from.Peer()] > 0
	}
	return p == nil || p.Flags&packet.SYN == 0 && (p.Flags&packet.ACK != 0 || f.PayloadBytes > 0)
}

func (v *view) tlsNumber(field signature.Field) (int64, bool) {
	hello, answer := v.state.hello, v.state.tls
	switch {
	case field == signature.TLSVersion && v.from == v.flow.Client && hello != nil:
		return int64(hello.Version.Final()), true
	case answer == nil:
		return int64(event.SawClientHello), field == signature.TLSState && hello != nil
	case field == signature.TLSState:
		return int64(answer.State), true
	case field == signature.TLSVersion:
		return int64(answer.Version.Final()), answer.Version != 0
	case answer.Certificate == nil:
		return 0, false
	case field == signature.CertNotBefore:
		return answer.Certificate.NotBefore.Unix(), true
	}
	return answer.Certificate.NotAfter.Unix(), true
}

func packetNumber(p *packet.Packet, field signature.Field) (int64, bool) {
	isTCP, isICMP := p.Key.Proto == packet.TCP, p.Key.Proto == packet.ICMP || p.Key.Proto == packet.ICMPv6
	switch field {
	case signature.PayloadSize:
		return int64(len(payloadOf(p))), true
	case signature.TTL:
		return int64(p.TTL), true
	case signature.IPID:
		return int64(p.ID), p.Key.Version == 4
	case signature.TCPFlags:
		return int64(p.Flags), isTCP
	case signature.TCPSeq:
		return int64(p.Seq), isTCP
	case signature.TCPAck:
		return int64(p.Ack), isTCP
	case signature.TCPWindow:
		return int64(p.Window), isTCP
	case signature.ICMPType:
		return int64(p.ICMPType), isICMP
	case signature.ICMPCode:
		return int64(p.ICMPCode), isICMP
	}
	// Echo, timestamp, information and address mask messages are numbered.
	t := p.ICMPType
	numbered := p.Key.Proto == packet.ICMP && (t == 0 || t == 8 || 13 <= t && t <= 18) || p.Key.Proto == packet.ICMPv6 && (t == 128 || t == 129)
	if !numbered || len(p.Payload) < icmpRest {
		return 0, false
	}
	return int64(binary.BigEndian.Uint16(p.Payload[2*(field-signature.ICMPID):])), true
}
