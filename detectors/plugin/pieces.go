package plugin

import (
	"context"
	"errors"
	"io"

	pool "github.com/libp2p/go-buffer-pool"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// dataField is the number of Piece.data.
const dataField = 2

// uncleared is a mem.BufferPool. gRPC's own clears a megabyte for each message above 32 KiB.
type uncleared struct{}

func (uncleared) Get(length int) *[]byte { return new(pool.Get(length)) }
func (uncleared) Put(buffer *[]byte)     { pool.Put(*buffer) }

// Marshal encodes pieces into memory that is used again.
func (c batchCodec) Marshal(message any) (mem.BufferSlice, error) {
	piece, ok := message.(*Piece)
	if !ok || mem.IsBelowBufferPoolingThreshold(len(piece.Data)) {
		return c.CodecV2.Marshal(message)
	}
	buffer := uncleared{}.Get(proto.Size(piece))
	_, err := proto.MarshalOptions{}.MarshalAppend((*buffer)[:0], piece)
	return mem.BufferSlice{mem.NewBuffer(buffer, uncleared{})}, err
}

// pieceCodec decodes each piece over the one before.
type pieceCodec struct {
	encoding.CodecV2
	encoded []byte
}

func (c *pieceCodec) Unmarshal(data mem.BufferSlice, message any) error {
	pool.Put(c.encoded)
	c.encoded = pool.Get(data.Len())
	data.CopyTo(c.encoded)
	piece := message.(*Piece)
	return mergeExcept(c.encoded, piece, dataField, func(data []byte) error {
		piece.Data = data
		return nil
	})
}

// ReceivePieces is the sensor's side of Unpack. It shows take each piece until that wants
// no more, and the caller then cancels ctx. A piece's data is valid until take returns.
func ReceivePieces(ctx context.Context, detector DetectorClient, file *File, take func(*Piece) (more bool)) error {
	codec := &pieceCodec{CodecV2: encoding.GetCodecV2(grpcproto.Name)}
	defer func() { pool.Put(codec.encoded) }()
	stream, err := detector.Unpack(ctx, &UnpackRequest{File: file}, grpc.ForceCodecV2(codec))
	for err == nil {
		var piece *Piece
		if piece, err = stream.Recv(); errors.Is(err, io.EOF) || err == nil && !take(piece) {
			return nil
		}
	}
	return err
}
