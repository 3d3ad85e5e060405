package reassembly

import "weir/reassembly/flow"

// Survey visits the open flows whose totals differ from their Metered, in the order of their
// first packets. The totals include what the kernel has counted.
func (e *Engine) Survey(visit func(f *flow.Flow, totals flow.Totals)) {
	var changed []*session
	for s := range e.table.all() {
		if s.Bypassed || s.Packets != s.Metered.Packets {
			changed = append(changed, s)
		}
	}
	for s := range inOrder(changed) {
		totals := flow.Totals{Packets: s.Packets, Bytes: s.Bytes}
		if s.ignoredPackets == inKernel {
			counts := e.bypass.Counts(&s.Key)
			for side := range totals.Packets {
				totals.Packets[side] += counts.Packets[side]
				totals.Bytes[side] += counts.Bytes[side]
			}
		}
		if totals != s.Metered {
			visit(&s.Flow, totals)
		}
	}
}
