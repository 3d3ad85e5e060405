package pipeline

import (
	"sync/atomic"

	"weir/reassembly"
	"weir/reassembly/packet"
)

// step is a packet for one worker.
type step struct {
	packet packet.Packet
	number uint64
}

// order is a step for every worker: a flush, or else a tick.
type order struct {
	number uint64
	tick   int64
	flush  bool
}

// block is a piece of a capture with the steps that point into it.
type block struct {
	data     []byte
	shards   [][]step
	orders   []order
	lastStep uint64
	users    atomic.Int32
}

// play gives an engine the steps of a shard, and keeps current at the number of each.
func (b *block) play(shard int, engine *reassembly.Engine, current *uint64) {
	for steps, orders := b.shards[shard], b.orders; len(steps)+len(orders) > 0; {
		if len(orders) == 0 || len(steps) > 0 && steps[0].number < orders[0].number {
			*current = steps[0].number
			engine.Packet(&steps[0].packet)
			steps = steps[1:]
			continue
		}
		if *current = orders[0].number; orders[0].flush {
			engine.Flush()
		} else {
			engine.Tick(orders[0].tick)
		}
		orders = orders[1:]
	}
}
