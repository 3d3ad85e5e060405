package eve

import (
	"weir/reassembly/flow"
	"weir/reassembly/packet"
)

// Flow appends the flow event of a flow that has ended.
func (e *Encoder) Flow(o Origin) {
	f := o.Flow
	client, server := f.Client, f.Client.Peer()
	o.Time, o.From = f.Last, client
	e.envelope(o, "flow")
	switch {
	case f.IsICMP():
		e.number(`,"icmp_type":`, int64(f.ICMPType[client]))
		if e.number(`,"icmp_code":`, int64(f.ICMPCode[client])); f.Packets[server] > 0 {
			e.number(`,"response_icmp_type":`, int64(f.ICMPType[server]))
			e.number(`,"response_icmp_code":`, int64(f.ICMPCode[server]))
		}
	case f.HasPorts() && f.PayloadBytes > 0:
		e.word(`,"app_proto":`, f.App.String())
	}
	e.number(`,"flow":{"pkts_toserver":`, int64(f.Packets[client]))
	e.number(`,"pkts_toclient":`, int64(f.Packets[server]))
	e.number(`,"bytes_toserver":`, int64(f.Bytes[client]))
	e.number(`,"bytes_toclient":`, int64(f.Bytes[server]))
	e.time(`,"start":`, f.Start)
	e.time(`,"end":`, f.Last)
	e.number(`,"age":`, f.Last/1e9-f.Start/1e9)
	e.word(`,"state":`, f.State.String())
	e.word(`,"reason":`, f.Reason.String())
	if e.boolean(`,"alerted":`, f.Alerted); f.Bypassed {
		e.raw(`,"bypass":"capture"`)
	}
	if f.Blocked {
		e.raw(`,"action":"drop"`)
	}
	if e.raw("}"); f.Key.Proto == packet.TCP {
		e.tcp(f)
	}
	e.end()
}

var tcpFlagMembers = [8]string{`,"fin":true`, `,"syn":true`, `,"rst":true`, `,"psh":true`, `,"ack":true`, `,"urg":true`, `,"ecn":true`, `,"cwr":true`}

func (e *Encoder) tcp(f *flow.Flow) {
	client, server := f.Client, f.Client.Peer()
	flags := f.TCPFlags[client] | f.TCPFlags[server]
	e.hex(`,"tcp":{"tcp_flags":`, []byte{flags})
	e.hex(`,"tcp_flags_ts":`, []byte{f.TCPFlags[client]})
	e.hex(`,"tcp_flags_tc":`, []byte{f.TCPFlags[server]})
	for bit, member := range tcpFlagMembers {
		if flags&(1<<bit) != 0 {
			e.raw(member)
		}
	}
	state := f.State.String()
	if f.State == flow.New {
		state = "established"
		if f.PayloadBytes == 0 && flags&packet.SYN != 0 {
			state = "syn_sent"
		}
	}
	e.word(`,"state":`, state)
	if f.Gaps[client] {
		e.raw(`,"ts_gap":true`)
	}
	if f.Gaps[server] {
		e.raw(`,"tc_gap":true`)
	}
	e.raw("}")
}
