package study

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"weir/reassembly/packet"
	"weir/sensor/usage"
)

const maxFlows = 20_000_000

// FlowLog is the flows of a Zeek conn.log or an EVE log.
type FlowLog struct {
	flows []*loggedFlow
	// unread counts the lines that could not be read, and firstUnread says what was wrong with the first.
	unread      int
	firstUnread error
}

// loggedFlow has a whole flow in its Record.
type loggedFlow struct {
	usage.Record
	duration time.Duration
	label    Label
}

func (l *FlowLog) add(line int, f loggedFlow, err error) error {
	if len(l.flows) == maxFlows {
		return fmt.Errorf("a log may have at most %d flows", maxFlows)
	}
	if err == nil {
		l.flows = append(l.flows, &f)
	} else if l.unread++; l.firstUnread == nil {
		l.firstUnread = fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

// finish puts the flows, which are logged as they end, in the order in which they began.
func (l *FlowLog) finish(err error) (*FlowLog, error) {
	if err == nil && l.unread > len(l.flows) {
		err = l.firstUnread
	} else if err == nil && len(l.flows) == 0 {
		err = errors.New("it has no flows: no lines of a conn.log, and no EVE events of type flow")
	}
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(l.flows, func(a, b *loggedFlow) int { return cmp.Compare(a.Start, b.Start) })
	return l, nil
}

// WarnOfUnread tells warn of the lines that could not be read, if there are any.
func (l *FlowLog) WarnOfUnread(warn func(line string)) {
	if l.unread > 0 {
		warn(fmt.Sprintf("%s could not be read, such as %v", english.Plural(l.unread, "line", ""), l.firstUnread))
	}
}

// fields turns the texts of one flow into values, and keeps the first error.
type fields struct{ err error }

func (p *fields) fail(text value, kind string) {
	if p.err == nil {
		p.err = fmt.Errorf("%.40q is not %s", text, kind)
	}
}

func (p *fields) address(text value) netip.Addr {
	address, err := netip.ParseAddr(string(text))
	if err != nil {
		p.fail(text, "an IP address")
	}
	return address.Unmap().WithZone("")
}

// amount takes what is unset for 0.
func (p *fields) amount(text value, limit float64) float64 {
	x, err := strconv.ParseFloat(string(text), 64)
	if err == nil && 0 <= x && x <= limit {
		return x
	}
	if !isMissing(string(text)) {
		p.fail(text, fmt.Sprintf("a number from 0 to %.0f", limit))
	}
	return 0
}

func (p *fields) count(text value) uint64 { return uint64(p.amount(text, 1e15)) }

// time takes seconds or milliseconds since 1970, or ISO 8601.
func (p *fields) time(text value) int64 {
	const year2200 = 7.258e9
	seconds, err := strconv.ParseFloat(string(text), 64)
	if seconds > year2200 {
		seconds /= 1000
	}
	for _, layout := range []string{"2006-01-02T15:04:05Z0700", time.RFC3339, time.DateTime} {
		if err != nil {
			var t time.Time
			t, err = time.Parse(layout, string(text))
			seconds = float64(t.UnixMicro()) / 1e6
		}
	}
	if err == nil && 0 <= seconds && seconds <= year2200 {
		return int64(seconds*1e6+0.5) * 1000
	}
	p.fail(text, "a time in seconds since 1970, or in ISO 8601")
	return 0
}

func (p *fields) ends(f *loggedFlow, client, server, port, protocol value) {
	f.Ends = [2]netip.Addr{p.address(client), p.address(server)}
	if f.Protocol = protocols[strings.ToLower(string(protocol))]; f.Protocol == 0 {
		number, _ := strconv.ParseUint(string(protocol), 10, 8)
		f.Protocol = uint8(number)
	}
	if f.Protocol != packet.ICMP && f.Protocol != packet.ICMPv6 {
		f.Port = uint16(p.amount(port, 65535))
	}
}

var protocols = map[string]uint8{"tcp": packet.TCP, "udp": packet.UDP, "icmp": packet.ICMP, "ipv6-icmp": packet.ICMPv6, "sctp": packet.SCTP, "gre": 47}
