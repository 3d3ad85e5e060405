//go:build netns

package live

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

func TestFramesComeAsSentAndInOrderAcrossInterfaces(t *testing.T) {
	withAndWithoutEBPF(t, func(t *testing.T, o Options) {
		ends, other := [2]*os.File{cable(t, "one"), cable(t, "two")}, cable(t, "other")
		o.Interfaces, o.RingSize = []string{"one", "two"}, roomyRing
		w, c := start(t, o), synth.NewConn(1)
		if (w.Bypass() != nil) != o.Bypass {
			t.Fatalf("bypass is %v", w.Bypass())
		}
		plain := c.Segment(synth.Client, packet.ACK, []byte("plain"))
		frames := [][]byte{tagged(plain, unix.ETH_P_8021Q, 0xA005), tagged(tagged(plain, unix.ETH_P_8021Q, 7), unix.ETH_P_8021AD, 9), c.Segment(synth.Client, packet.ACK, make([]byte, 8900))}
		for range 2*framesPerRead + 1 {
			frames = append(frames, c.Segment(synth.Client, packet.ACK, []byte("x")))
		}
		for i, frame := range frames {
			send(t, ends[i%2], frame)
			send(t, other, frame)
		}
		for i, frame := range w.expect(frames...) {
			if int(frame.Port) != i%2 {
				t.Fatalf("frame %d came on port %d", i, frame.Port)
			}
		}
		if link, _ := netlink.LinkByName("one"); link.Attrs().Promisc != 1 {
			t.Error("the interface is not promiscuous")
		}
	})
}

func TestLoopbackShowsEachPacketOnce(t *testing.T) {
	ip(t, "link set lo up")
	withAndWithoutEBPF(t, func(t *testing.T, o Options) {
		cable(t, "one")
		for _, o.Interfaces = range [][]string{{"lo"}, {"one", "lo"}, {"any"}} {
			w := start(t, o)
			conn, err := net.ListenPacket("udp", "127.0.0.1:0")
			must(t, err)
			_, err = conn.WriteTo(make([]byte, 60000), conn.LocalAddr())
			must(t, err)
			if frames := w.all(); len(frames) != 1 || len(frames[0].Data) != 60042 {
				t.Errorf("%v: %d frames", o.Interfaces, len(frames))
			}
			conn.Close()
		}
	})
}

func TestFiltersMeanWhatTheyDoInTcpdump(t *testing.T) {
	web, six := synth.NewConn(1), ipv6Conn()
	frames := [][]byte{
		web.Segment(synth.Client, packet.SYN, nil), web.Segment(synth.Client, packet.ACK, []byte("GET / HTTP/1.1\r\n")),
		tagged(web.Segment(synth.Server, packet.ACK, nil), unix.ETH_P_8021Q, 5), six.Segment(synth.Client, packet.ACK, make([]byte, 500)),
		synth.IPFrame(web.Ends[0].Addr(), web.Ends[1].Addr(), packet.UDP, []byte{0, 53, 0, 53, 0, 8, 0, 0}),
	}
	withAndWithoutEBPF(t, func(t *testing.T, o Options) {
		far, wires := cable(t, "one"), map[*tester][]int{}
		o.Interfaces = []string{"one"}
		for expression, picks := range map[string][]int{
			"tcp port 80": {0, 1, 2, 3}, "not tcp": {4}, "ip6 or udp portrange 50-60": {3, 4}, "src net 10.0.0.0/8": {0, 1, 4},
			"tcp[tcpflags] & tcp-syn != 0": {0}, "tcp[((tcp[12] & 0xf0) >> 2):4] = 0x47455420": {1}, "greater 100": {3},
			"ip[2:2] - ((ip[0] & 0xf) << 2) > 20": {1}, "ip[8] / ip[1] = 0 or udp": {}, "vlan 5 and tcp": {2}, "inbound and not vlan": {0, 1, 3, 4},
		} {
			o.Filter = expression
			w := start(t, o)
			if wires[w] = picks; (w.programs != nil) != o.Bypass {
				t.Fatalf("%s: %s", expression, <-w.warnings)
			}
		}
		send(t, far, frames...)
		for w, picks := range wires {
			var want [][]byte
			for _, pick := range picks {
				want = append(want, frames[pick])
			}
			t.Log(w.options.Filter)
			w.expect(want...)
		}
	})
}

func TestMistakesAreNamed(t *testing.T) {
	cable(t, "one")
	cable(t, "two")
	ip(t, "address add 192.0.2.9/24 dev two")
	for want, o := range map[string]Options{
		"syntax error":              {Interfaces: []string{"one"}, Filter: "-w port"},
		`no interface "eth9", only`: {Interfaces: []string{"eth9"}},
		"name an interface":         {},
		"two different":             {Interfaces: []string{"one", "one"}, Inline: true},
		"not an Ethernet":           {Interfaces: []string{"one", "lo"}, Inline: true},
		"has the address 192.0.2.9": {Interfaces: []string{"one", "two"}, Inline: true},
	} {
		if _, err := Open(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDeviceWithoutLinkHeader(t *testing.T) {
	withAndWithoutEBPF(t, func(t *testing.T, o Options) {
		tun := &netlink.Tuntap{LinkAttrs: netlink.LinkAttrs{Name: "tun0"}, Mode: netlink.TUNTAP_MODE_TUN, Flags: netlink.TUNTAP_NO_PI, Queues: 1, NonPersist: true}
		must(t, netlink.LinkAdd(tun))
		defer tun.Fds[0].Close()
		ip(t, "link set tun0 up")
		o.Interfaces, o.Filter = []string{"tun0"}, "tcp dst port 80"
		w, c := start(t, o), synth.NewConn(1)
		wanted := c.Segment(synth.Client, packet.SYN, nil)[ethernetSize:]
		send(t, tun.Fds[0], wanted, c.Segment(synth.Server, packet.SYN, nil)[ethernetSize:])
		if link := w.expect(wanted)[0].Link; link != packet.LinkRaw {
			t.Errorf("link type %d", link)
		}
	})
}

func TestLinksThatGoAndReturn(t *testing.T) {
	frame := synth.NewConn(1).Segment(synth.Client, packet.SYN, nil)
	withAndWithoutEBPF(t, func(t *testing.T, o Options) {
		far := cable(t, "one")
		cable(t, "two")
		var wires []*tester
		for _, o.Interfaces = range [][]string{{"one"}, {"two", "one"}} {
			wires = append(wires, start(t, o))
		}
		await := func(warning string, frames ...[]byte) {
			t.Helper()
			for _, w := range wires {
				w.awaitWarning(warning)
			}
			send(t, far, frames...)
			for _, w := range wires {
				w.expect(frames...)
			}
		}
		ip(t, "link set one down")
		await("one is down")
		ip(t, "link set one up")
		await("one is up", frame)
		ip(t, "link del one")
		await("one is down")
		far = cable(t, "one")
		await("one is up", frame)

		old, err := net.InterfaceByName("one")
		must(t, err)
		ip(t, "link del one")
		await("one is down")
		far = cable(t, "one", "index", fmt.Sprint(old.Index))
		await("one is up", frame)
	})
}

func TestFullRingCountsItsDropsAndRecovers(t *testing.T) {
	const sent = 2000
	far := cable(t, "one")
	w := start(t, Options{Interfaces: []string{"one"}})
	frame := synth.NewConn(1).Segment(synth.Client, packet.ACK, make([]byte, 8000))
	send(t, far, slices.Repeat([][]byte{frame}, sent)...)
	if w.Backlog() != 1 {
		t.Errorf("backlog %v", w.Backlog())
	}
	read := len(w.all())
	if packets, drops := w.Counts(); packets != sent || drops == 0 || int(drops) != sent-read {
		t.Errorf("%d packets, %d drops, %d read", packets, drops, read)
	}
	send(t, far, frame)
	w.expect(frame)
	w.awaitWarning("dropped by the kernel")
}

func TestBypassKeepsAFlowInTheKernelAndCountsIt(t *testing.T) {
	far := cable(t, "one")
	w := start(t, Options{Interfaces: []string{"one"}, Bypass: true, Filter: "tcp"})
	for _, c := range []*synth.Conn{synth.NewConn(1), ipv6Conn()} {
		up, down := c.Segment(synth.Client, packet.ACK, make([]byte, 100)), tagged(c.Segment(synth.Server, packet.ACK, make([]byte, 3000)), unix.ETH_P_8021Q, 5)
		neighbour := *c
		neighbour.Ends[0] = netip.AddrPortFrom(c.Ends[0].Addr(), 7)
		seen := [][]byte{neighbour.Segment(synth.Client, packet.ACK, nil), c.Segment(synth.Server, packet.FIN, nil), c.Segment(synth.Client, packet.RST, nil)}
		p := decode(t, up)
		if !w.Bypass().Add(p) {
			t.Fatal("no room")
		}
		send(t, far, slices.Concat([][]byte{up, down}, seen, [][]byte{down})...)
		w.expect(seen...)

		reused := [][]byte{c.Segment(synth.Client, packet.SYN, nil), up}
		send(t, far, reused...)
		w.expect(reused...)
		got := w.Bypass().Remove(&p.Key)
		if from, to := p.From, p.From.Peer(); got.Packets[from] != 1 || got.Packets[to] != 2 || int(got.Bytes[from]) != len(up) || int(got.Bytes[to]) != 2*len(down) || got.Last == 0 {
			t.Errorf("%+v", got)
		}
		if again := w.Bypass().Counts(&p.Key); again.Last != 0 {
			t.Errorf("after Remove: %+v", again)
		}
	}
}

func TestBypassHeedsVLANsThatSeparateFlows(t *testing.T) {
	far := cable(t, "one")
	w := start(t, Options{Interfaces: []string{"one"}, Bypass: true, SplitByVLAN: true})
	frame := synth.NewConn(1).Segment(synth.Client, packet.ACK, nil)
	p := decode(t, frame)
	p.Key.VLAN[0] = 5
	w.Bypass().Add(p)
	others := [][]byte{frame, tagged(frame, unix.ETH_P_8021Q, 6)}
	send(t, far, append(others, tagged(frame, unix.ETH_P_8021Q, 5))...)
	w.expect(others...)
}
