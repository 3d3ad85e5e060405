package pipeline

import (
	"slices"
	"sync/atomic"

	"weir/reassembly"
	"weir/reassembly/packet"
	"weir/reassembly/prefetch"
)

const noFrame = -1

// leastSteps is room for a block of frames of a usual size.
const leastSteps = 768

// step is a packet for one worker.
type step struct {
	packet packet.Packet
	number uint64
	// frame is the index of the frame that the worker is to forward, or noFrame.
	frame int32
}

// order is a step for every worker: a flush, the end of a window, or else a tick.
type order struct {
	number uint64
	tick   int64
	flush  bool
	// window is the start of the window that ends.
	window     int64
	endsWindow bool
}

// block is some frames with the steps that point into them.
type block struct {
	// data holds a piece of a capture. frames are from a Wire, which release gives them back to.
	data    []byte
	frames  []packet.Frame
	release func()
	// fragments holds, inline, the earlier frames of the datagram that a frame completes.
	fragments map[int32][]packet.Frame

	// shards holds, by worker, the indexes of its steps.
	shards   [][]int32
	steps    []step
	orders   []order
	lastStep uint64
	users    atomic.Int32

	// reached is the time up to which the Wire has been read.
	reached int64
	// backlog is that of the Wire. judges, if set, apply from this block on.
	backlog float64
	judges  *Judges
}

// draft returns the place of the next step, which counts once it is assigned.
func (b *block) draft() *step {
	if len(b.steps) == cap(b.steps) {
		b.steps = slices.Grow(b.steps, max(len(b.steps), leastSteps))
	}
	return &b.steps[:len(b.steps)+1][len(b.steps)]
}

func (b *block) assign(shard int) {
	// Another core was the last to read these places, and takes long to give them up.
	if all, ahead := b.steps[:cap(b.steps)], len(b.steps)+2*reassembly.Lookahead; ahead < len(all) {
		prefetch.ForWriting(&all[ahead])
	}
	b.shards[shard] = append(b.shards[shard], int32(len(b.steps)))
	b.steps = b.steps[:len(b.steps)+1]
}

// play gives take the packets of a shard and an engine the orders, and keeps current at the number of each.
func (b *block) play(shard int, engine *reassembly.Engine, current *uint64, take func(*block, *step), endWindow func(start int64)) {
	const ahead = reassembly.Lookahead
	steps, mine, orders := b.steps, b.shards[shard], b.orders
	prefetch.Slice(mine)
	for i := range min(len(mine), 2*ahead) {
		prefetch.Value(&steps[mine[i]])
	}
	for i := range min(len(mine), ahead) {
		engine.Anticipate(&steps[mine[i]].packet)
	}
	for len(mine)+len(orders) > 0 {
		if len(orders) == 0 || len(mine) > 0 && steps[mine[0]].number < orders[0].number {
			// At the end the last is repeated, which moves those before it through their stages.
			prefetch.Value(&steps[mine[min(2*ahead, len(mine)-1)]])
			engine.Anticipate(&steps[mine[min(ahead, len(mine)-1)]].packet)
			s := &steps[mine[0]]
			*current, mine = s.number, mine[1:]
			take(b, s)
			continue
		}
		if *current = orders[0].number; orders[0].flush {
			engine.Flush()
		} else if orders[0].endsWindow {
			endWindow(orders[0].window)
		} else {
			engine.Tick(orders[0].tick)
		}
		orders = orders[1:]
	}
}
