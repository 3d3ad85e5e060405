package reassembly

import (
	"bytes"

	"weir/reassembly/app"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/http2"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/reassembly/websocket"
)

const (
	// maxDepth allows, say, mail with STARTTLS through a proxy that is reached over TLS.
	maxDepth = 6
	// After app.MaxOpening, or without the start, so many more segments or datagrams are tried one by one.
	maxSegmentTries  = 64
	maxDatagramTries = 8
)

// layer is one conversation of a session: its own, or one inside another. It tells the protocol
// by content, and until then tries HTTP/1, which can be found anywhere in a stream.
// It is the app.Stream of the layer around it, and the app.Sink of its protocol.
type layer struct {
	*session
	stream app.Stream
	// search is nil until there is data, and again once the protocol is known.
	search *search
	// upgrade is what HTTP/1 said would be spoken here.
	upgrade *http2.Upgrade
	depth   uint8
	// known is set once the protocol is, or the search for it has ended.
	known, gaps, tunnel bool
}

// search is the state of telling a protocol.
type search struct {
	app.Opening
	// turns says how Bytes came, so that they can be given again in that order.
	turns []turn
	tries int
}

type turn struct {
	from packet.Side
	size int
}

func (l *layer) Data(from packet.Side, data []byte) {
	switch {
	case l.known:
		l.stream.Data(from, data)
	case len(data) > 0:
		l.identify(from, data)
	}
}

func (l *layer) identify(from packet.Side, data []byte) {
	first, s := l.search == nil, l.search
	if first {
		// Most flows are told by their first segment, and so need no search of their own.
		s = l.engine.takeSearch()
		s.Flow, s.FromStart = &l.session.Flow, l.Key.Proto == packet.TCP && !l.gaps && (l.depth > 0 || l.tcp.SawStart(from))
	}
	earlier := s.Bytes[from]
	if s.Client, s.Bytes[from] = l.Client, data; s.FromStart && len(earlier) > 0 {
		s.Bytes[from] = append(earlier, data...)
	}
	protocol, client := l.recognise(&s.Opening)
	switch {
	case first && l.depth == 0 && l.mayBeExpected(from, data, protocol) && l.meetExpectation():
		l.stream.Data(from, data)
	case protocol != nil:
		l.begin(protocol, client, s)
		l.stream.Data(from, data)
	default:
		l.tryHTTP(from, data, s.FromStart)
	}
	if l.known {
		l.search, l.engine.search = nil, s
		return
	}
	l.search = s
	l.remember(from, earlier, data)
}

// takeSearch returns an empty search, which is a used one if there is one.
func (e *Engine) takeSearch() *search {
	s := e.search
	if e.search = nil; s == nil {
		return new(search)
	}
	*s = search{}
	return s
}

func (l *layer) recognise(o *app.Opening) (*app.Protocol, packet.Side) {
	if l.opensAsRequest(o) {
		return nil, 0
	}
	protocols := l.engine.protocols
	for i := range protocols {
		if protocols[i].Transport == l.Key.Proto {
			if client, ok := protocols[i].Recognise(o); ok {
				return &protocols[i], client
			}
		}
	}
	return nil, 0
}

// opensAsRequest reports whether all that was said is, or may become, an HTTP/1 request line. Web
// servers take any word for a method, so "EHLO / HTTP/1.1" must not make the rest pass for mail.
func (l *layer) opensAsRequest(o *app.Opening) bool {
	text := o.Bytes[0]
	if len(text) == 0 {
		text = o.Bytes[1]
	} else if len(o.Bytes[1]) > 0 {
		return false
	}
	text = bytes.TrimLeft(text, "\r\n")
	if l.Key.Proto != packet.TCP || len(text) > 0 && (text[0] < 'A' || text[0] > 'Z') {
		return false
	}
	line, _, whole := bytes.Cut(text, []byte("\n"))
	return !whole && o.FromStart || bytes.Contains(line, []byte(" HTTP/1."))
}

// begin hands the conversation so far to a protocol.
func (l *layer) begin(protocol *app.Protocol, client packet.Side, s *search) {
	if l.stream != nil {
		l.stream.Close()
	}
	l.known = true
	l.name(protocol.App)
	if l.castRoles(client); protocol.App == flow.HTTP2 {
		l.stream = http2.NewConn(l.engine.http, client, s.FromStart, l.upgrade, l)
	} else {
		l.stream = protocol.Open(client, l)
	}
	var given [2]int
	for _, t := range s.turns {
		l.stream.Data(t.from, s.Bytes[t.from][given[t.from]:][:t.size])
		given[t.from] += t.size
	}
}

func (l *layer) tryHTTP(from packet.Side, data []byte, fromStart bool) {
	if l.Key.Proto != packet.TCP {
		return
	}
	if l.stream == nil {
		l.stream = l.engine.http.NewConn(fromStart, l)
	}
	conn := l.stream.(*http1.Conn)
	conn.Data(from, data)
	l.known = conn.Found()
}

// remember keeps the latest data, which was only lent, or else counts a try.
func (l *layer) remember(from packet.Side, earlier, data []byte) {
	s := l.search
	if s.FromStart && len(s.Bytes[0])+len(s.Bytes[1]) <= app.MaxOpening {
		s.Bytes[from], s.turns = append(earlier, data...), append(s.turns, turn{from, len(data)})
		return
	}
	if s.FromStart && l.opensAsRequest(&s.Opening) {
		// The rest of a long line could imitate any protocol.
		l.known, l.search = true, nil
		return
	}
	s.FromStart, s.Bytes, s.turns = false, [2][]byte{}, nil
	limit := maxSegmentTries
	if l.Key.Proto != packet.TCP {
		limit = maxDatagramTries
	}
	if s.tries++; s.tries == limit {
		if l.known, l.search = true, nil; l.stream == nil {
			l.stream = opaque{}
		}
	}
}

func (l *layer) Gap(from packet.Side, size int64) {
	if l.gaps = true; l.search != nil {
		l.search.FromStart, l.search.Bytes, l.search.turns = false, [2][]byte{}, nil
	}
	if l.stream != nil {
		l.stream.Gap(from, size)
	}
}

func (l *layer) End(from packet.Side) {
	if l.stream != nil {
		l.stream.End(from)
	}
}

// Close leaves the layer ready for data that follows a false end.
func (l *layer) Close() {
	conn, isHTTP := l.stream.(*http1.Conn)
	if isHTTP && l.tunnel && !conn.Found() {
		l.Oddity(oddity.Upgraded)
	}
	if l.stream != nil {
		l.stream.Close()
	}
	if isHTTP && l.depth == 0 {
		l.engine.http.Retire(conn)
	}
	l.stream, l.search, l.known, l.gaps = nil, nil, false, true
}

func (l *layer) Done() bool {
	return l.stream != nil && (l.known || !l.search.FromStart) && l.stream.Done()
}

func (l *layer) Waiting() bool { return app.Waiting(l.stream) }

func (l *layer) Held() (held int) {
	if s := l.search; s != nil {
		held = 128 + cap(s.Bytes[0]) + cap(s.Bytes[1]) + 16*cap(s.turns)
	}
	if l.stream != nil {
		held += l.stream.Held()
	}
	return held
}

func (l *layer) nested() *layer {
	if l.depth == maxDepth {
		l.Oddity(oddity.NestedTooDeep)
		return nil
	}
	return &layer{session: l.session, depth: l.depth + 1}
}

// Inner implements app.Sink.
func (l *layer) Inner() app.Stream {
	inner := l.nested()
	if inner == nil {
		return opaque{}
	}
	return inner
}

// Tunnel implements http1.Hooks. What an upgrade names is believed only as far as the content agrees.
func (l *layer) Tunnel(upgrade *http1.Transaction) app.Stream {
	inner := l.nested()
	if inner == nil {
		return nil
	}
	if inner.tunnel = true; upgrade == nil {
		return inner
	}
	switch named := (subject.Header{Name: subject.Lookup(upgrade.ResponseHeaders, "upgrade")}); {
	case named.Is("websocket"):
		return websocket.NewConn(inner, l)
	case upgrade.Request.Method != nil:
		inner.upgrade = &http2.Upgrade{Method: string(upgrade.Request.Method), Target: string(upgrade.Request.Target), Host: string(upgrade.Hostname)}
	}
	return inner
}
