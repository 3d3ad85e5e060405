package judge

import (
	"weir/detectors/finding"
	"weir/detectors/plugin"
)

const (
	// roundSize bounds the content of members that is at hand at once.
	roundSize = 16 << 20
	// roundMembers bounds the open descriptors, and how far a round can overdraw the allowance of work.
	roundMembers = 16
)

// member is a file from inside another.
type member struct {
	entry
	listing []finding.Finding
	shelved bool
}

// contents is a host.Receiver that collects the members of one container. They are judged once the call
// is over, so that a member which kills the detector does not take its container's call with it.
type contents struct {
	panel  *Panel
	carver Carver
	// before is the allowance as the call began.
	before, left allowance

	// members holds those that there is something to ask or say about.
	members  []*member
	problems Outcome
	held     int
	// name is that of the member in progress, if there is one.
	name string
}

func (c *contents) Begin() (room int64) {
	c.discard()
	*c = contents{panel: c.panel, carver: c.panel.intake.NewCarver(), before: c.before, left: c.before}
	return c.left.bytes
}

func (c *contents) discard() {
	if c.carver == nil {
		return
	}
	c.endMember(true)
	for _, m := range c.members {
		m.file.Release()
	}
	c.carver.Close()
}

func (c *contents) Take(piece *plugin.Piece) bool {
	if len(piece.Name) > 0 && !c.beginMember(piece.Name) {
		return false
	}
	c.problems.addProblem(piece.NotInspected)
	c.left.work -= workOf(piece.Work)
	if c.name == "" {
		return true
	}
	data := piece.Data[:min(int64(len(piece.Data)), c.left.bytes)]
	c.carver.Add(data)
	c.left.bytes -= int64(len(data))
	tooLarge := len(data) < len(piece.Data)
	if tooLarge {
		c.problems.addProblem(TooLarge)
	}
	if tooLarge || piece.Truncated {
		c.endMember(true)
	}
	return !tooLarge
}

func (c *contents) beginMember(name []byte) bool {
	c.endMember(false)
	switch {
	case c.left.members == 0:
		c.problems.addProblem(TooMany)
	case c.left.bytes < memberCost:
		c.problems.addProblem(TooLarge)
	default:
		// The end of a path says more than its start.
		c.name = string(name[max(0, len(name)-maxName):])
		c.left.bytes, c.left.members = c.left.bytes-memberCost, c.left.members-1
		c.carver.Begin()
		return true
	}
	return false
}

func (c *contents) endMember(truncated bool) {
	if c.name == "" {
		return
	}
	file, err := c.carver.End(c.name, truncated)
	c.name = ""
	listing, allowed := c.panel.intake.Lookup(file)
	m := &member{entry: c.panel.fileEntry(file, listing != nil), listing: listing}
	if allowed || err == nil && !m.waits && listing == nil && len(m.outcome.Problems) == 0 {
		file.Release()
		return
	}
	if c.held += file.Held(); m.waits && c.held > roundSize {
		err, m.shelved = c.carver.Shelve(file), true
	}
	if err != nil {
		m.lose()
	}
	c.members = append(c.members, m)
}

// lose gives up a member whose content could not be kept.
func (m *member) lose() {
	m.waits, m.shelved = false, false
	m.outcome.addProblem(NoRoom)
}

// nextRound takes some members, with their content. None counts as more than its share of roundSize.
func (c *contents) nextRound() (round []*member) {
	for ; len(c.members) > 0 && len(round) < roundMembers; c.members = c.members[1:] {
		m := c.members[0]
		if m.shelved && c.carver.Unshelve(m.file) != nil {
			m.lose()
		}
		round = append(round, m)
	}
	return round
}
