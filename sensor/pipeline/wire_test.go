package pipeline_test

import (
	"bytes"
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
	"weir/sensor/pipeline"
)

// memoryLog is a pipeline.Log that a test may read at any time.
type memoryLog struct {
	mutex sync.Mutex
	text  []byte
}

func (l *memoryLog) Append(lines []byte) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.text = append(l.text, lines...)
}

func (*memoryLog) Flush() error { return nil }

func (l *memoryLog) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return string(l.text)
}

// wire is a live run whose frames a test gives, and whose forwarding it sees.
type wire struct {
	t       *testing.T
	run     *pipeline.Live
	stop    func() *pipeline.Report
	frames  chan [][]byte
	backlog atomic.Value
	// clockSet is added to the time.
	clockSet atomic.Int64

	events, health memoryLog
	mutex          sync.Mutex
	forwarded      [][]byte
	resets         int
}

func (s *sensor) listen(inline *pipeline.Inline, adjust ...func(*pipeline.Live)) *wire {
	w := &wire{t: s.t, frames: make(chan [][]byte)}
	w.backlog.Store(0.0)
	s.config.LogDir, s.config.Workers = s.t.TempDir(), 3
	w.run = &pipeline.Live{Config: s.config, Judges: s.judges, Wire: w, Inline: inline, Events: &w.events, Health: &w.health, StatsInterval: time.Hour}
	if inline != nil {
		inline.NewForwarder = func() pipeline.Forwarder { return w }
	}
	for _, change := range adjust {
		change(w.run)
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan *pipeline.Report)
	go func() {
		report, err := w.run.Run(ctx)
		if err != nil {
			s.t.Error(err)
		}
		done <- report
	}()
	w.stop = sync.OnceValue(func() *pipeline.Report {
		cancel()
		return <-done
	})
	s.t.Cleanup(func() { w.stop() })
	return w
}

func (w *wire) Read(frames []packet.Frame, wait time.Duration) ([]packet.Frame, func(), error) {
	select {
	case batch := <-w.frames:
		for _, data := range batch {
			frames = append(frames, packet.Frame{Data: bytes.Clone(data), Link: packet.LinkEthernet, Length: uint32(len(data)), Time: w.Now(), Port: portOf(data)})
		}
	case <-time.After(wait):
	}
	return frames, func() {
		for _, frame := range frames {
			clear(frame.Data) // it was only lent
		}
	}, nil
}

// portOf puts clients on one port and servers on the other, unless a frame is fromWrongPort.
func portOf(frame []byte) uint8 {
	const sourceAt, clientNetwork = 26, 10
	if frame[sourceAt] == clientNetwork {
		return frame[1]
	}
	return frame[1] ^ 1
}

// fromWrongPort marks a frame in its Ethernet address.
func fromWrongPort(frame []byte) []byte {
	frame[1] = 1
	return frame
}

func (w *wire) Now() int64             { return time.Now().UnixNano() + w.clockSet.Load() }
func (w *wire) Backlog() float64       { return w.backlog.Load().(float64) }
func (*wire) Counts() (uint64, uint64) { return 9, 1 }
func (*wire) Names() []string          { return []string{"span0", "span1"} }
func (*wire) Flush()                   {}

func (w *wire) Forward(frame *packet.Frame) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.forwarded = append(w.forwarded, bytes.Clone(frame.Data))
}

func (w *wire) Reset(*packet.Frame, *packet.Packet) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.resets++
}

// send returns when the workers have read the frames.
func (w *wire) send(frames ...[]byte) {
	w.frames <- frames
	for range 9 { // more than the blocks in flight
		w.frames <- nil
	}
}

func (w *wire) await(what string, happened func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("no %s in\n%s%s", what, &w.events, &w.health)
		}
	}
}

func (w *wire) awaitEvent(text string) {
	w.t.Helper()
	w.await(text, func() bool { return strings.Contains(w.events.String(), text) })
}

// received returns the stream that a side's peer can read from the forwarded frames.
func (w *wire) received(c *synth.Conn, from packet.Side, isn uint32) string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	decoder, stream := packet.NewDecoder(0, false, nil), map[uint32]byte{}
	for _, frame := range slices.Backward(w.forwarded) {
		var p packet.Packet
		if decoder.Decode(&packet.Frame{Link: packet.LinkEthernet, Data: frame}, &p) &&
			p.Key.Port[p.From] == c.Ends[from].Port() && p.Key.Port[p.From.Peer()] == c.Ends[from.Peer()].Port() {
			for i, b := range p.Payload {
				stream[p.Seq-isn+uint32(i)] = b
			}
		}
	}
	var text []byte
	for b, ok := stream[0]; ok; b, ok = stream[uint32(len(text))] {
		text = append(text, b)
	}
	return string(text)
}

// call is one connection through a wire.
type call struct {
	*synth.Conn
	wire *wire
	isn  [2]uint32
}

func (w *wire) dial(port uint16) *call { return w.dialService(port, 80) }

func (w *wire) dialService(port, service uint16) *call {
	c := &call{Conn: sameHosts(port), wire: w}
	c.Ends[synth.Server] = netip.AddrPortFrom(c.Ends[synth.Server].Addr(), service)
	w.send(c.Open()...)
	c.isn = c.Next
	return c
}

// say sends each text in segments of its own.
func (c *call) say(from packet.Side, texts ...string) {
	for _, text := range texts {
		for piece := range slices.Chunk([]byte(text), synth.MSS) {
			c.wire.send(c.Segment(from, packet.ACK, piece))
		}
	}
}

func (c *call) received(from packet.Side) string { return c.wire.received(c.Conn, from, c.isn[from]) }
