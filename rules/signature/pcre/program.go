package pcre

import "slices"

// instruction is a step of a program. An atomic group's or a lookaround's own steps follow it, and end with accept.
type instruction struct {
	item
	// follows, in a repeat, holds the bytes that what comes after it can begin with.
	follows byteSet
	// to is where a jump leads, where a fork, a peek, a condition or leaveIfEmpty may go, and what comes after an
	// atomic group or a lookaround. A reluctant fork goes there first.
	to int32
	// slot is the place that save writes and others read. A group has three: its start and end, and its start while it is open.
	slot int32
	// row is the instruction's own in the table of what has been tried, or noRow.
	// An atomic group or a lookaround has the rows from there to endRow within it.
	row, endRow int32
}

const noRow = -1

type program struct {
	steps       []instruction
	slots, rows int32
}

type compiler struct {
	program
	// slotOf holds the first slot of each group that is read.
	slotOf map[int]int32
	// forgetful is set where more than its place in the data decides whether a step leads to a match.
	forgetful bool
}

func compile(tree *node) *program {
	c := &compiler{slotOf: map[int]int32{}}
	tree.has(func(n *node) bool {
		if _, known := c.slotOf[n.group]; n.readsGroup() && !known {
			c.slotOf[n.group], c.slots = c.slots, c.slots+3
		}
		return false
	})
	parts := []*node{tree}
	if tree.kind == sequence {
		parts = tree.parts
	}
	// Groups matter from the first that is read to the last reader.
	first, last := len(parts), -1
	for i, part := range slices.Backward(parts) {
		if part.has(func(n *node) bool { _, isRead := c.slotOf[n.group]; return isRead }) {
			first = i
		}
		if part.has((*node).readsGroup) {
			last = max(last, i)
		}
	}
	for i, part := range parts {
		c.forgetful = first <= i && i <= last
		c.emit(part)
	}
	c.add(instruction{item: item{kind: accept}})
	for i := range c.steps {
		if c.steps[i].kind == repeat {
			c.steps[i].follows = c.firstAt(i + 1)
		}
	}
	return &c.program
}

// firstAt returns the bytes with which the program can go on from a step. It is all of them unless one is needed.
func (c *compiler) firstAt(at int) byteSet {
	switch step := &c.steps[at]; {
	case step.kind == text:
		return setOf(step.text[0], step.fold)
	case step.kind == class, step.kind == repeat && step.min > 0:
		return step.set
	case step.kind == save:
		return c.firstAt(at + 1)
	}
	return allBytes
}

// add returns where the step is.
func (c *compiler) add(step instruction) int {
	if step.row = noRow; (step.kind == fork || step.kind == repeat) && !c.forgetful {
		step.row, c.rows = c.rows, c.rows+1
	}
	c.steps = append(c.steps, step)
	return len(c.steps) - 1
}

func (c *compiler) addPlain(k kind, slot int32) int {
	return c.add(instruction{item: item{kind: k}, slot: slot})
}

// land makes steps lead to the next one to be added.
func (c *compiler) land(steps ...int) {
	for _, at := range steps {
		c.steps[at].to = int32(len(c.steps))
	}
}

func (c *compiler) emit(n *node) {
	slot, isRead := c.slotOf[n.group]
	switch n.kind {
	case sequence:
		for _, part := range n.parts {
			c.emit(part)
		}
	case choice:
		c.emitBranches(sortBranches(n.parts), instruction{item: item{kind: fork}})
	case condition, peek:
		c.emitBranches(n.parts, instruction{item: n.item, slot: slot})
	case capture:
		if isRead {
			c.addPlain(save, slot+2)
		}
		if c.emit(n.parts[0]); isRead {
			c.addPlain(capture, slot)
		}
	case repeat:
		c.emitRepeat(n)
	case atomic, lookAhead, lookBehind:
		c.emitEnclosed(n)
	default:
		c.add(instruction{item: n.item, slot: slot})
	}
}

func (c *compiler) emitBranches(branches []*node, chooser instruction) {
	var exits []int
	for _, branch := range branches[:len(branches)-1] {
		choose := c.add(chooser)
		c.emit(branch)
		exits = append(exits, c.addPlain(jump, 0))
		c.land(choose)
	}
	c.emit(branches[len(branches)-1])
	c.land(exits...)
}

func (c *compiler) emitEnclosed(n *node) {
	at, firstRow, outer := c.add(instruction{item: n.item}), c.rows, c.forgetful
	c.forgetful = outer || n.kind == lookBehind
	c.emit(n.parts[0])
	c.addPlain(accept, 0)
	c.land(at)
	fewest, most := n.parts[0].lengths()
	step := &c.steps[at]
	step.row, step.endRow, step.min, step.max, c.forgetful = firstRow, c.rows, int32(fewest), int32(most), outer
}

func (c *compiler) emitRepeat(n *node) {
	body := n.parts[0]
	if body.kind == class {
		c.steps[c.add(instruction{item: n.item})].set = body.set
		return
	}
	if n.greed == possessive {
		inner := *n
		inner.greed = greedy
		c.emit(newNode(atomic, &inner))
		return
	}
	for range n.min {
		c.emit(body)
	}
	var exits []int
	for turn := n.min; turn < n.max; turn++ {
		exits = append(exits, c.add(instruction{item: item{kind: fork, greed: n.greed}}))
		if n.max == unbounded {
			exits = c.emitLoop(body, exits)
			break
		}
		c.emit(body)
	}
	c.land(exits...)
}

// emitLoop adds a body that leads back to the fork in exits, and appends any other way out.
func (c *compiler) emitLoop(body *node, exits []int) []int {
	if fewest, _ := body.lengths(); fewest > 0 {
		c.emit(body)
	} else {
		began := c.slots
		c.slots++
		c.addPlain(save, began)
		c.emit(body)
		exits = append(exits, c.addPlain(leaveIfEmpty, began))
	}
	c.add(instruction{item: item{kind: jump}, to: int32(exits[0])})
	return exits
}
