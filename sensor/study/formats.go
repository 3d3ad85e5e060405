package study

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"weir/reassembly/packet"
	"weir/sensor/usage"
)

const maxLine = 16 << 20

// value is a cell of a table, or any scalar of JSON.
type value string

func (v *value) UnmarshalJSON(text []byte) error {
	*v = value(bytes.Trim(text, `"`))
	return nil
}

// connLine is a line of Zeek's conn.log.
type connLine struct {
	Time            value `json:"ts"`
	Duration        value `json:"duration"`
	Client          value `json:"id.orig_h"`
	Server          value `json:"id.resp_h"`
	Port            value `json:"id.resp_p"`
	Protocol        value `json:"proto"`
	State           value `json:"conn_state"`
	History         value `json:"history"`
	Label           value `json:"label"`
	SentIPBytes     value `json:"orig_ip_bytes"`
	SentBytes       value `json:"orig_bytes"`
	SentPackets     value `json:"orig_pkts"`
	ReceivedIPBytes value `json:"resp_ip_bytes"`
	ReceivedBytes   value `json:"resp_bytes"`
	ReceivedPackets value `json:"resp_pkts"`
}

func (c *connLine) flow() (f loggedFlow, err error) {
	var p fields
	p.ends(&f, c.Client, c.Server, c.Port, c.Protocol)
	f.Start, f.duration, f.label = p.time(c.Time), time.Duration(p.amount(c.Duration, 1e9)*1e9), labelOf(string(c.Label))
	for i, side := range [...]struct{ ipBytes, bytes, packets value }{
		{c.SentIPBytes, c.SentBytes, c.SentPackets}, {c.ReceivedIPBytes, c.ReceivedBytes, c.ReceivedPackets},
	} {
		f.Bytes[i], f.Packets[i] = cmp.Or(p.count(side.ipBytes), p.count(side.bytes)), p.count(side.packets)
		// Zeek can be told not to count packets.
		if isMissing(string(side.packets)) && (i == 0 || f.Bytes[i] > 0) {
			f.Packets[i] = 1 + f.Bytes[i]/1460
		}
	}
	f.Opened, f.Failed = true, f.Packets[1] == 0
	if state := strings.ToUpper(string(c.State)); f.Protocol == packet.TCP && state != "" {
		f.Opened, f.Failed = state != "OTH", (state == "S0" || state == "REJ" || state == "RSTOS0") && !strings.ContainsAny(string(c.History), "AD")
	}
	return f, p.err
}

// zeekColumns finds the header of a conn.log, as Zeek writes it or as a table, and takes it off the sheet. It is nil if there is none.
func (s *sheet) zeekColumns() map[string]int {
	for i, r := range s.sample {
		columns := map[string]int{}
		for column, name := range slices.DeleteFunc(slices.Clone(r.cells), func(name string) bool { return name == "#fields" }) {
			name = strings.ReplaceAll(strings.ToLower(name), " ", "_")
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
	var line connLine
	var places []*value
	var from []int
	for field, place := range reflect.ValueOf(&line).Elem().Fields() {
		places, from = append(places, place.Addr().Interface().(*value)), append(from, columns[field.Tag.Get("json")]-1)
	}
	log := &FlowLog{}
	return log.finish(s.each(func(r record) error {
		for i, place := range places {
			*place = value(r.cell(from[i]))
		}
		f, err := line.flow()
		return log.add(r.line, f, err)
	}))
}

// jsonLine is an EVE event, or a line of a conn.log.
type jsonLine struct {
	connLine
	Type            value `json:"event_type"`
	Source          value `json:"src_ip"`
	Destination     value `json:"dest_ip"`
	DestinationPort value `json:"dest_port"`
	Flow            struct {
		Start           value `json:"start"`
		End             value `json:"end"`
		SentBytes       value `json:"bytes_toserver"`
		ReceivedBytes   value `json:"bytes_toclient"`
		SentPackets     value `json:"pkts_toserver"`
		ReceivedPackets value `json:"pkts_toclient"`
	} `json:"flow"`
	TCP *struct {
		ClientFlags value `json:"tcp_flags_ts"`
		ServerFlags value `json:"tcp_flags_tc"`
	} `json:"tcp"`
}

func (e *jsonLine) eveFlow() (f loggedFlow, err error) {
	var p fields
	p.ends(&f, e.Source, e.Destination, e.DestinationPort, e.Protocol)
	f.Start, f.label = p.time(e.Flow.Start), Unlabelled
	f.duration = time.Duration(max(p.time(e.Flow.End)-f.Start, 0))
	f.Bytes = [2]uint64{p.count(e.Flow.SentBytes), p.count(e.Flow.ReceivedBytes)}
	f.Packets = [2]uint64{p.count(e.Flow.SentPackets), p.count(e.Flow.ReceivedPackets)}
	f.Opened, f.Failed = true, f.Packets[1] == 0
	if e.TCP != nil {
		client, _ := strconv.ParseUint(string(e.TCP.ClientFlags), 16, 8)
		server, _ := strconv.ParseUint(string(e.TCP.ServerFlags), 16, 8)
		f.Opened, f.Failed = usage.Handshake(uint8(client), uint8(server))
	}
	return f, p.err
}

// readJSON reads Zeek's JSON and EVE, and passes over the events that are not flows.
func readJSON(in io.Reader) (*FlowLog, error) {
	log, lines := &FlowLog{}, bufio.NewScanner(in)
	lines.Buffer(nil, maxLine)
	var event jsonLine
	for line := 1; lines.Scan(); line++ {
		var f loggedFlow
		event = jsonLine{}
		rest, err := json.Parse(lines.Bytes(), &event, json.DontMatchCaseInsensitiveStructFields)
		switch {
		case len(bytes.TrimSpace(lines.Bytes())) == 0:
			continue
		case err != nil || len(rest) > 0:
			err = errors.New("it is not a JSON object on one line")
		case event.Type == "flow":
			f, err = event.eveFlow()
		case event.Client != "" && event.State != "":
			f, err = event.flow()
		default:
			continue
		}
		if err := log.add(line, f, err); err != nil {
			return nil, err
		}
	}
	return log.finish(lines.Err())
}
