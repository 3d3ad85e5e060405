package eve

import (
	"math"
	"strconv"

	"weir/detectors/plugin"
	"weir/reassembly/flow"
	"weir/reassembly/packet"
	"weir/rules/verdict"
	"weir/sensor/usage"
)

// HostAlert appends an alert on a host's window. It belongs to no flow, and its destination is the main peer.
func (e *Encoder) HostAlert(o *usage.Outcome, alert *verdict.Alert) {
	e.time(`{"timestamp":`, o.End())
	e.raw(`,"event_type":"alert"`)
	e.address(`,"src_ip":`, o.Host)
	if peer := alert.MainPeer(); peer.Address.IsValid() {
		if e.address(`,"dest_ip":`, peer.Address); (&flow.Flow{Key: packet.Key{Proto: peer.Protocol}}).HasPorts() {
			e.number(`,"dest_port":`, int64(peer.Port))
		}
		e.word(`,"proto":`, protocolName(peer.Protocol))
	}
	e.alertObject(Origin{}, alert, false)
	e.end()
}

// Usage appends the line of the usage log for an outcome, if it has a report.
func (e *Encoder) Usage(o *usage.Outcome) {
	if o.Report == nil {
		return
	}
	e.time(`{"timestamp":`, o.Window.Start)
	e.address(`,"host":`, o.Host)
	e.word(`,"detector":`, o.Detector)
	e.number(`,"seconds":`, int64(o.Window.Seconds))
	e.word(`,"status":`, [...]string{"learning", "normal", "anomalous"}[o.Report.Status])
	e.measures(`,"observed":`, o.Report.Measures, (*plugin.Measure).GetObserved)
	if o.Report.Status != plugin.HostStatus_HOST_STATUS_LEARNING {
		e.measures(`,"expected":`, o.Report.Measures, (*plugin.Measure).GetExpected)
		e.decimal(`,"score":`, o.Report.Score)
		e.decimal(`,"threshold":`, o.Report.Threshold)
	}
	e.end()
}

func (e *Encoder) measures(key string, measures []*plugin.Measure, value func(*plugin.Measure) float64) {
	e.object(key, func() {
		for _, m := range measures {
			e.word(",", m.Name)
			e.decimal(":", value(m))
		}
	})
}

// decimal appends a finite number, with up to four places.
func (e *Encoder) decimal(key string, x float64) {
	if math.Abs(x) < 1e9 {
		x = math.Round(x*1e4) / 1e4
	}
	e.Text = strconv.AppendFloat(append(e.Text, key...), x, 'f', -1, 64)
}
