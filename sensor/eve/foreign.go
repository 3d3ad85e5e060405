package eve

import (
	"time"

	"weir/rules/verdict"
)

// AlertOn appends an alert on what another sensor logged. envelope must be a struct whose JSON has
// all of the event but its alert object.
func (e *Encoder) AlertOn(envelope any, alert *verdict.Alert) {
	e.value("", envelope)
	e.Text = e.Text[:len(e.Text)-len("}")]
	e.object(`,"alert":`, func() { e.alertMembers(alert, false) })
	e.end()
}

// ParseTime reads an event's timestamp, or one in RFC 3339.
func ParseTime(timestamp string) (time.Time, error) {
	// As RFC 3339, it is parsed several times as fast.
	if zone := len(timestamp) - len("+0000"); zone > 0 && (timestamp[zone] == '+' || timestamp[zone] == '-') {
		timestamp = timestamp[:zone+3] + ":" + timestamp[zone+3:]
	}
	return time.Parse(time.RFC3339, timestamp)
}
