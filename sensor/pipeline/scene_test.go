package pipeline_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"slices"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

// scene is the traffic of one client, whose address tells its events from those of other scenes.
type scene struct {
	name   string
	hosts  [2]netip.Addr
	frames [][]byte
	port   uint16
	random *rand.Rand
	// cut returns the stretches in which a turn of a size is sent. If nil, it is sent whole.
	cut func(size int) []stretch
	// chaff, if set, sends a decoy before each segment.
	chaff func(l *leg, from packet.Side, seq uint32, size int)
}

type stretch struct{ start, end int }

// stage collects scenes for one capture.
type stage []*scene

// add begins a scene. About every second one is in IPv6.
func (st *stage) add(name string) *scene {
	n := len(*st)
	s := &scene{name: name, port: 40000, random: rand.New(rand.NewPCG(uint64(n), 7))}
	s.hosts = [2]netip.Addr{netip.AddrFrom4([4]byte{10, 1, byte(n >> 8), byte(n)}), netip.MustParseAddr("198.18.0.1")}
	if bits.OnesCount(uint(n))%2 == 1 {
		s.hosts = [2]netip.Addr{netip.AddrFrom16([16]byte{0xFD, 14: byte(n >> 8), 15: byte(n)}), netip.MustParseAddr("2001:db8::1")}
	}
	*st = append(*st, s)
	return s
}

// alerted stands among a scene's oddities for an alert.
const alerted = "alert"

// play replays all scenes, and returns the alerts and oddities of each.
func (st stage) play(s *sensor) (found map[*scene][]string, counted map[string]uint64) {
	var frames [][]byte
	scenes := map[netip.Addr]*scene{}
	for _, scene := range st {
		frames, scenes[scene.hosts[synth.Client]] = append(frames, scene.frames...), scene
	}
	report := s.replay(saveCapture(s.t, frames, 0))
	found = map[*scene][]string{}
	for line := range bytes.Lines(append(s.log("eve.json"), s.log("health.json")...)) {
		if !bytes.Contains(line, []byte(`"event_type":"alert"`)) && !bytes.Contains(line, []byte(`"event_type":"health"`)) {
			continue
		}
		event := struct {
			Name   string
			Source netip.Addr `json:"src_ip"`
			Target netip.Addr `json:"dest_ip"`
		}{Name: alerted}
		if err := json.Unmarshal(line, &event); err != nil {
			s.t.Fatal(err)
		}
		for _, host := range [...]netip.Addr{event.Source, event.Target} {
			found[scenes[host]] = append(found[scenes[host]], event.Name)
		}
	}
	return found, report.Oddities
}

func (s *scene) end(side packet.Side, port uint16) netip.AddrPort {
	return netip.AddrPortFrom(s.hosts[side], port)
}

// leg is a TCP connection of a scene. Its checksums are right, and its sequence numbers soon wrap.
type leg struct {
	*synth.Conn
	scene *scene
}

// prepare returns a connection that has not begun.
func (s *scene) prepare(service uint16) *leg {
	s.port++
	ends := [2]netip.AddrPort{s.end(synth.Client, s.port), s.end(synth.Server, service)}
	return &leg{&synth.Conn{Ends: ends, Next: [2]uint32{-s.random.Uint32N(99), -s.random.Uint32N(99)}}, s}
}

func (s *scene) dial(service uint16) *leg {
	l := s.prepare(service)
	l.emit(l.Open()...)
	return l
}

func (l *leg) emit(frames ...[]byte) {
	for _, frame := range frames {
		l.scene.frames = append(l.scene.frames, sealed(frame))
	}
}

func (l *leg) say(from packet.Side, text string) *leg {
	stretches := []stretch{{0, len(text)}}
	if l.scene.cut != nil {
		stretches = l.scene.cut(len(text))
	}
	for _, s := range stretches {
		seq := l.Next[from] + uint32(s.start)
		if l.scene.chaff != nil {
			l.scene.chaff(l, from, seq, s.end-s.start)
		}
		l.emit(l.SegmentAt(from, seq, packet.ACK, []byte(text[s.start:s.end])))
	}
	l.Next[from] += uint32(len(text))
	l.emit(l.Segment(from.Peer(), packet.ACK, nil))
	return l
}

// turns alternates between the sides.
func (l *leg) turns(first packet.Side, texts ...string) *leg {
	for i, text := range texts {
		l.say(first^packet.Side(i%2), text)
	}
	return l
}

func (l *leg) hangUp() { l.emit(l.Close()...) }

// ipPacket is an Ethernet frame from synth.
type ipPacket []byte

func (p ipPacket) is6() bool { return p[14]>>4 == 6 }

// split returns the offsets of the protocol's number, the TTL and the addresses, and the IP payload.
func (p ipPacket) split() (proto, ttl, addresses int, payload []byte) {
	if p.is6() {
		return 20, 21, 22, p[54:]
	}
	return 23, 22, 26, p[34:]
}

// sealed puts the right checksum into a TCP frame.
func sealed(frame []byte) []byte {
	_, _, addresses, segment := ipPacket(frame).split()
	clear(segment[16:18])
	sum := packet.TCP + len(segment)
	for i, c := range frame[addresses:] {
		sum += int(c) << (8 - i%2*8)
	}
	binary.BigEndian.PutUint16(segment[16:], uint16(0xFFFF-sum%0xFFFF))
	return frame
}

// spoilers make a frame one that its receiver never takes.
var spoilers = map[string]func(frame []byte) []byte{"bad checksum": misSummed, "short TTL": shortLived}

func misSummed(frame []byte) []byte {
	_, _, _, segment := ipPacket(sealed(frame)).split()
	segment[17] ^= 0x55
	return frame
}

func shortLived(frame []byte) []byte {
	_, ttl, _, _ := ipPacket(frame).split()
	frame[ttl] -= 9
	return sealed(frame)
}

// fragmented returns a frame as fragments in any order, some of which overlap or repeat.
func fragmented(random *rand.Rand, frame []byte, id uint16) (pieces [][]byte) {
	proto, _, addresses, payload := ipPacket(frame).split()
	size := (len(frame) - len(payload) - addresses) / 2
	src, _ := netip.AddrFromSlice(frame[addresses:][:size])
	dst, _ := netip.AddrFromSlice(frame[addresses+size:][:size])
	for at := 0; at < len(payload); {
		start, end := max(at-8*random.IntN(2), 0), min(at+8+8*random.IntN(6), len(payload))
		piece := synth.Fragment(src, dst, id, start, payload[start:end], end < len(payload))
		if src.Is6() {
			piece[62] = frame[proto]
		} else {
			piece[proto] = frame[proto]
		}
		pieces, at = append(pieces, piece), end
	}
	random.Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
	return slices.Insert(pieces, 0, pieces[0])
}
