package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sort"
	"sync"

	"weir/reassembly"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/sensor/capture"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/tally"
)

// fragmentShare is the part of the memory budget that IP fragments may take.
const fragmentShare = 16

// The oddities of capture files.
const (
	CaptureCutShort = "capture.cut_short"
	CaptureDamaged  = "capture.damaged"
)

// feeder reads captures. It writes to each of queues, and closes them when it is done.
type feeder struct {
	queues  []chan *block
	free    chan *block
	decoder *packet.Decoder
	// budget is what the fragments leave for flows.
	budget   *reassembly.Budget
	progress *Progress
	warn     func(string)
	tally    tally.Tally

	block  *block
	frames []packet.Frame
	step   uint64
	clock  clock
	// atStart is set until a capture's first frame.
	atStart bool

	mutex  sync.Mutex
	starts []captureStart
}

type captureStart struct {
	path          string
	packetsBefore uint64
}

func newFeeder(c *config.Config, workers int, progress *Progress, warn func(string)) *feeder {
	f := &feeder{free: make(chan *block, blocksInFlight), progress: progress, warn: warn}
	f.budget = reassembly.NewBudget(int(c.Memory-c.Memory/fragmentShare), workers)
	f.decoder = packet.NewDecoder(int(c.Memory)/fragmentShare, c.Flows.SplitByVLAN, func(name oddity.Name) { f.tally.Oddity(string(name), 1) })
	for range workers {
		// Sending never waits, so no worker is left a block behind the others.
		f.queues = append(f.queues, make(chan *block, blocksInFlight))
	}
	for range blocksInFlight {
		f.free <- &block{shards: make([][]step, workers)}
	}
	return f
}

func (f *feeder) run(ctx context.Context, sources []capture.Source) (err error) {
	for _, source := range sources {
		if err == nil && ctx.Err() == nil {
			err = f.read(ctx, source)
		}
	}
	f.takeBlock()
	f.flush()
	f.sendBlock()
	for _, queue := range f.queues {
		close(queue)
	}
	return err
}

func (f *feeder) read(ctx context.Context, source capture.Source) error {
	reader, err := source.Open(ctx, &f.progress.Bytes)
	if err != nil {
		return err
	}
	defer reader.Close()
	before := f.tally.Counts[tally.Packets]
	f.mutex.Lock()
	f.starts = append(f.starts, captureStart{source.Path, before})
	f.mutex.Unlock()

	for f.atStart = true; err == nil; {
		if f.takeBlock(); f.block.data == nil {
			f.block.data = make([]byte, blockSize)
		}
		err = reader.ReadBlock(f.block.data, f.collect)
		f.addFrames()
		f.sendBlock()
	}
	name := CaptureDamaged
	switch {
	case errors.Is(err, io.EOF) || ctx.Err() != nil:
		return nil
	case errors.Is(err, capture.ErrCutShort):
		name = CaptureCutShort
	case !errors.Is(err, capture.ErrDamaged):
		return err
	}
	f.tally.Oddity(name, 1)
	f.warn(fmt.Sprintf("%s: %v; the %d packets before that were read", source.Path, err, f.tally.Counts[tally.Packets]-before))
	return nil
}

func (f *feeder) collect(frame *packet.Frame) { f.frames = append(f.frames, *frame) }

// addFrames turns the frames of one block into steps.
func (f *feeder) addFrames() {
	var decoded step
	for i := range f.frames {
		frame, next := &f.frames[i], &f.frames[min(i+1, len(f.frames)-1)]
		if f.atStart && f.clock.beginCapture(frame.Time) {
			f.flush()
		}
		f.atStart, frame.Time = false, f.clock.plausible(frame.Time, next.Time)
		if f.clock.advance(frame.Time) {
			f.order(order{tick: f.clock.now})
		}
		f.tally.Packet(frame)
		if f.decoder.Decode(frame, &decoded.packet) {
			f.step++
			decoded.number, decoded.packet.Serial = f.step, f.tally.Counts[tally.Packets]
			shard := &f.block.shards[decoded.packet.Key.Shard(len(f.queues))]
			*shard = append(*shard, decoded)
		}
	}
	f.frames = f.frames[:0]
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
	f.block = <-f.free
	f.block.orders = f.block.orders[:0]
	for i := range f.block.shards {
		f.block.shards[i] = f.block.shards[i][:0]
	}
}

func (f *feeder) sendBlock() {
	f.block.lastStep = f.step
	f.block.users.Store(int32(len(f.queues)))
	for _, queue := range f.queues {
		queue <- f.block
	}
	f.progress.Packets.Store(int64(f.tally.Counts[tally.Packets]))
}

// release is called by each worker when it has finished with a block.
func (f *feeder) release(b *block) {
	if b.users.Add(-1) == 0 {
		f.free <- b
	}
}

// locate finds a packet by its serial. It is safe for concurrent use.
func (f *feeder) locate(serial uint64) eve.Position {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	start := f.starts[sort.Search(len(f.starts), func(i int) bool { return f.starts[i].packetsBefore >= serial })-1]
	return eve.Position{Capture: start.path, Packet: serial - start.packetsBefore}
}
