package pipeline

import (
	"math"
	"net/netip"

	"weir/reassembly/flow"
	"weir/reassembly/packet"
	"weir/sensor/usage"
)

// How the use that hosts make of the network reaches the merger (hosts.go). A flow gives a record when
// it ends. When a window ends, the feeder has every worker give one for each open flow, and then a mark.

// chunkRecords bounds the records in one chunk.
const chunkRecords = 2048

// passTime ends the window if a frame's time is past it or, after a tick, before it.
func (f *feeder) passTime(time int64, ticked bool) {
	if w := f.windows; w != nil && (time >= w.End || ticked && time < w.Start) {
		if w.Running() {
			f.endWindow()
		}
		w.MoveTo(time)
	}
}

func (f *feeder) endWindow() {
	f.judgesLast = f.locate != nil
	f.order(order{endsWindow: true, window: f.windows.Start})
}

func (w *worker) endWindow(start int64) {
	w.catchUp()
	w.engine.Survey(func(f *flow.Flow, totals flow.Totals) {
		at := position{w.step, f.Rank}
		w.advance(at)
		w.meter(at, f, totals)
		w.pace.added(w.pace.open(false))
	})
	last := position{w.step, math.MaxUint64}
	w.advance(last)
	w.out.metered = append(w.out.metered, usage.Record{Start: start})
	w.out.lines = append(w.out.lines, line{position: last, metered: int32(len(w.out.metered)), endsWindow: true})
}

// meter adds the record of what a flow has done since its last one.
func (r *renderer) meter(at position, f *flow.Flow, totals flow.Totals) {
	client, server := f.Client, f.Client.Peer()
	record := usage.Record{
		Ends: [2]netip.Addr{f.Key.IP(client), f.Key.IP(server)}, Start: f.Start, Protocol: f.Key.Proto,
		Opened: true, Failed: totals.Packets[server] == 0,
	}
	if f.HasPorts() {
		record.Port = f.Key.Port[server]
	}
	if f.Key.Proto == packet.TCP {
		record.Opened, record.Failed = usage.Handshake(f.TCPFlags[client], f.TCPFlags[server])
	}
	record.Opened = record.Opened && f.Metered == flow.Totals{}
	for i, side := range [...]packet.Side{client, server} {
		// The kernel's counts of a flow are gone if it has dropped it from its table.
		record.Packets[i] = totals.Packets[side] - min(totals.Packets[side], f.Metered.Packets[side])
		record.Bytes[i] = totals.Bytes[side] - min(totals.Bytes[side], f.Metered.Bytes[side])
	}
	if r.out.metered == nil {
		r.out.metered = make([]usage.Record, 0, chunkRecords)
	}
	f.Metered, r.out.metered = totals, append(r.out.metered, record)
	r.out.lines = append(r.out.lines, line{position: at, metered: int32(len(r.out.metered))})
}
