package plugin

import (
	"cmp"
	"slices"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// valuesTag starts each entry of Batch.values, which is field 1.
const valuesTag = 1<<3 | byte(protowire.BytesType)

// The numbers of Batch.files and File.content.
const filesField, contentField = 4, 5

// batchCodec is gRPC's protobuf codec, but a batch's values and the content of its files share one
// allocation. An allocation for each value would cost more than all the rest of the round trip.
type batchCodec struct{ encoding.CodecV2 }

func newBatchCodec() batchCodec { return batchCodec{encoding.GetCodecV2(grpcproto.Name)} }

func (c batchCodec) Unmarshal(data mem.BufferSlice, message any) error {
	batch, ok := message.(*Batch)
	if !ok {
		return c.CodecV2.Unmarshal(data, message)
	}
	encoded := data.Materialize()
	count := 0
	for _, rest, ok := cutValue(encoded); ok; _, rest, ok = cutValue(rest) {
		count++
	}
	batch.Values = make([][]byte, count)
	for i := range batch.Values {
		batch.Values[i], encoded, _ = cutValue(encoded)
	}
	// Encoders put the values first. Any that come later, and any damage, are the library's to handle.
	return mergeExcept(encoded, batch, filesField, func(encoded []byte) error {
		file := new(File)
		batch.Files = append(batch.Files, file)
		return mergeExcept(encoded, file, contentField, func(content []byte) error {
			file.Content = slices.Clip(content)
			return nil
		})
	})
}

// mergeExcept decodes into message, but hands each entry of one field to take, without a copy.
func mergeExcept(encoded []byte, message proto.Message, field protowire.Number, take func([]byte) error) error {
	merge := proto.UnmarshalOptions{Merge: true}.Unmarshal
	for at := 0; at < len(encoded); {
		number, kind, n := protowire.ConsumeField(encoded[at:])
		if n < 0 {
			break
		}
		if number != field || kind != protowire.BytesType {
			at += n
			continue
		}
		_, _, tag := protowire.ConsumeTag(encoded[at:])
		entry, _ := protowire.ConsumeBytes(encoded[at+tag:])
		if err := cmp.Or(merge(encoded[:at], message), take(entry)); err != nil {
			return err
		}
		encoded, at = encoded[at+n:], 0
	}
	return merge(encoded, message)
}

// cutValue takes a value from the start of an encoded batch. It has no room to append to.
func cutValue(encoded []byte) (value, rest []byte, ok bool) {
	if len(encoded) == 0 || encoded[0] != valuesTag {
		return nil, encoded, false
	}
	value, n := protowire.ConsumeBytes(encoded[1:])
	if n < 0 {
		return nil, encoded, false
	}
	return slices.Clip(value), encoded[1+n:], true
}
