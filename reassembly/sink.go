package reassembly

import (
	"io"

	"weir/reassembly/carve"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/spool"
	"weir/reassembly/subject"
)

// These methods take what a session's parsers find to the engine's Observer and Tap.

// Flow implements app.Sink.
func (l *layer) Flow() *flow.Flow { return &l.session.Flow }

// name notes a protocol. What TLS carries leaves the flow a TLS flow.
func (s *session) name(app flow.App) {
	if s.Carried = app; s.App != flow.TLS {
		s.App = app
	}
}

func (s *session) castRoles(client packet.Side) {
	if !s.rolesKnown {
		s.Client, s.rolesKnown = client, true
	}
}

// reported lists the oddities of a flow. Most have none, and so spend only a pointer on it.
type reported struct {
	name    oddity.Name
	earlier *reported
}

func (r *reported) has(name oddity.Name) bool {
	return r != nil && (r.name == name || r.earlier.has(name))
}

func (s *session) Oddity(name oddity.Name) {
	first := !s.reported.has(name)
	if first {
		s.reported = &reported{name, s.reported}
	}
	s.engine.observer.Oddity(&s.Flow, name, first)
}

func (s *session) Event(from packet.Side, e event.Event) { s.engine.observer.Event(&s.Flow, from, e) }

func (s *session) Disk() spool.Disk { return s.engine.http.Carver.Disk() }

func (s *session) OpenFile(from packet.Side) *carve.Writer {
	w := s.engine.http.Carver.Open()
	w.Tee(s.Content(nil, from))
	return w
}

func (s *session) CloseFile(from packet.Side, w *carve.Writer, name string, incomplete oddity.Name, carrier event.Event) {
	file, err := w.Close(name, incomplete)
	if s.keepsTransfer = false; err != nil {
		s.Oddity(oddity.SpoolFailed)
	}
	s.engine.observer.File(&s.Flow, nil, from, file, carrier)
}

func (s *session) Begin(tx *http1.Transaction) {
	if tx.ID, s.nextTx = s.nextTx, s.nextTx+1; !tx.Framed {
		s.name(flow.HTTP)
	}
	s.castRoles(tx.Client)
	s.noteOpen(tx)
}

func (s *session) Head(tx *http1.Transaction, from packet.Side) {
	if tap := s.engine.tap; tap != nil {
		tap.Head(&s.Flow, from, tx)
	}
}

func (s *session) Content(tx *http1.Transaction, from packet.Side) io.WriteCloser {
	if tap := s.engine.tap; tap != nil {
		return tap.Content(&s.Flow, from, tx)
	}
	return nil
}

func (s *session) Part(tx *http1.Transaction, from packet.Side) io.WriteCloser {
	if tap := s.engine.tap; tap != nil {
		return tap.Part(&s.Flow, from, tx)
	}
	return nil
}

func (s *session) Request(tx *http1.Transaction) { s.engine.observer.Request(&s.Flow, tx) }

func (s *session) File(tx *http1.Transaction, from packet.Side, file *subject.File) {
	s.engine.observer.File(&s.Flow, tx, from, file, nil)
}

func (s *session) Transaction(tx *http1.Transaction) {
	s.noteFinished(tx)
	s.engine.observer.Transaction(&s.Flow, tx)
}
