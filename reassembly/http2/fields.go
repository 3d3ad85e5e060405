package http2

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/net/http2/hpack"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

const (
	maxBlock = 1 << 20
	// maxTable is 16 times what browsers allow.
	maxTable     = 1 << 20
	defaultTable = 4096
	// tableCost is the decoder's memory for each byte of a table of small fields.
	tableCost = 4
	// maxExpansion bounds how much a block's references to the table may yield, as for a coded body.
	maxExpansion = 1100
	unknownName  = "?"
)

// unknownEntries fills a table with placeholders, so that references to what was sent before
// the capture began cost only those fields.
var unknownEntries = bytes.Repeat([]byte("\x40\x01"+unknownName+"\x00"), defaultTable/33)

// fieldReader collects and decodes one side's blocks of fields.
type fieldReader struct {
	decoder *hpack.Decoder
	// capacity is that of the decoder's table, and decoded bounds how much of it is in use.
	capacity, decoded int

	block  []byte
	stream uint32
	// about is whose message the fields belong to: a promise holds the client's.
	about                         packet.Side
	open, last, complete, tooLong bool
}

func (f *fieldReader) reset(fromStart bool) {
	f.decoder, f.capacity, f.decoded = hpack.NewDecoder(defaultTable, func(hpack.HeaderField) {}), defaultTable, 0
	if f.decoder.SetMaxStringLength(maxBlock); !fromStart {
		_, _ = f.decoder.Write(unknownEntries)
		_ = f.decoder.Close()
		f.decoded = defaultTable
	}
}

func (f *fieldReader) held() int { return cap(f.block) + tableCost*f.decoded }

// resize applies the changes of the table's size that a block begins with, and returns the rest.
// The decoder would refuse a second one, which RFC 7541 allows and servers accept.
func (f *fieldReader) resize(block []byte) (rest []byte) {
	const kindBits, isResize, goesOn = 0xE0, 0x20, 0x1F
	for len(block) > 0 && block[0]&kindBits == isResize {
		size, more, length := uint64(block[0]&goesOn), uint64(0), 0
		if size == goesOn {
			if more, length = binary.Uvarint(block[1:]); length <= 0 || more > maxTable-goesOn {
				break
			}
		}
		f.capacity, block = int(size+more), block[1+length:]
		f.decoder.SetMaxDynamicTableSize(uint32(f.capacity))
		f.decoder.SetAllowedMaxDynamicTableSize(uint32(f.capacity))
	}
	return block
}

func (f *fieldReader) begin(stream uint32, about packet.Side, last bool) {
	f.stream, f.about, f.open, f.last, f.complete, f.tooLong = stream, about, true, last, false, false
}

func (f *fieldReader) add(data []byte) {
	if f.open {
		size := min(len(data), maxBlock-len(f.block))
		f.block, f.tooLong = append(f.block, data[:size]...), f.tooLong || size < len(data)
	}
}

// endFields decodes the open block, or as much of it as has come.
func (r *reader) endFields() {
	f, c := &r.fields, r.conn
	if !f.open {
		return
	}
	s, allowed := c.find(f.stream, f.about == c.client), 16*defaultTable+maxExpansion*len(f.block)
	f.decoder.SetEmitFunc(func(field hpack.HeaderField) {
		f.decoded += int(field.Size())
		if allowed -= int(field.Size()); s != nil && allowed >= 0 && (field.Name != unknownName || field.Value != "") {
			s.Field(f.about, field.Name, field.Value)
		}
	})
	_, err := f.decoder.Write(f.resize(f.block))
	if f.decoded = min(f.decoded, f.capacity); err == nil {
		err = f.decoder.Close()
	}
	switch {
	case f.tooLong || allowed < 0:
		c.out.Oddity(oddity.HeadTooLarge)
	case !f.complete:
		c.out.Oddity(oddity.HeadIncomplete)
	case err != nil:
		c.out.Oddity(oddity.BadFields)
	}
	if f.open, f.block = false, f.block[:0]; err != nil || f.tooLong {
		f.reset(false)
	}
	if cap(f.block) > defaultTable {
		f.block = nil
	}
	if s == nil {
		return
	}
	if s.EndFields(f.about); f.last {
		s.End(f.about, "")
	}
	c.update(f.stream)
}
