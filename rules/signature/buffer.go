package signature

import "strings"

// Buffer is a piece of traffic that rules can name.
type Buffer uint8

// The buffers. Those from Method to ResponseField are of an HTTP message's head.
const (
	Raw Buffer = iota
	Method
	URI
	RawURI
	RequestLine
	Host
	RawHost
	UserAgent
	Referer
	Accept
	AcceptEncoding
	AcceptLanguage
	Protocol
	Start
	Headers
	RawHeaders
	HeaderNames
	Cookie
	Connection
	ContentType
	ContentLength
	ResponseLine
	StatusCode
	StatusText
	Server
	Location
	RequestField
	ResponseField
	RequestBody
	FileData
	FileName
	DNSQuery
	SNI
	JA3
	JA3Hash
	JA4
	JA3S
	JA3SHash
	Certificates
	CertSubject
	CertIssuer
	CertSerial
	CertFingerprint
	SSHProtocol
	SSHSoftware
	SourceAddress
	DestinationAddress
	Buffers
)

// needs is what a keyword asks of its rule.
type needs struct {
	phase      Phase
	apps       App
	directions directions
}

type bufferInfo struct {
	needs
	// names are the keywords that select the buffer. modifiers move the content before them into it.
	names, modifiers string
	// letter selects the buffer after a regular expression.
	letter byte
	// repeats is set if a subject may have several, any of which may match.
	repeats bool
	// recurs is set if the buffer is part of an Outline's Shape.
	recurs bool
}

var (
	inRequest   = needs{Head, apps["http"], toServer}
	inResponse  = needs{Head, apps["http"], toClient}
	inMessage   = needs{Head, apps["http"], bothWays}
	inHello     = needs{Event, apps["tls"], toServer}
	inTLSAnswer = needs{Event, apps["tls"], toClient}
	inTLS       = needs{Event, apps["tls"], bothWays}
	inBanner    = needs{Event, apps["ssh"], bothWays}
	atFileEnd   = needs{File, anyApp, bothWays}
	inPacket    = needs{Header, anyApp, bothWays}
	anywhere    = needs{0, anyApp, bothWays}
)

var buffers = [Buffers]bufferInfo{
	Raw:                {needs: needs{Payload, anyApp, bothWays}, names: "pkt_data"},
	Method:             {needs: inRequest, names: "http.method", modifiers: "http_method", letter: 'M', recurs: true},
	URI:                {needs: inRequest, names: "http.uri", modifiers: "http_uri", letter: 'U'},
	RawURI:             {needs: inRequest, names: "http.uri.raw", modifiers: "http_raw_uri", letter: 'I'},
	RequestLine:        {needs: inRequest, names: "http.request_line http_request_line"},
	Host:               {needs: inRequest, names: "http.host", modifiers: "http_host", letter: 'W', recurs: true},
	RawHost:            {needs: inRequest, names: "http.host.raw", modifiers: "http_raw_host", letter: 'Z'},
	UserAgent:          {needs: inRequest, names: "http.user_agent", modifiers: "http_user_agent", letter: 'V', recurs: true},
	Referer:            {needs: inRequest, names: "http.referer http_referer"},
	Accept:             {needs: inRequest, names: "http.accept http_accept", recurs: true},
	AcceptEncoding:     {needs: inRequest, names: "http.accept_enc http_accept_enc", recurs: true},
	AcceptLanguage:     {needs: inRequest, names: "http.accept_lang http_accept_lang", recurs: true},
	Protocol:           {needs: inMessage, names: "http.protocol http_protocol", recurs: true},
	Start:              {needs: inMessage, names: "http.start http_start"},
	Headers:            {needs: inMessage, names: "http.header", modifiers: "http_header", letter: 'H'},
	RawHeaders:         {needs: inMessage, names: "http.header.raw", modifiers: "http_raw_header", letter: 'D'},
	HeaderNames:        {needs: inMessage, names: "http.header_names http_header_names", recurs: true},
	Cookie:             {needs: inMessage, names: "http.cookie", modifiers: "http_cookie", letter: 'C'},
	Connection:         {needs: inMessage, names: "http.connection http_connection", recurs: true},
	ContentType:        {needs: inMessage, names: "http.content_type http_content_type", recurs: true},
	ContentLength:      {needs: inMessage, names: "http.content_len http_content_len"},
	ResponseLine:       {needs: inResponse, names: "http.response_line http_response_line"},
	StatusCode:         {needs: inResponse, names: "http.stat_code", modifiers: "http_stat_code", letter: 'S', recurs: true},
	StatusText:         {needs: inResponse, names: "http.stat_msg", modifiers: "http_stat_msg", letter: 'Y'},
	Server:             {needs: inResponse, names: "http.server", recurs: true},
	Location:           {needs: inResponse, names: "http.location"},
	RequestField:       {needs: inRequest, names: "http.request_header", repeats: true},
	ResponseField:      {needs: inResponse, names: "http.response_header", repeats: true},
	RequestBody:        {needs: needs{Body, apps["http"], toServer}, names: "http.request_body", modifiers: "http_client_body", letter: 'P'},
	FileData:           {needs: needs{Content, anyApp, bothWays}, names: "file.data file_data"},
	FileName:           {needs: atFileEnd, names: "file.name"},
	DNSQuery:           {needs: needs{Event, apps["dns"], toServer}, names: "dns.query dns_query", repeats: true},
	SNI:                {needs: inHello, names: "tls.sni tls_sni"},
	JA3:                {needs: inHello, names: "ja3.string ja3_string"},
	JA3Hash:            {needs: inHello, names: "ja3.hash ja3_hash"},
	JA4:                {needs: inHello, names: "ja4.hash"},
	JA3S:               {needs: inTLSAnswer, names: "ja3s.string"},
	JA3SHash:           {needs: inTLSAnswer, names: "ja3s.hash"},
	Certificates:       {needs: inTLSAnswer, names: "tls.certs", repeats: true},
	CertSubject:        {needs: inTLSAnswer, names: "tls.cert_subject tls_cert_subject"},
	CertIssuer:         {needs: inTLSAnswer, names: "tls.cert_issuer tls_cert_issuer"},
	CertSerial:         {needs: inTLSAnswer, names: "tls.cert_serial tls_cert_serial"},
	CertFingerprint:    {needs: inTLSAnswer, names: "tls.cert_fingerprint tls_cert_fingerprint"},
	SSHProtocol:        {needs: inBanner, names: "ssh.proto ssh_proto"},
	SSHSoftware:        {needs: inBanner, names: "ssh.software ssh_software"},
	SourceAddress:      {needs: anywhere, names: "ip.src"},
	DestinationAddress: {needs: anywhere, names: "ip.dst"},
}

// responseBody is FileData under the names that hold only for HTTP responses.
var responseBody = bufferInfo{needs: needs{Content, apps["http"], toClient}, names: "http.response_body", modifiers: "http_server_body", letter: 'Q'}

// eachBuffer calls visit with every way to name a buffer.
func eachBuffer(visit func(Buffer, *bufferInfo)) {
	for b := range buffers {
		visit(Buffer(b), &buffers[b])
	}
	visit(FileData, &responseBody)
}

func init() {
	eachBuffer(func(b Buffer, info *bufferInfo) {
		for name := range strings.FieldsSeq(info.names) {
			keywords[name] = bare(func(p *parser) error { return p.selectBuffer(b, info.needs) })
		}
		for name := range strings.FieldsSeq(info.modifiers) {
			keywords[name] = bare(func(p *parser) error { return p.moveContent(b, info.needs) })
		}
	})
}

// Field is a number that rules can test.
type Field uint8

// The fields.
const (
	PayloadSize Field = iota
	TTL
	IPID
	TCPFlags
	TCPSeq
	TCPAck
	TCPWindow
	ICMPType
	ICMPCode
	ICMPID
	ICMPSeq
	// Established is 1 or 0.
	Established
	// ClientStream and ServerStream count a side's sequence numbers, that of its SYN included.
	ClientStream
	ServerStream
	// FlowAge is in seconds.
	FlowAge
	DNSOpcode
	// TLSVersion is as on the wire. TLSState holds the bits of event.TLSState.
	TLSVersion
	TLSState
	// CertNotBefore and CertNotAfter are in seconds since 1970.
	CertNotBefore
	CertNotAfter
)

// Subject is what rules are matched against. ok is false for what it does not have, and
// a rule that asks for that does not match, even if it asks that something be absent.
type Subject interface {
	// Buffer returns the nth buffer of a kind, which is valid until the next call for that kind.
	Buffer(b Buffer, n int) (data []byte, ok bool)
	Number(Field) (value int64, ok bool)
}
