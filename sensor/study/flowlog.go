package study

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"weir/reassembly/packet"
	"weir/sensor/usage"
)

const (
	maxFlows = 20_000_000
	maxLine  = 16 << 20
)

// FlowLog is the flows of a Zeek conn.log or an EVE log.
type FlowLog struct {
	flows []loggedFlow
	// Unread counts the lines that could not be read, and FirstUnread says what was wrong with the first.
	Unread      int
	FirstUnread error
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
		l.flows = append(l.flows, f)
	} else if l.Unread++; l.FirstUnread == nil {
		l.FirstUnread = fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

// finish puts the flows, which are logged as they end, in the order in which they began.
func (l *FlowLog) finish(err error) (*FlowLog, error) {
	if err == nil && l.Unread > len(l.flows) {
		err = l.FirstUnread
	} else if err == nil && len(l.flows) == 0 {
		err = errors.New("it has no flows: no lines of a conn.log, and no EVE events of type flow")
	}
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(l.flows, func(a, b loggedFlow) int { return cmp.Compare(a.Start, b.Start) })
	return l, nil
}

// fields turns the texts of one flow into values, and keeps the first error.
type fields struct{ err error }

func (p *fields) fail(text, kind string) {
	if p.err == nil {
		p.err = fmt.Errorf("%.40q is not %s", text, kind)
	}
}

func (p *fields) address(text string) netip.Addr {
	address, err := netip.ParseAddr(text)
	if err != nil {
		p.fail(text, "an IP address")
	}
	return address.Unmap().WithZone("")
}

// amount takes what is unset for 0.
func (p *fields) amount(text string, limit float64) float64 {
	x, err := strconv.ParseFloat(text, 64)
	if err == nil && 0 <= x && x <= limit {
		return x
	}
	if !isMissing(text) {
		p.fail(text, fmt.Sprintf("a number from 0 to %.0f", limit))
	}
	return 0
}

func (p *fields) count(text string) uint64 { return uint64(p.amount(text, 1e15)) }

// time takes seconds or milliseconds since 1970, or ISO 8601.
func (p *fields) time(text string) int64 {
	const year2200 = 7.258e9
	seconds, err := strconv.ParseFloat(text, 64)
	if seconds > year2200 {
		seconds /= 1000
	}
	for _, layout := range []string{"2006-01-02T15:04:05Z0700", time.RFC3339, time.DateTime} {
		if err != nil {
			var t time.Time
			t, err = time.Parse(layout, text)
			seconds = float64(t.UnixMicro()) / 1e6
		}
	}
	if err == nil && 0 <= seconds && seconds <= year2200 {
		return int64(seconds*1e6+0.5) * 1000
	}
	p.fail(text, "a time in seconds since 1970, or in ISO 8601")
	return 0
}

func (p *fields) ends(f *loggedFlow, client, server, port, protocol string) {
	f.Ends = [2]netip.Addr{p.address(client), p.address(server)}
	number, _ := strconv.ParseUint(protocol, 10, 8)
	f.Protocol = cmp.Or(protocols[strings.ToLower(protocol)], uint8(number))
	if f.Protocol != packet.ICMP && f.Protocol != packet.ICMPv6 {
		f.Port = uint16(p.amount(port, 65535))
	}
}

var protocols = map[string]uint8{"tcp": packet.TCP, "udp": packet.UDP, "icmp": packet.ICMP, "ipv6-icmp": packet.ICMPv6, "sctp": packet.SCTP, "gre": 47}

// zeekFlow reads a line of a conn.log through a function that gives each field.
func zeekFlow(field func(name string) string) (f loggedFlow, err error) {
	var p fields
	p.ends(&f, field("id.orig_h"), field("id.resp_h"), field("id.resp_p"), field("proto"))
	f.Start, f.duration, f.label = p.time(field("ts")), time.Duration(p.amount(field("duration"), 1e9)*1e9), labelOf(field("label"))
	for i, side := range []string{"orig", "resp"} {
		f.Bytes[i], f.Packets[i] = cmp.Or(p.count(field(side+"_ip_bytes")), p.count(field(side+"_bytes"))), p.count(field(side+"_pkts"))
		// Zeek can be told not to count packets.
		if isMissing(field(side+"_pkts")) && (i == 0 || f.Bytes[i] > 0) {
			f.Packets[i] = 1 + f.Bytes[i]/1460
		}
	}
	f.Opened, f.Failed = true, f.Packets[1] == 0
	if state := strings.ToUpper(field("conn_state")); f.Protocol == packet.TCP && state != "" {
		f.Opened, f.Failed = state != "OTH", (state == "S0" || state == "REJ" || state == "RSTOS0") && !strings.ContainsAny(field("history"), "AD")
	}
	return f, p.err
}

// zeekColumns finds the header of a conn.log, as Zeek writes it or as a table, and takes it off the sheet. It is nil if there is none.
func (s *sheet) zeekColumns() map[string]int {
	for i, r := range s.sample {
		columns := map[string]int{}
		for column, name := range slices.DeleteFunc(slices.Clone(r.cells), func(name string) bool { return name == "#fields" }) {
			name = strings.ToLower(name)
			columns[name], columns["id."+strings.TrimPrefix(name, "id_")] = column+1, column+1
		}
		if columns["id.orig_h"] > 0 && columns["id.resp_h"] > 0 {
			s.sample = s.sample[i+1:]
			return columns
		}
	}
	return nil
}

// readZeek takes columns that count from 1.
func readZeek(s *sheet, columns map[string]int) (*FlowLog, error) {
	if columns["orig_bytes"] == 0 && columns["orig_ip_bytes"] == 0 {
		return nil, errors.New("it is not a conn.log: it has no column orig_bytes")
	}
	log := &FlowLog{}
	return log.finish(s.each(func(r record) error {
		f, err := zeekFlow(func(name string) string { return r.cell(columns[name] - 1) })
		return log.add(r.line, f, err)
	}))
}

// object is a JSON object whose members are read when they are asked for.
type object map[string]json.RawMessage

func (o object) text(name string) string { return string(bytes.Trim(o[name], `"`)) }

// member is empty unless the member is an object.
func (o object) member(name string) (inner object) {
	_ = json.Unmarshal(o[name], &inner)
	return inner
}

func eveFlow(event object) (f loggedFlow, err error) {
	var p fields
	counts := event.member("flow")
	p.ends(&f, event.text("src_ip"), event.text("dest_ip"), event.text("dest_port"), event.text("proto"))
	f.Start, f.label = p.time(counts.text("start")), Unlabelled
	f.duration = time.Duration(max(p.time(counts.text("end"))-f.Start, 0))
	for i, side := range []string{"toserver", "toclient"} {
		f.Bytes[i], f.Packets[i] = p.count(counts.text("bytes_"+side)), p.count(counts.text("pkts_"+side))
	}
	f.Opened, f.Failed = true, f.Packets[1] == 0
	if tcp := event.member("tcp"); tcp != nil {
		client, _ := strconv.ParseUint(tcp.text("tcp_flags_ts"), 16, 8)
		server, _ := strconv.ParseUint(tcp.text("tcp_flags_tc"), 16, 8)
		f.Opened, f.Failed = usage.Handshake(uint8(client), uint8(server))
	}
	return f, p.err
}

// readJSON reads Zeek's JSON and EVE, and passes over the events that are not flows.
func readJSON(in io.Reader) (*FlowLog, error) {
	log, lines := &FlowLog{}, bufio.NewScanner(in)
	lines.Buffer(nil, maxLine)
	for line := 1; lines.Scan(); line++ {
		var event object
		var f loggedFlow
		err := json.Unmarshal(lines.Bytes(), &event)
		switch {
		case err != nil && len(bytes.TrimSpace(lines.Bytes())) > 0:
			err = fmt.Errorf("it is not a JSON object on one line: %w", err)
		case event.text("event_type") == "flow":
			f, err = eveFlow(event)
		case event["id.orig_h"] != nil && event["conn_state"] != nil:
			f, err = zeekFlow(event.text)
		default:
			continue
		}
		if err := log.add(line, f, err); err != nil {
			return nil, err
		}
	}
	return log.finish(lines.Err())
}
