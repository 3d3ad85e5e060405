package reassembly_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/reassembly"
	"weir/reassembly/carve"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/reassembly/synth"
)

const (
	request  = "GET /page HTTP/1.1\r\nHost: a\r\n\r\n"
	response = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
)

// bench drives an Engine and writes down what it reports.
type bench struct {
	engine  *reassembly.Engine
	shared  *reassembly.Shared
	decoder *packet.Decoder
	packet  packet.Packet
	now     time.Duration
	serial  uint64

	requests, transactions, flows, wholeFiles []string
	oddities                                  map[oddity.Name]int
}

func newBench(memory int) *bench { return benchOn(reassembly.NewShared(memory, 1)) }

func benchOn(shared *reassembly.Shared) *bench {
	b := &bench{shared: shared, decoder: packet.NewDecoder(0, false, func(oddity.Name) {}), oddities: map[oddity.Name]int{}}
	b.engine = reassembly.New(reassembly.Options{Shared: shared, Timeouts: reassembly.DefaultTimeouts, Files: carve.Options{Disk: noDisk{}}}, b)
	b.wait(0)
	return b
}

// noDisk refuses what is too large for memory.
type noDisk struct{}

func (noDisk) Create() (*os.File, error) { return nil, errors.ErrUnsupported }
func (noDisk) Room() error               { return errors.ErrUnsupported }

func (b *bench) add(frames ...[]byte) {
	for _, frame := range frames {
		b.decoder.Decode(&packet.Frame{Link: packet.LinkEthernet, Data: frame, Time: int64(b.now)}, &b.packet)
		b.serial++
		b.packet.Serial = b.serial
		b.engine.Packet(&b.packet)
	}
}

func (b *bench) wait(d time.Duration) {
	b.now += d
	b.engine.Tick(int64(b.now))
}

func (b *bench) Request(_ *flow.Flow, tx *http1.Transaction) {
	line := fmt.Sprintf("%s %s ", tx.Request.Method, tx.Request.Target)
	for _, h := range tx.Request.Headers {
		line += fmt.Sprintf("%s:%.20s ", h.Name, h.Value)
	}
	b.requests = append(b.requests, line+string(tx.Request.Body))
}

func (b *bench) File(_ *flow.Flow, _ *http1.Transaction, _ packet.Side, file *subject.File, _ event.Event) {
	if file.Incomplete == "" {
		b.wholeFiles = append(b.wholeFiles, fmt.Sprintf("%x", file.SHA256))
	}
}

func (*bench) Event(*flow.Flow, packet.Side, event.Event)      {}
func (*bench) InOrder(_ *flow.Flow, change func())             { change() }
func (b *bench) Oddity(_ *flow.Flow, name oddity.Name, _ bool) { b.oddities[name]++ }

func (b *bench) Transaction(f *flow.Flow, tx *http1.Transaction) {
	b.transactions = append(b.transactions, fmt.Sprintf("%s %s %d", f.Key.IP(tx.Client), tx.Request.Target, tx.Status))
	b.engine.Recycle(tx)
}

func (b *bench) FlowEnd(f *flow.Flow) {
	b.flows = append(b.flows, fmt.Sprintf("%s %s %s %s", f.Key.IP(f.Client), f.App, f.State, f.Reason))
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func TestFlowsTimeOutByState(t *testing.T) {
	b := newBench(1 << 30)
	b.add(synth.NewConn(1).Exchange(request)[:4]...)
	b.add(synth.NewConn(2).Open()[0])
	b.add(synth.NewConn(3).Exchange(request, response)...)
	b.add(synth.IPFrame(netip.MustParseAddr("10.9.9.9"), netip.MustParseAddr("10.0.0.1"), packet.UDP, make([]byte, 9)))
	b.wait(6 * time.Second)
	expect(t, b.flows, "10.0.0.3 http closed timeout")
	b.wait(time.Minute)
	expect(t, b.flows[1:], "10.0.0.2 failed new timeout", "10.9.9.9 failed new timeout")
	b.wait(10 * time.Minute)
	expect(t, b.flows[3:], "10.0.0.1 http established timeout")
	expect(t, b.transactions, "10.0.0.3 /page 200", "10.0.0.1 /page 0")
}

func TestPortReuseGivesTwoFlows(t *testing.T) {
	for _, lostFrames := range []int{0, 3} {
		b, first, second := newBench(1<<30), synth.NewConn(1).Exchange(request, response), synth.NewConn(1)
		second.Next = [2]uint32{1, 2}
		b.add(first[:len(first)-lostFrames]...)
		b.add(second.Exchange(request, response)...)
		b.engine.Flush()
		if expect(t, b.transactions, "10.0.0.1 /page 200", "10.0.0.1 /page 200"); len(b.flows) != 2 || !strings.HasSuffix(b.flows[0], "tcp_reuse") {
			t.Error(b.flows)
		}
	}
}

func TestMidstreamRolesComeFromContent(t *testing.T) {
	b, c := newBench(1<<30), synth.NewConn(1)
	c.Ends[synth.Server] = netip.AddrPortFrom(c.Ends[synth.Server].Addr(), 65000)
	b.add(c.Send(synth.Server, []byte("the end of a body"))...)
	b.add(c.Exchange(request, response)[3:5]...)
	b.wait(7 * time.Second)
	b.engine.Flush()
	expect(t, b.transactions, "10.0.0.1 /page 200")
	expect(t, b.flows, "10.0.0.1 http established shutdown")
}

func TestOtherProtocolsAreNamedAndStillClose(t *testing.T) {
	b := newBench(1 << 30)
	b.add(synth.NewConn(1).Exchange("SSH-2.0-a\r\n", "SSH-2.0-b\r\n", request)...)
	b.add(synth.NewConn(2).Exchange("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "\x00\x00\x00\x04")...)
	b.engine.Flush()
	expect(t, b.transactions)
	expect(t, b.flows, "10.0.0.1 ssh closed shutdown", "10.0.0.2 http2 closed shutdown")
}

func TestFloodsPushOutThemselvesAndNotANeighbour(t *testing.T) {
	for name, flood := range map[string]func(c *synth.Conn) [][]byte{
		"SYN":   func(c *synth.Conn) [][]byte { return c.Open()[:1] },
		"holes": func(c *synth.Conn) [][]byte { return slices.Delete(c.Exchange(strings.Repeat("x", 9000))[:9], 3, 4) },
		"heads": func(c *synth.Conn) [][]byte { return c.Exchange("GET /" + strings.Repeat("x", 9000))[:9] },
	} {
		var frames [][]byte
		for n := range uint32(5000) {
			frames = append(frames, flood(synth.NewConn(2+n))...)
		}
		// The neighbour takes over the buffers of an earlier request, whose size must not make it look like the flood.
		for _, earlier := range []int{0, 1500, 3000, 6000} {
			for _, cut := range []int{len("GET /page"), len("GET /page HTTP/1.1\r\nHo")} {
				b, neighbour := newBench(1<<20), synth.NewConn(1)
				b.add(synth.NewConn(0).Exchange("GET /"+strings.Repeat("x", earlier)+" HTTP/1.1\r\n\r\n", response)...)
				b.add(append(neighbour.Open(), neighbour.Send(synth.Client, []byte(request[:cut]))...)...)
				b.add(frames...)
				b.add(append(neighbour.Send(synth.Client, []byte(request[cut:])), neighbour.Send(synth.Server, []byte(response))...)...)
				if b.oddities[oddity.FlowEvicted] < 3000 || !slices.Contains(b.transactions, "10.0.0.1 /page 200") {
					t.Errorf("%s flood after %d bytes, cut at %d: %v", name, earlier, cut, b.oddities)
				}
			}
		}
	}
}

func TestEngineMayUseRoomThatOthersLeave(t *testing.T) {
	budget, head := reassembly.NewShared(1<<20, 2), "GET /"+strings.Repeat("x", 600<<10)
	first, second := benchOn(budget), benchOn(budget)
	frames := synth.NewConn(1).Exchange(head)
	if first.add(frames[:len(frames)-3]...); first.oddities[oddity.FlowEvicted] != 0 {
		t.Fatal("a flow was evicted with room to spare")
	}
	second.add(frames[:len(frames)*2/3]...)
	if first.wait(time.Second); first.oddities[oddity.FlowEvicted]+second.oddities[oddity.FlowEvicted] != 1 {
		t.Errorf("%v, %v", first.oddities, second.oddities)
	}
}

func TestPacketsOfADownloadAllocateNothing(t *testing.T) {
	b := newBench(1 << 30)
	frames := synth.NewConn(1).Exchange(request, "HTTP/1.1 200 OK\r\n\r\n"+string(make([]byte, 200*synth.MSS)))
	b.add(frames[:10]...)
	frames = frames[10:]
	if allocations := testing.AllocsPerRun(200, func() { b.add(frames[0]); frames = frames[1:] }); allocations > 0 {
		t.Errorf("%v allocations a packet", allocations)
	}
}
