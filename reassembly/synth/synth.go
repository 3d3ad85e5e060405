// Package synth builds TCP conversations and capture files, for tests and benchmarks.
package synth

import (
	"bufio"
	"encoding/binary"
	"io"
	"net/netip"
	"slices"
	"time"

	"weir/reassembly/packet"
)

// The sides of a Conn.
const (
	Client packet.Side = 0
	Server packet.Side = 1
)

// MSS is the payload of a full segment on Ethernet.
const MSS = 1448

var be = binary.BigEndian

// Conn is a TCP connection whose frames are being written.
type Conn struct {
	Ends [2]netip.AddrPort
	// Next holds each side's next sequence number.
	Next [2]uint32
}

// NewConn returns a connection to port 80 whose client is the nth address of 10.0.0.0/8.
func NewConn(n uint32) *Conn {
	client := netip.AddrFrom4([4]byte(be.AppendUint32(nil, 10<<24+n)))
	server := netip.AddrFrom4([4]byte{198, 18, 0, byte(1 + n%250)})
	return &Conn{
		Ends: [2]netip.AddrPort{netip.AddrPortFrom(client, uint16(1024+n*7919%64000)), netip.AddrPortFrom(server, 80)},
		Next: [2]uint32{n * 0x9E3779B1, n * 0x85EBCA6B},
	}
}

// Segment returns one Ethernet frame, and moves the sender's sequence number past it.
func (c *Conn) Segment(from packet.Side, flags uint8, data []byte) []byte {
	frame := c.SegmentAt(from, c.Next[from], flags, data)
	if c.Next[from] += uint32(len(data)); flags&(packet.SYN|packet.FIN) != 0 {
		c.Next[from]++
	}
	return frame
}

// SegmentAt returns one Ethernet frame with the given sequence number. Checksums are left zero.
func (c *Conn) SegmentAt(from packet.Side, seq uint32, flags uint8, data []byte) []byte {
	src, dst := c.Ends[from], c.Ends[from.Peer()]
	var ack uint32
	if flags&packet.ACK != 0 {
		ack = c.Next[from.Peer()]
	}
	frame := be.AppendUint16(be.AppendUint16(ipHeader(src.Addr(), dst.Addr(), packet.TCP, 20+len(data)), src.Port()), dst.Port())
	return append(append(be.AppendUint32(be.AppendUint32(frame, seq), ack), 5<<4, flags, 0xFF, 0xFF, 0, 0, 0, 0), data...)
}

// Open returns the handshake.
func (c *Conn) Open() [][]byte {
	return [][]byte{c.Segment(Client, packet.SYN, nil), c.Segment(Server, packet.SYN|packet.ACK, nil), c.Segment(Client, packet.ACK, nil)}
}

// Send returns data in full segments, every second one acknowledged.
func (c *Conn) Send(from packet.Side, data []byte) (frames [][]byte) {
	for piece := range slices.Chunk(data, MSS) {
		if frames = append(frames, c.Segment(from, packet.ACK, piece)); len(frames)%3 == 2 {
			frames = append(frames, c.Segment(from.Peer(), packet.ACK, nil))
		}
	}
	return frames
}

// Close returns an orderly shutdown.
func (c *Conn) Close() [][]byte {
	const fin = packet.FIN | packet.ACK
	return [][]byte{c.Segment(Client, fin, nil), c.Segment(Server, fin, nil), c.Segment(Client, packet.ACK, nil)}
}

// Exchange returns a whole connection in which the client and the server take turns.
func (c *Conn) Exchange(turns ...string) [][]byte {
	frames := c.Open()
	for i, turn := range turns {
		frames = append(frames, c.Send(packet.Side(i%2), []byte(turn))...)
	}
	return append(frames, c.Close()...)
}

// Writer writes a pcap file of Ethernet frames.
type Writer struct {
	out *bufio.Writer
	// Now is the time of the next frame. Each frame adds ten microseconds.
	Now time.Time
}

// NewWriter begins a file.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 1<<16), Now: time.Unix(1_700_000_000, 0)}
	w.words(0xA1B2C3D4, 2<<16|4, 0, 0, 1<<18, uint32(packet.LinkEthernet))
	return w
}

// Add writes frames. Flush reports any error.
func (w *Writer) Add(frames ...[]byte) {
	for _, frame := range frames {
		w.words(uint32(w.Now.Unix()), uint32(w.Now.Nanosecond()/1000), uint32(len(frame)), uint32(len(frame)))
		_, _ = w.out.Write(frame)
		w.Now = w.Now.Add(10 * time.Microsecond)
	}
}

func (w *Writer) words(words ...uint32) {
	for _, word := range words {
		_, _ = w.out.Write(be.AppendUint32(w.out.AvailableBuffer(), word))
	}
}

// Flush ends the file.
func (w *Writer) Flush() error { return w.out.Flush() }
