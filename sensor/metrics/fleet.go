package metrics

import (
	"weir/sensor/fleet"
	"weir/sensor/fleet/events"
)

// fleet adds nothing for a sensor that stands alone.
func (out sink) fleet(c *fleet.Counts) {
	if c == nil {
		return
	}
	out.gauge("fleet_connected", "Whether NATS is there.", truth(c.Connected))
	out.gauge("fleet_workers", "Workers that the sensor knows of.", float64(c.Workers))
	for name, log := range map[string]events.Counts{"events": c.Events, "health": c.Health} {
		out.counter("fleet_sent_lines", "Lines that the fleet's stream has taken.", log.SentLines, "log", name)
		out.counter("fleet_dropped_lines", "Lines left out of the stream, because the spool could not take them.", log.DroppedLines, "log", name)
		out.gauge("fleet_spooled_bytes", "Bytes of lines that wait for the stream.", float64(log.SpooledBytes), "log", name)
	}
	const files, values = "Files that could travel, by who judged them.", "Doubtful values, by who judged them."
	out.counter("fleet_files", files, c.Work.WorkerFiles, "by", "worker")
	out.counter("fleet_files", files, c.Work.SharedFiles, "by", "shared_verdict")
	out.counter("fleet_files", files, c.Work.LocalFiles, "by", "sensor")
	out.counter("fleet_values", values, c.Work.WorkerValues, "by", "worker")
	out.counter("fleet_values", values, c.Work.LocalValues, "by", "sensor")
	out.counter("fleet_job_bytes", "Bytes of files and values sent to workers.", c.Work.SentBytes)
	const items = "Published lists, rules and models."
	out.gauge("fleet_items", items, float64(c.Items), "state", "in_use")
	out.gauge("fleet_items", items, float64(c.FailedItems), "state", "failed")
}
