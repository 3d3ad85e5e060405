package eve

import "weir/reassembly/event"

// Event appends the event of a protocol other than HTTP.
func (e *Encoder) Event(o Origin, message event.Event) {
	e.envelope(o, message.Type())
	e.eventObjects(message)
	e.end()
}

// eventObjects appends what an event has beyond its envelope.
func (e *Encoder) eventObjects(event.Event) {}
