//go:build netns

package live

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

// bump is a sensor between two cables, with a capture of what comes out of them.
type bump struct {
	*tester
	left, right *os.File
	out         *tester
}

func inlineOptions(failClosed bool) Options {
	return Options{Interfaces: []string{"left", "right"}, Inline: true, Bypass: true, FailClosed: failClosed, StallTimeout: time.Minute}
}

func startBump(t *testing.T, o Options) *bump {
	b := &bump{left: cable(t, "left"), right: cable(t, "right")}
	b.out = start(t, Options{Interfaces: []string{"leftfar", "rightfar"}, Filter: "inbound", RingSize: roomyRing / 4})
	b.tester = start(t, o)
	return b
}

func (b *bump) forward(frames []packet.Frame) {
	out := b.NewForwarder()
	for i := range frames {
		out.Forward(&frames[i])
	}
	out.Flush()
}

func TestInlineForwardsEachFrameOnceAndIntact(t *testing.T) {
	b, c := startBump(t, inlineOptions(false)), synth.NewConn(1)
	jumbo := c.Segment(synth.Client, packet.ACK, []byte(strings.Repeat("jumbo", 1700)))
	lldp := slices.Concat([]byte{1, 0x80, 0xC2, 0, 0, 0x0E, 2, 0, 0, 0, 0, 1, 0x88, 0xCC}, make([]byte, 50))
	frames := [][]byte{jumbo, lldp, tagged(jumbo, unix.ETH_P_8021Q, 0x6005), tagged(tagged(c.Segment(synth.Client, packet.ACK, nil), unix.ETH_P_8021Q, 1), unix.ETH_P_8021AD, 2)}
	for range 2 * framesPerSend {
		frames = append(frames, c.Segment(synth.Client, packet.ACK, []byte("x")))
	}
	for port, end := range []*os.File{b.left, b.right} {
		send(t, end, frames...)
		taken := b.expect(frames...)
		b.out.expect()
		b.forward(taken)
		if got := b.out.expect(frames...)[0].Port; int(got) != port^1 {
			t.Errorf("from port %d to port %d", port, got)
		}
	}
	b.expect()

	ip(t, "link set right mtu 1500")
	send(t, b.left, jumbo, lldp)
	b.forward(b.expect(jumbo, lldp))
	b.out.expect(lldp)
	b.awaitWarning("1 packet could not be forwarded, for exceeding")
}

func TestTaggedFrameKeepsItsOffload(t *testing.T) {
	b := startBump(t, inlineOptions(false))
	host, err := openSender(b.out.links.indexes())
	must(t, err)
	defer host.Close()
	const payload = 30000
	frame := tagged(synth.NewConn(1).Segment(synth.Client, packet.ACK, make([]byte, payload)), unix.ETH_P_8021Q, 5)
	sent := joined(len(frame)-payload-tcpSize, 1000)
	native.PutUint16(sent[offloadSumFromAt+2:], tcpChecksumAt)
	fromLeft := &Forwarder{sender: host}
	fromLeft.queue(frame, sent, 0)
	fromLeft.Flush()

	taken := b.expect(frame)
	if got := taken[0].Offload; !bytes.Equal(got[offloadSegmentAt:], sent[offloadSegmentAt:]) {
		t.Errorf("offload %v, sent as %v", got, sent)
	}
	ip(t, "link set right gso_max_segs 1")
	b.forward(taken)
	// Older kernels pass it on whole all the same, which past the MTU they do only with its offload.
	arrived := 0
	for _, segment := range b.out.all() {
		p := decode(t, segment.Data)
		if arrived += len(p.Payload); p.VLAN[0] != 5 || len(p.Payload) != 1000 && len(p.Payload) != payload {
			t.Errorf("a segment on VLAN %d has %d bytes", p.VLAN[0], len(p.Payload))
		}
	}
	if arrived != payload {
		t.Errorf("%d bytes arrived", arrived)
	}
}

func TestKernelForwardsWhatTheRingHasNoRoomFor(t *testing.T) {
	b := startBump(t, inlineOptions(false))
	// Each size overflows the ring, so it must have got back all the room that the last one took.
	for size, sent := range map[int]int{100: 4000, 8000: 1000} {
		before := b.Tally()
		send(t, b.left, slices.Repeat([][]byte{synth.NewConn(1).Segment(synth.Client, packet.ACK, make([]byte, size))}, sent)...)
		backlog, taken, passed, now := b.Backlog(), len(b.all()), len(b.out.all()), b.Tally()
		if backlog < 0.99 || taken+passed != sent || taken < sent*3/4 || now.Overflowed-before.Overflowed != uint64(passed) || now.Dropped+now.Unsent > 0 {
			t.Errorf("size %d: backlog %v, %d taken, %d passed, %+v", size, backlog, taken, passed, now)
		}
	}
}

func TestKernelForwardsWhileTheSensorIsAway(t *testing.T) {
	o := inlineOptions(false)
	o.StallTimeout = 300 * time.Millisecond
	b, frame := startBump(t, o), synth.NewConn(1).Segment(synth.Client, packet.ACK, nil)
	passes := func() {
		t.Helper()
		send(t, b.left, frame)
		send(t, b.right, frame)
		b.out.expect(frame, frame)
	}
	b.hung.Store(true)
	time.Sleep(o.StallTimeout * 3 / 2)
	passes()
	b.hung.Store(false)
	b.expect()
	time.Sleep(o.StallTimeout / 3)
	send(t, b.left, frame)
	if b.expect(frame); b.Tally().Stalled != 2 {
		t.Errorf("%+v", b.Tally())
	}

	if _, err := Open(o); err == nil || !strings.Contains(err.Error(), "is running on left") {
		t.Errorf("a second sensor: %v", err)
	}
	b.close()
	passes()
	b.tester = start(t, inlineOptions(false))
	send(t, b.left, frame)
	b.expect(frame)
	b.out.expect()

	b.close()
	for _, want := range []int{2, 0} {
		if detached, err := Detach(o.Interfaces); err != nil || len(detached) != want {
			t.Errorf("detached %v, %v", detached, err)
		}
	}
	send(t, b.left, frame)
	b.out.expect()
}

func TestFailingClosedPassesOnlyBypassedFlows(t *testing.T) {
	b, frame := startBump(t, inlineOptions(true)), synth.NewConn(1).Segment(synth.Client, packet.ACK, nil)
	send(t, b.left, slices.Repeat([][]byte{frame}, 5000)...)
	b.out.expect()
	b.Bypass().Add(decode(t, frame))
	send(t, b.left, frame)
	b.out.expect(frame)
	b.close()
	send(t, b.left, frame)
	b.out.expect()
}

func TestRemovingAnInlineLinkIsAFailure(t *testing.T) {
	b := startBump(t, inlineOptions(false))
	ip(t, "link del right")
	b.awaitWarning("right was removed")
}
