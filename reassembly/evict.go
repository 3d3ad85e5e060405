package reassembly

import (
	"weir/reassembly/flow"
	"weir/reassembly/oddity"
)

// evict ends flows early until the engine is within its budget. A flood is many flows of one
// kind, so taking from the kind that holds most makes it push out itself and not its neighbours.
func (e *Engine) evict() {
	for e.memory.overdrawn() && e.table.size > 0 {
		s := e.table.mostDispensable().head
		if !s.finished() {
			s.Oddity(oddity.FlowEvicted)
		}
		e.end(s, flow.Forced)
	}
}

// mostDispensable returns the queue whose oldest flow is to go. The table must not be empty.
func (t *table) mostDispensable() *queue {
	// Unanswered flows are seldom real, and one at rest is picked up again by its next message.
	const unansweredWeight, restingWeight = 16, 4
	var chosen *queue
	heaviest := 0
	for i := range t.idle {
		q := &t.idle[i]
		weight := q.held
		switch k := kind(i); {
		case q.head == nil:
			continue
		case k.timeoutClass() == flow.Closed:
			return q
		case k.timeoutClass() == flow.New:
			weight *= unansweredWeight
		case k.resting():
			weight *= restingWeight
		}
		if weight > heaviest {
			chosen, heaviest = q, weight
		}
	}
	return chosen
}
