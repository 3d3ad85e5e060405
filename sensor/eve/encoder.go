// Package eve writes events in Suricata's EVE format, one JSON object a line.
//
// The frequent events are appended field by field, since reflection would cost more
// than all of reassembly.
package eve

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"net/netip"
	"strconv"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/segmentio/encoding/json"

	"weir/reassembly/flow"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
)

// Encoder appends events to Text. It is not safe for concurrent use.
type Encoder struct {
	Text []byte

	// second is the time that stamp was formatted for.
	second int64
	stamp  []byte
}

// Origin says when, on which flow and in which direction something happened.
type Origin struct {
	// Time is in nanoseconds since 1970.
	Time int64
	Flow *flow.Flow
	From packet.Side
	// Interface is empty in a replay.
	Interface string
}

func (e *Encoder) raw(text string) { e.Text = append(e.Text, text...) }

// The keys given to these helpers include their punctuation: `,"name":`.

func (e *Encoder) number(key string, n int64) {
	if n < 0 {
		e.Text = strconv.AppendInt(append(e.Text, key...), n, 10)
	} else {
		e.Text = appendDecimal(append(e.Text, key...), uint64(n))
	}
}

func (e *Encoder) boolean(key string, b bool) {
	e.Text = strconv.AppendBool(append(e.Text, key...), b)
}

// word appends text that needs no escaping.
func (e *Encoder) word(key, text string) {
	e.Text = append(append(append(append(e.Text, key...), '"'), text...), '"')
}

// hex appends bytes in hexadecimal, unless they are nil.
func (e *Encoder) hex(key string, digest []byte) {
	if whole := len(digest) &^ 3; digest != nil {
		e.Text = append(hex.AppendEncode(appendDigest(append(append(e.Text, key...), '"'), digest[:whole]), digest[whole:]), '"')
	}
}

// text appends text from traffic.
func (e *Encoder) text(key, text string) {
	if allPlain(text) {
		e.word(key, text)
		return
	}
	if !utf8.ValidString(text) {
		text = subject.Text([]byte(text))
	}
	e.Text = json.AppendEscape(append(e.Text, key...), text, 0)
}

// field appends bytes from traffic, unless there are none.
func (e *Encoder) field(key string, value []byte) {
	if len(value) > 0 {
		e.text(key, unsafe.String(&value[0], len(value)))
	}
}

// value appends a rare structure through reflection.
func (e *Encoder) value(key string, value any) {
	// Only channels, functions and NaN fail, and events hold none.
	e.Text, _ = json.Append(append(e.Text, key...), value, json.SortMapKeys)
}

// object appends an object whose members each begin with a comma.
func (e *Encoder) object(key string, members func()) {
	e.raw(key)
	start := len(e.Text)
	if members(); len(e.Text) == start {
		e.raw("{")
	}
	e.Text[start] = '{'
	e.raw("}")
}

func (e *Encoder) time(key string, nanoseconds int64) {
	const layout, lastSecond = "2006-01-02T15:04:05.000000-0700", len("2006-01-02T15:04:0")
	if second := nanoseconds / 1e9; second != e.second || e.stamp == nil {
		e.second, e.stamp = second, time.Unix(second, 0).AppendFormat(e.stamp[:0], layout)
	}
	e.Text = append(append(append(append(e.Text, key...), '"'), e.stamp...), '"')
	// The word holds the last digit of the seconds, the point, and the fraction.
	fraction := (eightDigits(uint64(max(nanoseconds%1e9, 0)/1e3)) | zeros) &^ 0xFFFF
	binary.LittleEndian.PutUint64(e.Text[len(e.Text)-1-len(e.stamp)+lastSecond:], fraction|'.'<<8|uint64(e.stamp[lastSecond]))
}

// envelope opens an event.
func (e *Encoder) envelope(o Origin, eventType string) {
	f, to := o.Flow, o.From.Peer()
	e.time(`{"timestamp":`, o.Time)
	e.number(`,"flow_id":`, int64(f.ID()))
	if e.word(`,"event_type":`, eventType); o.Interface != "" {
		e.text(`,"in_iface":`, o.Interface)
	}
	if f.VLAN[0] != 0 {
		if e.number(`,"vlan":[`, int64(f.VLAN[0])); f.VLAN[1] != 0 {
			e.number(",", int64(f.VLAN[1]))
		}
		e.raw("]")
	}
	e.endpoint(`,"src_ip":`, `,"src_port":`, f, o.From)
	e.endpoint(`,"dest_ip":`, `,"dest_port":`, f, to)
	e.word(`,"proto":`, protocolName(f.Key.Proto))
	e.Text = append(append(append(e.Text, `,"community_id":"`...), f.CommunityID()...), '"')
	if t := f.Tunnel; t != nil {
		e.address(`,"tunnel":{"src_ip":`, t.Source)
		e.address(`,"dest_ip":`, t.Destination)
		e.word(`,"proto":`, protocolName(t.Proto))
		e.number(`,"depth":`, int64(t.Depth))
		e.raw("}")
	}
}

func (e *Encoder) endpoint(addressKey, portKey string, f *flow.Flow, side packet.Side) {
	if e.address(addressKey, f.Key.IP(side)); f.HasPorts() {
		e.number(portKey, int64(f.Key.Port[side]))
	}
}

// address writes IPv6 in full, as Suricata does, since consumers join events by the text.
func (e *Encoder) address(key string, a netip.Addr) {
	if !a.Is4() {
		e.word(key, a.StringExpanded())
		return
	}
	text := append(append(e.Text, key...), '"')
	for _, octet := range a.As4() {
		text = appendWord(text, uint64(octets[octet]), (bits.Len32(octets[octet])+7)/8)
	}
	text[len(text)-1], e.Text = '"', text
}

func (e *Encoder) end() { e.raw("}\n") }

func protocolName(proto uint8) string {
	const gre = 47
	switch proto {
	case packet.TCP:
		return "TCP"
	case packet.UDP:
		return "UDP"
	case packet.ICMP:
		return "ICMP"
	case packet.ICMPv6:
		return "IPv6-ICMP"
	case packet.SCTP:
		return "SCTP"
	case gre:
		return "GRE"
	}
	return strconv.Itoa(int(proto))
}
