package pipeline

import (
	"weir/reassembly"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/keylog"
	"weir/sensor/tally"
	"weir/sensor/usage"
)

// fragmentShare is the part of the memory budget that IP fragments may take.
const fragmentShare = 16

// feeder turns frames into blocks of steps. It writes to each of queues, and closes them in finish.
type feeder struct {
	queues  []chan *block
	free    chan *block
	decoder *packet.Decoder
	shared  *reassembly.Shared
	keys    *keylog.Log
	tally   tally.Tally
	// locate, if set, finds a packet in the captures.
	locate func(serial uint64) eve.Position

	block *block
	step  uint64
	clock clock
	// windows is nil unless hosts are watched. judgesLast is set if the unfinished last window
	// is worth starting their detectors for: in a replay that has ended another, or that has a state.
	windows    *usage.Clock
	judgesLast bool
	// inline is set if frames are forwarded, and overlaps if the latest is a fragment that overlaps another.
	inline, overlaps bool
}

func newFeeder(c *config.Config, workers, blocks int, keys *keylog.Log) *feeder {
	f := &feeder{keys: keys, free: make(chan *block, blocks), shared: reassembly.NewShared(int(c.Memory-c.Memory/fragmentShare), workers)}
	f.decoder = packet.NewDecoder(int(c.Memory)/fragmentShare, c.Flows.SplitByVLAN, func(name oddity.Name) {
		f.tally.Oddity(string(name), 1)
		f.overlaps = f.overlaps || name == oddity.FragmentOverlap
	})
	for range workers {
		// Sending never waits, so no worker is left a block behind the others.
		f.queues = append(f.queues, make(chan *block, blocks))
	}
	for range blocks {
		f.free <- &block{shards: make([][]int32, workers)}
	}
	return f
}

// addFrame adds a frame's packets to the block, and reports whether it has any. index is
// the frame's place in the block, if a worker is to forward it.
func (f *feeder) addFrame(frame *packet.Frame, index int32) (decoded bool) {
	f.tick(frame.Time)
	f.tally.Packet(frame)
	f.overlaps = false
	for s := f.block.draft(); !decoded && f.decoder.Decode(frame, &s.packet) || decoded && f.decoder.More(&s.packet); s = f.block.draft() {
		f.step++
		if s.number, s.frame, s.packet.Serial = f.step, index, f.tally.Counts[tally.Packets]; f.inline {
			f.prepareForwarding(s, decoded)
		}
		f.block.assign(s.packet.Key.Shard(len(f.queues)))
		decoded = true
	}
	return decoded
}

// prepareForwarding leaves a frame, with the fragments before it, to the worker of its first packet.
func (f *feeder) prepareForwarding(s *step, further bool) {
	s.packet.Key.Way = uint16(s.packet.From) ^ uint16(s.packet.Port)
	switch {
	case further || f.overlaps || f.decoder.Held():
		s.frame = noFrame
	case s.packet.Joined:
		if f.block.fragments == nil {
			f.block.fragments = map[int32][]packet.Frame{}
		}
		f.block.fragments[s.frame] = f.decoder.Withheld()
	}
}

// forward deals with the latest frame unless a worker will. Fragments wait for each other, or a
// repeat of the last one could complete at the receiver a datagram that was blocked.
func (f *feeder) forward(frame *packet.Frame, decoded bool, out Forwarder) {
	earlier := f.decoder.Withheld()
	switch {
	case f.decoder.Held() && (!f.overlaps || len(earlier) == 0) && f.decoder.Withhold(frame):
	case f.decoder.Held() || f.overlaps:
		f.tally.Counts[tally.Dropped] += uint64(len(earlier)) + 1
	case !decoded:
		// What belongs to no flow, such as ARP, has no verdict to wait for.
		f.tally.Counts[tally.Forwarded] += uint64(len(earlier)) + 1
		for i := range earlier {
			out.Forward(&earlier[i])
		}
		out.Forward(frame)
	}
}

func (f *feeder) tick(time int64) {
	ticked := f.clock.advance(time)
	if f.passTime(time, ticked); ticked {
		f.order(order{tick: f.clock.now})
	}
}

func (f *feeder) flush() {
	f.decoder.Flush()
	f.order(order{flush: true})
}

func (f *feeder) order(o order) {
	f.step++
	o.number = f.step
	f.block.orders = append(f.block.orders, o)
}

func (f *feeder) takeBlock() {
	b := <-f.free
	b.steps, b.orders, b.frames, b.release, b.judges = b.steps[:0], b.orders[:0], b.frames[:0], nil, nil
	clear(b.fragments)
	for i := range b.shards {
		b.shards[i] = b.shards[i][:0]
	}
	f.block = b
}

func (f *feeder) sendBlock() {
	f.block.lastStep = f.step
	f.block.users.Store(int32(len(f.queues)))
	for _, queue := range f.queues {
		queue <- f.block
	}
}

// release is called by each worker when it has finished with a block. It reports whether that was the last.
func (f *feeder) release(b *block) (last bool) {
	if last = b.users.Add(-1) == 0; last {
		if b.release != nil {
			b.release()
		}
		f.free <- b
	}
	return last
}

// finish ends every flow.
func (f *feeder) finish() {
	f.takeBlock()
	if f.flush(); f.judgesLast && f.windows.Running() {
		f.endWindow()
	}
	f.sendBlock()
	for _, queue := range f.queues {
		close(queue)
	}
}
