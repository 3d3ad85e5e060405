package plugin

import (
	"cmp"
	"io"
)

// pieceSize keeps a message within one of the connection's buffers.
const pieceSize = 128 << 10

// Members sends the members of one file to the sensor, which enforces all limits on them.
// An error from a method means that the sensor wants no more. It is not safe for concurrent use.
type Members struct {
	stream Detector_UnpackServer
	piece  *Piece
	err    error
}

// Add sends one member. If content fails, what it wrote is judged as a truncated file,
// and the caller should say why with [Members.NotInspected].
func (m *Members) Add(name string, content io.WriterTo) error {
	if m.err == nil {
		m.piece.Name = []byte(cmp.Or(name, "(unnamed)"))
		_, err := content.WriteTo(memberWriter{m})
		m.piece.Truncated = err != nil
		m.send()
	}
	return m.err
}

// NotInspected reports, by a stable name, why some members are missing or not whole.
func (m *Members) NotInspected(reason string) error {
	m.piece.NotInspected = reason
	m.send()
	return m.err
}

// Worked is as the function [Worked], for the work of unpacking.
func (m *Members) Worked(work int64) error {
	m.piece.Work = uint64(work)
	m.send()
	return m.err
}

func (m *Members) send() {
	if m.err == nil {
		m.err = m.stream.Send(m.piece)
	}
	m.piece = &Piece{Data: m.piece.Data[:0]} // Send has encoded it
}

type memberWriter struct{ *Members }

func (w memberWriter) Write(data []byte) (written int, _ error) {
	for written < len(data) && w.err == nil {
		n := min(len(data)-written, pieceSize-len(w.piece.Data))
		w.piece.Data = append(w.piece.Data, data[written:written+n]...)
		if written += n; len(w.piece.Data) == pieceSize {
			w.send()
		}
	}
	return written, w.err
}
