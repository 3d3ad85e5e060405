package pipeline

import "time"

// HealthOmitted counts the lines that a flood would have added to health.json. What they tell of is still counted.
const HealthOmitted = "health.lines_omitted"

// Each name may have healthBurst lines at once, and then one for each healthInterval of packet time.
const (
	healthBurst    = 10_000
	healthInterval = int64(100 * time.Millisecond)
)

// healthNote is what a line of health.json says, and when.
type healthNote struct {
	name string
	time int64
}

// healthRation is what a name has spent, as of a time.
type healthRation struct{ spent, at int64 }

// healthRations keeps a flood from filling the disk through health.json.
type healthRations map[string]healthRation

func (h healthRations) allow(note *healthNote) bool {
	r := h[note.name]
	// Lines carry the times of their flows, which are not in order.
	if earned := (note.time - r.at) / healthInterval; earned > 0 {
		r = healthRation{max(r.spent-earned, 0), r.at + earned*healthInterval}
	} else if earned < -int64(time.Hour)/healthInterval {
		r.at = note.time // the clock was set back
	}
	allowed := r.spent < healthBurst
	if allowed {
		r.spent++
	}
	h[note.name] = r
	return allowed
}

func (m *merger) writeHealth(note *healthNote, text []byte) {
	if m.rations.allow(note) {
		m.health.Append(text)
	} else {
		m.tally.Oddity(HealthOmitted, 1)
	}
}
