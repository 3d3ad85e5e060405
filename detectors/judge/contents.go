package judge

import (
	"slices"

	"weir/detectors/finding"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

const (
	// roundSize bounds the memory that a container's members wait in. Each takes memberOverhead beside its content.
	roundSize, memberOverhead = 16 << 20, 1 << 10
	// roundMembers bounds the open descriptors, and how far a round can overdraw the allowance of work.
	roundMembers = 16
)

// member is a file from inside another.
type member struct {
	entry
	listing []finding.Finding
}

// contents is a host.Receiver that collects the members of one container. They are judged once the call
// is over, so that a member which kills the detector does not take its container's call with it.
type contents struct {
	panel  *Panel
	carver Carver
	// before is the allowance as the call began.
	before, left allowance

	// members holds those that there is something to ask or say about, and shelved counts more of them.
	members  []*member
	shelved  int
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
	m := c.admit(file, err)
	if m == nil {
		return
	}
	if c.held += file.Held() + memberOverhead; c.held > roundSize {
		if c.carver.Shelve(file) == nil {
			c.shelved++
			return
		}
		// What a list says must not be lost with the content.
		if c.problems.addProblem(NoRoom); m.listing == nil {
			return
		}
		m.waits = false
	}
	c.members = append(c.members, m)
}

// admit returns nil for a file that there is nothing to ask or say about. lost is why its content is missing.
func (c *contents) admit(file *subject.File, lost error) *member {
	listing, allowed := c.panel.intake.Lookup(file)
	e := c.panel.fileEntry(file, listing != nil)
	if !allowed && lost != nil {
		c.problems.addProblem(NoRoom)
	}
	if allowed || !e.waits && listing == nil && len(e.outcome.Problems) == 0 {
		file.Release()
		return nil
	}
	return &member{e, listing}
}

// nextRound takes some members, with their content, or none at the end.
func (c *contents) nextRound() []*member {
	for ; len(c.members) < roundMembers && c.shelved > 0; c.shelved-- {
		if file, err := c.carver.Unshelve(); file == nil {
			c.problems.addProblem(NoRoom)
		} else if m := c.admit(file, err); m != nil {
			c.members = append(c.members, m)
		}
	}
	round := slices.Clone(c.members[:min(len(c.members), roundMembers)])
	clear(c.members[:len(round)])
	c.members = c.members[len(round):]
	return round
}
