package reassembly_test

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/reassembly"
	"weir/reassembly/carve"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/reassembly/synth"
)

func TestRequestCannotPassForAnotherProtocol(t *testing.T) {
	const rest = " HTTP/1.1\r\nHost: a\r\n\r\n"
	for name, segments := range map[string][]string{
		"mail":             {"EHLO /" + rest},
		"mail, cut":        {"EHLO ", "/", rest},
		"after a long URL": {"GET /" + strings.Repeat("a", 5000), "\x17\x03\x03\x01\x01abcdef", rest},
		"after blanks":     {strings.Repeat("\r\n", 2500), "HELO ", "/" + rest},
	} {
		b, c := newBench(1<<30), synth.NewConn(1)
		b.add(c.Open()...)
		for _, segment := range append(segments, request) {
			b.add(c.Send(synth.Client, []byte(segment))...)
		}
		if len(b.requests) != 2 || b.requests[1] != "GET /page Host:a " {
			t.Errorf("%s: %.40q", name, b.requests)
		}
	}
}

func TestDecoyOfAnotherProtocolHidesNoRequest(t *testing.T) {
	for _, decoy := range []string{
		"EHLO a\r\n", h2Preface, "\x16\x03\x01\x00\x04\x01\x00\x00\x00", "\x16\x03\x01\x00\x04\x01\x00\x00\x00no more records",
		"\x16\x03\x01\x00\x04\x02\x00\x00\x00\x17\x03\x03\x00\x01x", "POST / HTTP/1.1\r\nA: b",
	} {
		b, c := newBench(1<<30), synth.NewConn(1)
		b.add(c.Open()...)
		b.add(c.SegmentAt(synth.Client, c.Next[synth.Client], packet.ACK, []byte(decoy)))
		b.add(slices.Concat(c.Send(synth.Client, []byte(request)), c.Send(synth.Server, []byte(response)))...)
		if b.engine.Flush(); !slices.Contains(b.requests, "GET /page Host:a ") || !strings.Contains(b.flows[0], " http ") {
			t.Errorf("after %q: %q, %q", decoy, b.requests, b.flows)
		}
	}
}

func TestFlowsThatOneFrameBeganEndOnceEach(t *testing.T) {
	b, c := newBench(1<<30), synth.NewConn(1)
	// What follows the inner packet makes the tunnel's own packet count too.
	inner := append(c.Segment(synth.Client, packet.ACK, []byte(request)), make([]byte, 99)...)
	vxlan := slices.Concat([]byte{0x99, 0x99, 0x12, 0xB5, 0, 0, 0, 0, 8, 0, 0, 0, 0, 0, 1, 0}, inner)
	binary.BigEndian.PutUint16(vxlan[4:], uint16(len(vxlan)))
	outer := [2]netip.Addr{netip.MustParseAddr("10.9.9.9"), netip.MustParseAddr("10.9.9.8")}
	frame := &packet.Frame{Link: packet.LinkEthernet, Data: synth.IPFrame(outer[0], outer[1], packet.UDP, vxlan)}
	for more := b.decoder.Decode(frame, &b.packet); more; more = b.decoder.More(&b.packet) {
		b.engine.Packet(&b.packet)
	}
	b.add(c.Segment(synth.Client, packet.RST, nil))
	b.wait(time.Millisecond)
	b.add(synth.IPFrame(outer[0], outer[1], packet.UDP, vxlan[:9]))
	b.wait(time.Hour)
	expect(t, b.flows, "10.0.0.1 http closed timeout", "10.9.9.9 failed new timeout")
}

type tempDisk struct{ *testing.T }

func (d tempDisk) Create() (*os.File, error) { return os.CreateTemp(d.TempDir(), "") }
func (tempDisk) Room() error                 { return nil }

func TestRangesPastTheirMemoryWaitOnDisk(t *testing.T) {
	const piece, pieces = 200_000, 12
	b, content := newBench(16<<20), noise(5, piece*pieces)
	b.engine.Reconfigure(carve.Options{Disk: tempDisk{t}}, nil)
	for n := pieces - 1; n >= 0; n-- {
		b.add(sameClient(uint16(n)).Exchange(request, rangeOf(content, n*piece, n*piece+piece))...)
	}
	expect(t, b.wholeFiles, whole(content))
}

func TestRangeThatFindsNoRoomIsReported(t *testing.T) {
	b, content := newBench(1<<30), noise(5, 3<<20)
	if b.add(synth.NewConn(1).Exchange(request, rangeOf(content, 1, len(content)))...); b.oddities[oddity.SpoolFailed] != 1 {
		t.Error(b.oddities)
	}
}

func TestSYNFloodEvictsOneFlowAtATime(t *testing.T) {
	b := newBench(1 << 20)
	for n := range uint32(3000) {
		ended := len(b.flows)
		if b.add(synth.NewConn(1 + n).Open()[0]); len(b.flows) > ended+1 {
			t.Fatalf("SYN %d ended %d flows", n, len(b.flows)-ended)
		}
	}
	expect(t, b.flows[:1], "10.0.0.1 failed new forced")
}

type noGuard struct{}

func (noGuard) Preview(*flow.Flow, *http1.Transaction, packet.Side) {}
func (noGuard) Resumes(*flow.Flow, packet.Side, string, int64)      {}
func (noGuard) AwaitsFiles() bool                                   { return false }

func newInlineBench() *bench {
	b, files := newBench(1<<30), carve.Options{Disk: noDisk{}, MD5: true, SHA1: true, Listed: func(*subject.File) bool { return false }}
	b.engine = reassembly.New(reassembly.Options{Shared: b.shared, Timeouts: reassembly.DefaultTimeouts, Files: files, Guard: noGuard{}}, b)
	return b
}

func TestInlineResetInMidMessageIsNotBelieved(t *testing.T) {
	b, midway, between := newInlineBench(), synth.NewConn(1), synth.NewConn(2)
	for c, text := range map[*synth.Conn]string{midway: request[:9], between: request} {
		b.add(slices.Concat(c.Open(), c.Send(synth.Client, []byte(text)))...)
		b.add(c.Segment(synth.Client, packet.RST, nil))
	}
	b.wait(time.Minute)
	b.add(midway.Send(synth.Client, []byte(request[9:]))...)
	expect(t, b.flows, "10.0.0.2 http closed timeout")
	expect(t, b.requests, "GET /page Host:a ", "GET /page Host:a ")
}

func TestInlinePacketsOfADownloadAllocateNothing(t *testing.T) {
	b := newInlineBench()
	frames := synth.NewConn(1).Exchange(request, "HTTP/1.1 200 OK\r\n\r\n"+string(make([]byte, 200*synth.MSS)))
	b.add(frames[:10]...)
	frames = frames[10:]
	if allocations := testing.AllocsPerRun(200, func() { b.add(frames[0]); frames = frames[1:] }); allocations > 0 {
		t.Errorf("%v allocations a packet", allocations)
	}
}
