package plugin

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
	"google.golang.org/protobuf/proto"
)

// pieceSize keeps a message within one of the connection's buffers.
const pieceSize = 128 << 10

// PiecesPerFile is the most bytes of one file's members that the SDK sends with its answer to Judge.
const PiecesPerFile = 256 << 10

// The other bounds on that.
const (
	smallContainer = 32 << 10
	piecesPerCall  = 1 << 20
	pieceCost      = 128
	timeForPieces  = 50 * time.Millisecond
)

// Members sends the members of one file to the sensor, which enforces all limits on them.
// An error from a method means that the sensor wants no more. It is not safe for concurrent use.
type Members struct {
	// take must not keep the piece's data.
	take  func(*Piece) error
	piece *Piece
	err   error
}

// unpack hands take the pieces of a file's members.
func unpack(ctx context.Context, unpacker Unpacker, file *File, take func(*Piece) error) error {
	buffer := pool.Get(pieceSize)
	defer pool.Put(buffer)
	members := &Members{take: take, piece: &Piece{Data: buffer[:0]}}
	return cmp.Or(unpacker.Unpack(ctx, file, members), members.err)
}

// addPieces unpacks the small files that have members into their remarks, since a call for each would cost
// more than that. The sensor calls Unpack for those that turn out too large, or that there was no time for.
func addPieces(ctx context.Context, unpacker Unpacker, files []*File, remarks []*Remark) {
	left, began := piecesPerCall, time.Now()
	for _, remark := range remarks {
		if !remark.HasMembers || int(remark.Index) >= len(files) || files[remark.Index].Size > smallContainer {
			continue
		}
		if left < PiecesPerFile || time.Since(began) > timeForPieces {
			return
		}
		floor := left - PiecesPerFile
		err := unpack(ctx, unpacker, files[remark.Index], func(piece *Piece) error {
			if left -= proto.Size(piece) + pieceCost; left < floor {
				return io.ErrShortBuffer
			}
			piece.Data, remark.Pieces = bytes.Clone(piece.Data), append(remark.Pieces, piece)
			return nil
		})
		if err != nil {
			left, remark.Pieces = floor+PiecesPerFile, nil
		}
	}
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
	next := &Piece{Data: m.piece.Data[:0]}
	if m.err == nil {
		m.err = m.take(m.piece)
	}
	m.piece = next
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
