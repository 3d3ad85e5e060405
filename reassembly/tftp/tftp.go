// Package tftp carves files from TFTP (RFC 1350), with its options for block and window sizes.
package tftp

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"

	"weir/reassembly/app"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

const (
	opRead = 1 + iota
	opWrite
	opData
	opAck
	opError
	opOptions
)

const (
	defaultBlock = 512
	dataHeader   = 4
	// maxRequest is twice what RFC 2347 allows.
	maxRequest = 1024
	overhead   = 512 + maxRequest
)

// Protocol is TFTP.
var Protocol = app.Protocol{
	App: flow.TFTP, Transport: packet.UDP, Recognise: recognise,
	Open: func(_ packet.Side, out app.Sink) app.Stream { return &stream{out: out} },
}

func opcode(datagram []byte) int {
	if len(datagram) < 2 || datagram[0] != 0 || datagram[1] > opOptions {
		return 0
	}
	return int(datagram[1])
}

func recognise(o *app.Opening) (packet.Side, bool) {
	for side, datagram := range o.Bytes {
		if _, ok := parseRequest(datagram); ok {
			return packet.Side(side), true
		}
		// The request may be lost, or on a path that is not mirrored.
		if len(datagram) == dataHeader+defaultBlock && string(datagram[:dataHeader]) == "\x00\x03\x00\x01" {
			return packet.Side(side).Peer(), true
		}
	}
	return 0, false
}

// options are zero where they were not given.
type options struct {
	block, window, rollover int
}

func parseOptions(text []byte) (o options) {
	for len(text) > 0 {
		var name, digits []byte
		name, text, _ = bytes.Cut(text, []byte{0})
		digits, text, _ = bytes.Cut(text, []byte{0})
		value, _ := strconv.ParseUint(string(digits), 10, 16)
		switch strings.ToLower(string(name)) {
		case "blksize", "blksize2":
			o.block = int(value)
		case "windowsize":
			o.window = int(value)
		case "rollover":
			o.rollover = int(value)
		}
	}
	return o
}

// request does not change once it is made, so the flow of its transfer may read it.
type request struct {
	event.TFTP
	asked options
}

func parseRequest(datagram []byte) (*request, bool) {
	op := opcode(datagram)
	if op != opRead && op != opWrite {
		return nil, false
	}
	name, rest, _ := bytes.Cut(datagram[2:], []byte{0})
	mode, rest, _ := bytes.Cut(rest, []byte{0})
	for _, known := range [...]string{"octet", "netascii", "binary", "mail"} {
		if len(name) > 0 && strings.EqualFold(string(mode), known) {
			return &request{event.TFTP{Write: op == opWrite, File: string(name[:min(len(name), maxRequest)]), Mode: known}, parseOptions(rest)}, true
		}
	}
	return nil, false
}

// stream is a flow of requests, of transfers, or of both if the server answers from its own port.
type stream struct {
	out   app.Sink
	count uint64
	// request is the latest, or nil.
	request *request
	granted *options
	// files holds each side's latest transfer.
	files [2]*transfer
}

func (s *stream) Data(from packet.Side, datagram []byte) {
	switch op := opcode(datagram); {
	case op == opRead || op == opWrite:
		s.ask(from, datagram)
	case op == opOptions:
		granted := parseOptions(datagram[2:])
		if s.granted = &granted; s.forgetFinished() {
			s.request = nil // The ports are used again, for a request on another flow.
		}
	case op == opError:
		s.Close()
	case op == 0 || len(datagram) < dataHeader:
		s.out.Oddity(oddity.TFTPMalformed)
	case op == opData:
		number, block := binary.BigEndian.Uint16(datagram[2:]), datagram[dataHeader:]
		if t := s.files[from]; t == nil || t.isFollowedBy(number, block) {
			if t != nil {
				s.request = nil
			}
			s.files[from] = newTransfer(s, from, len(block))
		}
		s.files[from].add(number, block)
	}
}

func (s *stream) ask(from packet.Side, datagram []byte) {
	r, ok := parseRequest(datagram)
	if !ok {
		s.out.Oddity(oddity.TFTPMalformed)
		return
	}
	// A request that is repeated does not end the transfer that answers the first.
	if s.request == nil || s.request.File != r.File || s.request.Write != r.Write {
		s.Close()
		s.granted = nil
	}
	s.forgetFinished()
	r.ID, s.count, s.request = s.count, s.count+1, r
	s.out.Event(from, &r.TFTP)
	// A server answers from a new port, and from another address if it was asked by broadcast.
	key := &s.out.Flow().Key
	s.out.Expect(app.Expectation{
		Transport: packet.UDP, App: flow.TFTP, Known: netip.AddrPortFrom(key.IP(from), key.Port[from]),
		Open: func(_ packet.Side, out app.Sink) app.Stream {
			return &announced{Stream: &stream{out: out, request: r}, out: out}
		},
	})
}

func (s *stream) forgetFinished() (found bool) {
	for side, t := range s.files {
		if t != nil && t.file == nil {
			s.files[side], found = nil, true
		}
	}
	return found
}

func (s *stream) Close() {
	for _, t := range s.files {
		if t != nil {
			t.finish()
		}
	}
}

// Gap does nothing, since block numbers show what is missing.
func (s *stream) Gap(packet.Side, int64) {}
func (s *stream) End(packet.Side)        {}
func (s *stream) Done() bool             { return false }
func (s *stream) Held() int              { return overhead + s.files[0].held() + s.files[1].held() }

// announced is the next flow on a port that made a request. It is left to other parsers unless it is TFTP.
type announced struct {
	app.Stream
	out     app.Sink
	checked bool
}

func (a *announced) Data(from packet.Side, datagram []byte) {
	if !a.checked && opcode(datagram) == 0 {
		a.Stream = a.out.Inner()
	}
	a.checked = true
	a.Stream.Data(from, datagram)
}
