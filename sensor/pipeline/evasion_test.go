package pipeline_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
	"weir/sensor/pipeline"
	"weir/sensor/tally"
)

// stray returns a server's segment that is far from the connection's sequence numbers.
func (c *call) stray(flags uint8, text string) []byte {
	other := *c.Conn
	other.Next[0], other.Next[1] = c.Next[0]+1<<30, c.Next[1]+1<<30
	return other.Segment(synth.Server, flags, []byte(text))
}

// Each trick is made of segments that the receiver discards, as it does those with a bad checksum.
func TestSegmentsThatTheReceiverDiscardsSplitNoDownload(t *testing.T) {
	const client, server = synth.Client, synth.Server
	reset := func(c *call) []byte { return c.SegmentAt(server, c.Next[server], packet.RST, nil) }
	tricks := map[string]func(c *call) [][]byte{
		"none":           func(*call) [][]byte { return nil },
		"SYN":            func(c *call) [][]byte { return [][]byte{c.stray(packet.SYN, "")} },
		"SYN and ACK":    func(c *call) [][]byte { return [][]byte{c.stray(packet.SYN|packet.ACK, "")} },
		"reset and SYN":  func(c *call) [][]byte { return [][]byte{reset(c), c.stray(packet.SYN, "")} },
		"reset and data": func(c *call) [][]byte { return [][]byte{reset(c), c.stray(packet.ACK, "x")} },
		"forged handshake": func(c *call) [][]byte {
			other := *c.Conn
			other.Next = [2]uint32{c.Next[client] + 1<<30, c.Next[server] - 1}
			return [][]byte{fromWrongPort(other.Segment(client, packet.SYN, nil)), other.Segment(server, packet.SYN|packet.ACK, nil)}
		},
	}
	w, port := newSensor(t, blockList(t)).listen(&pipeline.Inline{Deadline: time.Minute}), uint16(0)
	d := downloadsOf(listedFile)["with a length"]
	for name, trick := range tricks {
		port++
		c := w.dial(port)
		c.say(client, get)
		c.say(server, d.segments[0])
		// The trick is tried before the block, and again after it.
		for range 2 {
			w.send(append(trick(c), c.Segment(client, packet.ACK, nil), c.SegmentAt(server, c.Next[server], packet.ACK, []byte(d.segments[1])))...)
		}
		if got := c.received(server); got != d.segments[0] {
			t.Errorf("%s: the client got %q", name, got)
		}
	}
}

func TestPortsCanBeUsedAgainInline(t *testing.T) {
	w, reply := newSensor(t, blockList(t)).listen(&pipeline.Inline{Deadline: time.Minute}), sized("HTTP/1.1 200 OK", "harmless")
	for i, end := range []func(c *call){
		func(c *call) { c.download(downloadsOf(listedFile)["with a length"]) },
		func(c *call) { c.say(synth.Client, get); w.send(c.Close()...) },
		func(c *call) { c.say(synth.Client, "GET /"); w.send(c.Segment(synth.Client, packet.RST, nil)) },
		func(c *call) { c.say(synth.Client, get) },
	} {
		c := w.dial(uint16(i))
		end(c)
		c.Next = [2]uint32{c.Next[0] + 70_000, c.Next[1] + 90_000}
		w.send(c.Open()...)
		c.isn = c.Next
		c.say(synth.Client, get)
		if c.say(synth.Server, reply); c.received(synth.Client) != get || c.received(synth.Server) != reply {
			t.Errorf("after ending %d: %q, %q", i, c.received(synth.Client), c.received(synth.Server))
		}
	}
	if r := w.stop(); r.Oddities["tcp.gap"] > 0 || strings.Count(w.events.String(), `"reason":"tcp_reuse"`) != 4 {
		t.Errorf("%v\n%s", r.Oddities, &w.events)
	}
}

func TestSingleBytesCannotBeSwappedOrTakenOut(t *testing.T) {
	w, cut := newSensor(t).listen(&pipeline.Inline{BlockModels: true, Deadline: time.Minute}), strings.Index(probe, marker)
	swapped, urgent := w.dial(1), w.dial(2)
	swapped.say(synth.Client, probe[:cut]+"x")
	w.send(swapped.SegmentAt(synth.Client, swapped.Next[synth.Client]-1, packet.ACK, []byte(marker[:1])))
	urgent.say(synth.Client, probe[:cut+1])
	w.send(urgent.Segment(synth.Client, packet.ACK|packet.URG, []byte("x")))
	if r := w.stop(); r.Counts[tally.Dropped] != 2 {
		t.Errorf("%d were dropped: %v", r.Counts[tally.Dropped], r.Oddities)
	}
}

// fragment returns a stretch of an IPv4 frame's payload as a fragment.
func fragment(frame []byte, id uint16, start, end int) []byte {
	const headers, more = 34, 0x2000
	piece, field := slices.Concat(frame[:headers], frame[headers+start:min(headers+end, len(frame))]), uint16(start/8)
	if headers+end < len(frame) {
		field |= more
	}
	for at, value := range map[int]uint16{16: uint16(len(piece) - 14), 18: id, 20: field} {
		binary.BigEndian.PutUint16(piece[at:], value)
	}
	return piece
}

func TestFragmentsPassTogetherOrNotAtAll(t *testing.T) {
	w := newSensor(t).listen(&pipeline.Inline{BlockModels: true, Deadline: time.Minute})
	attack := w.dial(1).Segment(synth.Client, packet.ACK, []byte(probe))
	overlapped := w.dial(2).Segment(synth.Client, packet.ACK, []byte(get))
	harmless := w.dial(3).Segment(synth.Client, packet.ACK, []byte(strings.Replace(probe, marker, "<b>", 1)))
	w.send(fragment(attack, 1, 0, 32), fragment(attack, 1, 32, 999))
	w.awaitEvent(blocked)
	w.send(fragment(attack, 1, 32, 999), fragment(overlapped, 2, 0, 24), fragment(overlapped, 2, 16, 32), fragment(overlapped, 2, 32, 999))
	want := [][]byte{fragment(harmless, 3, 32, 999), fragment(harmless, 3, 0, 16), fragment(harmless, 3, 16, 32)}
	w.send(want[0], want[1], want[1], want[2])
	w.stop()
	const handshakes = 9
	if got := w.forwarded[handshakes:]; !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("forwarded %q", got)
	}
}

func TestARequestWaitsOnlyForTheVerdictsUpToItsOwn(t *testing.T) {
	w := newSensor(t).listen(&pipeline.Inline{BlockModels: true, Deadline: time.Minute})
	c, slow := w.dial(1), "GET /?q="+slowMarker+" HTTP/1.1\r\n\r\n"
	c.say(synth.Client, slow)
	time.Sleep(250 * time.Millisecond) // half of what its verdict takes
	c.say(synth.Client, strings.Replace(probe, marker, slowMarker+marker, 1))
	w.awaitEvent(blocked)
	if got := c.received(synth.Client); got != slow {
		t.Errorf("the server got %q", got)
	}
}

func TestResumptionIsBlockedForAsLongAsTheFileIsListed(t *testing.T) {
	w, rest := newSensor(t, blockList(t)).listen(&pipeline.Inline{Deadline: time.Minute}), part(listedFile, 9, len(listedFile))
	w.dial(1).download(downloadsOf(listedFile)["with a length"])
	for i, lists := range [][]string{{blockList(t)}, nil} {
		next := newSensor(t, lists...).judges
		w.run.Reload(next)
		w.await("reload", func() bool { return w.run.Current() == next })
		c := w.dial(2 + uint16(i))
		c.say(synth.Client, get)
		if c.say(synth.Server, rest); (c.received(synth.Server) == rest) != (lists == nil) {
			t.Errorf("with %d lists the client got %q", len(lists), c.received(synth.Server))
		}
	}
	w.stop() // before the later sensors' clean-up closes their judges
}

func TestChunkedLastRangeIsKeptBack(t *testing.T) {
	w := newSensor(t, blockList(t)).listen(&pipeline.Inline{Deadline: time.Minute})
	c := w.dial(1)
	c.say(synth.Client, get)
	c.say(synth.Server, part(listedFile, 0, 9))
	c.say(synth.Client, get)
	c.say(synth.Server, "HTTP/1.1 206 Part\r\nContent-Range: bytes 9-31/32\r\nTransfer-Encoding: chunked\r\n\r\n", chunk(listedFile[9:]), "0\r\n\r\n")
	if w.awaitEvent(blocked); strings.Contains(c.received(synth.Server), listedFile[9:]) {
		t.Error("the client got the rest")
	}
}
