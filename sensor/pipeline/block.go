package pipeline

import (
	"sync/atomic"

	"weir/reassembly"
	"weir/reassembly/packet"
)

const noFrame = -1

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

	shards   [][]step
	orders   []order
	lastStep uint64
	users    atomic.Int32

	// reached is the time up to which the Wire has been read.
	reached int64
	// backlog is that of the Wire. judges, if set, apply from this block on.
	backlog float64
	judges  *Judges
}

// play gives take the packets of a shard and an engine the orders, and keeps current at the number of each.
func (b *block) play(shard int, engine *reassembly.Engine, current *uint64, take func(*block, *step), endWindow func(start int64)) {
	for steps, orders := b.shards[shard], b.orders; len(steps)+len(orders) > 0; {
		if len(orders) == 0 || len(steps) > 0 && steps[0].number < orders[0].number {
			if len(steps) > reassembly.Lookahead {
				engine.Anticipate(&steps[reassembly.Lookahead].packet)
			}
			*current = steps[0].number
			take(b, &steps[0])
			steps = steps[1:]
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
