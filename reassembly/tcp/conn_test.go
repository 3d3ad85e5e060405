package tcp_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/tcp"
)

const (
	client packet.Side = 0
	server packet.Side = 1
)

// link drives a Conn and writes down what comes out, as "0:request 1:response 1<gap 5> 1<end>".
type link struct {
	conn tcp.Conn
	isn  [2]uint32
	now  time.Duration

	log     strings.Builder
	last    int
	streams [2][]byte
	odd     []oddity.Name
}

func (l *link) Data(from packet.Side, data []byte, _ packet.Stamp) {
	if l.last != int(from)+1 {
		fmt.Fprintf(&l.log, " %d:", from)
	}
	l.last, l.streams[from] = int(from)+1, append(l.streams[from], data...)
	l.log.Write(data)
}

func (l *link) Gap(from packet.Side, size int64) { l.note(" %d<gap %d>", from, size) }
func (l *link) End(from packet.Side)             { l.note(" %d<end>", from) }
func (l *link) Oddity(name oddity.Name)          { l.odd = append(l.odd, name) }

func (l *link) note(format string, args ...any) {
	l.last = 0
	fmt.Fprintf(&l.log, format, args...)
}

// packet numbers stream bytes from 0, so that a SYN is at -1.
func (l *link) packet(from packet.Side, flags uint8, at, acked int, data string) *packet.Packet {
	return &packet.Packet{From: from, Flags: flags, Seq: l.isn[from] + 1 + uint32(at), Ack: l.isn[from.Peer()] + 1 + uint32(acked), Payload: []byte(data)}
}

func (l *link) add(p *packet.Packet) { l.conn.Add(p, int64(l.now), l) }

func (l *link) send(from packet.Side, at, acked int, data string) {
	l.add(l.packet(from, packet.ACK, at, acked, data))
}

func (l *link) handshake() []*packet.Packet {
	return []*packet.Packet{l.packet(client, packet.SYN, -1, 0, ""), l.packet(server, packet.SYN|packet.ACK, -1, 0, ""), l.packet(client, packet.ACK, 0, 0, "")}
}

func (l *link) wait(d time.Duration) {
	l.now += d
	l.conn.Tick(int64(l.now), l)
}

func (l *link) expect(t *testing.T, want string) {
	t.Helper()
	if got := strings.TrimSpace(l.log.String()); got != want {
		t.Fatalf("got  %.200q\nwant %.200q", got, want)
	}
}

func open() *link {
	l := &link{isn: [2]uint32{math.MaxUint32 - 3, 1 << 31}}
	for _, p := range l.handshake() {
		l.add(p)
	}
	return l
}

func TestAnySegmentationOrderAndDuplicationGivesTheSameConversation(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for round := range 2000 {
		l := &link{isn: [2]uint32{-random.Uint32N(300), math.MaxInt32 - random.Uint32N(300)}}
		var packets []*packet.Packet
		if round%3 != 0 {
			packets = l.handshake()
		}
		var streams [2]string
		var want []string
		for turn := range 1 + random.IntN(6) {
			from := packet.Side(turn % 2)
			text := strings.Repeat(fmt.Sprint(random.Uint64()), 1+random.IntN(6))
			start := len(streams[from])
			streams[from], want = streams[from]+text, append(want, fmt.Sprintf("%d:%s", from, text))
			for at := start; at < len(streams[from]); {
				back, end := max(at-random.IntN(4), start), min(at+1+random.IntN(30), len(streams[from]))
				p := l.packet(from, packet.ACK, back, len(streams[from.Peer()]), streams[from][back:end])
				packets, at = append(packets, slices.Repeat([]*packet.Packet{p}, 1+random.IntN(2))...), end
			}
		}
		random.Shuffle(len(packets), func(i, j int) { packets[i], packets[j] = packets[j], packets[i] })
		for i, p := range packets {
			if l.conn.Supersedes(p) {
				t.Fatalf("round %d: packet %d was taken for a new connection", round, i)
			}
			l.add(p)
		}
		l.conn.Flush(l)
		l.odd = slices.DeleteFunc(l.odd, func(name oddity.Name) bool { return name == oddity.ResentUnchecked })
		if l.expect(t, strings.Join(want, " ")); len(l.odd) > 0 || l.conn.Held() != 0 {
			t.Fatalf("round %d: %v, %d bytes held", round, l.odd, l.conn.Held())
		}
	}
}

func TestWithoutAcknowledgementsTheCapturesOrderStands(t *testing.T) {
	l := &link{}
	l.add(&packet.Packet{From: server, Stamp: packet.Stamp{Serial: 1}, Payload: []byte("first")})
	l.add(&packet.Packet{From: client, Stamp: packet.Stamp{Serial: 2}, Payload: []byte("second")})
	l.conn.Flush(l)
	l.expect(t, "1:first 0:second")
}

func TestDataOnSYN(t *testing.T) {
	l := &link{}
	l.add(l.packet(client, packet.SYN, -1, 0, "fast"))
	l.add(l.packet(server, packet.SYN|packet.ACK, -1, 4, ""))
	l.send(client, 4, 0, " open")
	l.expect(t, "0:fast open")
}

func TestFirstCopyWinsAndAConflictIsReported(t *testing.T) {
	l := open()
	l.send(client, 2, 0, "cd")
	l.send(client, 1, 0, "bXXe")
	l.send(client, 0, 0, "a")
	if l.expect(t, "0:abcde"); !slices.Equal(l.odd, []oddity.Name{oddity.OverlapConflict}) {
		t.Error(l.odd)
	}
}

func TestDecoyThatWasNeverAcknowledgedHidesNothing(t *testing.T) {
	l := &link{}
	l.add(l.packet(client, packet.SYN, -1, 0, "decoy"))
	l.add(l.packet(server, packet.SYN|packet.ACK, -1, 0, ""))
	l.send(client, 0, 0, "real")
	l.send(client, 3, 0, "?") // a keep-alive
	l.send(server, 0, 4, "")
	l.send(client, 0, 0, "late")
	l.expect(t, "0:decoy 0<gap -1> 0:real")
}

func TestKeepAliveBeforeMidstreamDataIsNoGap(t *testing.T) {
	l := &link{}
	l.send(client, -1, 0, "")
	l.send(server, 0, 0, "")
	l.wait(time.Minute)
	l.send(client, 0, 0, "data")
	l.conn.Flush(l)
	l.expect(t, "0:data")
}

func TestSnappedLastSegmentLeavesAGapBeforeTheEnd(t *testing.T) {
	l := open()
	last := l.packet(server, packet.FIN|packet.ACK, 0, 0, "start")
	last.Missing = 900
	l.add(last)
	l.conn.Flush(l)
	l.expect(t, "1:start 1<gap 900> 1<end>")
}

func TestAcknowledgedHoleIsAGapSoonerThanOneThatMayBeFilled(t *testing.T) {
	l := open()
	l.send(client, 3, 0, "def")
	l.wait(10 * time.Second)
	l.expect(t, "")
	l.send(server, 0, 6, "reply")
	l.wait(0)
	l.expect(t, "0<gap 3> 0:def 1:reply")
}

func TestLostTailIsAGap(t *testing.T) {
	l := open()
	l.send(server, 0, 0, "eighteen")
	l.add(l.packet(server, packet.FIN|packet.ACK, 10, 0, ""))
	l.send(client, 0, 0, "a")
	l.send(server, 11, 9, "")
	l.conn.Flush(l)
	l.expect(t, "1:eighteen 0:a 1<gap 2> 1<end> 0<gap 8>")
}

func TestResponseWaitsOnlyAWhileForALostRequest(t *testing.T) {
	l := open()
	l.send(server, 0, 100, "reply")
	l.wait(time.Second)
	l.expect(t, "")
	l.wait(5 * time.Second)
	l.send(client, 0, 5, "late")
	l.expect(t, "1:reply 0:late")
}

func TestForgedPacketsDoNotBlind(t *testing.T) {
	for name, forge := range map[string]func(*link){
		"reset":      func(l *link) { l.add(l.packet(client, packet.RST, 3, 0, "junk")) },
		"fin":        func(l *link) { l.add(l.packet(client, packet.FIN|packet.ACK, 3, 0, "")) },
		"syn":        func(l *link) { l.add(l.packet(client, packet.SYN, 5000, 0, "junk")) },
		"no ack":     func(l *link) { l.add(l.packet(client, packet.PSH, 3, 0, "junk")) },
		"false ack":  func(l *link) { l.send(server, 0, 5000, "") },
		"far ahead":  func(l *link) { l.send(client, 1<<30, 0, "junk") },
		"just ahead": func(l *link) { l.send(client, 5000, 0, "junk") },
	} {
		l := open()
		l.send(client, 0, 0, "GET")
		forge(l)
		l.wait(time.Minute)
		l.send(client, 3, 0, " /attack")
		if got := string(l.streams[client]); !strings.HasSuffix(got, " /attack") || l.conn.Reset() || name != "just ahead" && got != "GET /attack" {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestStreamIsFoundAgainAfterALongOutage(t *testing.T) {
	l := open()
	l.send(client, 0, 1<<30, "")
	l.send(server, 1<<30, 0, "again")
	l.expect(t, "1<gap -1> 1:again")
}

func TestPortReuse(t *testing.T) {
	l := open()
	l.send(client, 0, 0, "first")
	next := (&link{isn: [2]uint32{12345, 54321}}).handshake()
	if l.conn.Supersedes(next[0]) || !l.conn.Supersedes(next[1]) || l.conn.Supersedes(l.handshake()[1]) {
		t.Error("on a live connection only a new answer from the server begins another")
	}
	l.add(l.packet(client, packet.RST, 5000, 0, ""))
	if forged := l.packet(client, packet.SYN|packet.ACK, 1<<20, 0, ""); l.conn.Supersedes(forged) || l.conn.Supersedes(next[0]) {
		t.Error("the client alone unhooked a live connection")
	}
	l.add(l.packet(client, packet.FIN|packet.ACK, 5, 0, ""))
	l.add(l.packet(server, packet.FIN|packet.ACK, 0, 6, ""))
	if !l.conn.Closed() || !l.conn.Supersedes(next[0]) || l.conn.Supersedes(l.handshake()[0]) {
		t.Error("after a close any new SYN begins another, but a duplicate does not")
	}
}

func TestQueueIsBounded(t *testing.T) {
	for _, size := range []int{1, 60000} {
		l, data := open(), string(make([]byte, size))
		for i := range min(20000, 50<<20/size) {
			if l.send(client, 1+i*(size+1), 0, data); l.conn.Held() > 33<<20 || size == 1 && l.conn.Held() > 1<<20 {
				t.Fatalf("%d bytes held", l.conn.Held())
			}
		}
		if len(l.streams[client]) == 0 {
			t.Errorf("segments of %d bytes were never delivered", size)
		}
	}
}

func FuzzConn(f *testing.F) {
	f.Add([]byte{packet.SYN, 0, 0, 0, packet.ACK | 0x80, 0, 1, 5, packet.ACK, 9, 5, 3, packet.ACK | packet.FIN | 0x40, 1, 6, 0})
	f.Fuzz(func(t *testing.T, script []byte) {
		l, sent := &link{}, 0
		for ; len(script) >= 4; script = script[4:] {
			scale := 1 << (script[3] >> 5 * 4)
			p := l.packet(packet.Side(script[0]>>7), script[0]&0x3F, int(int8(script[1]))*scale, int(int8(script[2]))*scale, strings.Repeat("x", int(script[3]&31)))
			p.TTL = script[2] & 1
			if l.add(p); script[0]&0x40 != 0 {
				l.wait(7 * time.Second)
			}
			sent += len(p.Payload)
		}
		if l.conn.Flush(l); l.conn.Waiting() || l.conn.Held() != 0 || len(l.streams[0])+len(l.streams[1]) > sent {
			t.Errorf("%d bytes held after %s", l.conn.Held(), l.log.String())
		}
	})
}
