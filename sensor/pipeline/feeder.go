package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"weir/reassembly"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/sensor/capture"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/tally"
)

const (
	tickInterval = int64(100 * time.Millisecond)
	// A capture that begins this long before the previous one ended is unrelated to it.
	unrelatedAfter = int64(time.Minute)
	// fragmentShare is the part of the memory budget that IP fragments may take.
	fragmentShare = 16
)

// The oddities of capture files.
const (
	CaptureCutShort = "capture.cut_short"
	CaptureDamaged  = "capture.damaged"
)

type stepKind uint8

const (
	stepPacket stepKind = iota
	stepTick
	stepFlush
)

// step is a packet for one worker, or an order for all of them.
type step struct {
	packet packet.Packet
	number uint64
	kind   stepKind
}

func (s *step) apply(engine *reassembly.Engine) {
	switch s.kind {
	case stepPacket:
		engine.Packet(&s.packet)
	case stepTick:
		engine.Tick(s.packet.Time)
	case stepFlush:
		engine.Flush()
	}
}

// block is a piece of a capture with the steps that point into it.
type block struct {
	data     []byte
	shards   [][]step
	lastStep uint64
	users    atomic.Int32
}

// feeder reads captures. It writes to each of queues, and closes them when it is done.
type feeder struct {
	queues   []chan *block
	free     chan *block
	decoder  *packet.Decoder
	progress *Progress
	warn     func(string)
	tally    tally.Tally

	block *block
	next  step
	clock int64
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
	f := &feeder{free: make(chan *block, blocksInFlight), progress: progress, warn: warn, clock: -tickInterval}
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

// flowMemory is each worker's part of the memory budget.
func (f *feeder) flowMemory(c *config.Config) int {
	return (int(c.Memory) - int(c.Memory)/fragmentShare) / len(f.queues)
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
		err = reader.ReadBlock(f.block.data, f.addFrame)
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

func (f *feeder) addFrame(frame *packet.Frame) {
	if f.atStart && frame.Time < f.clock-unrelatedAfter {
		f.flush()
	}
	if f.atStart = false; frame.Time >= f.clock+tickInterval {
		f.clock = frame.Time
		f.broadcast(stepTick)
	}
	f.tally.Packet(frame)
	if s := &f.next; f.decoder.Decode(frame, &s.packet) {
		s.number, s.kind, s.packet.Serial = s.number+1, stepPacket, f.tally.Counts[tally.Packets]
		shard := &f.block.shards[s.packet.Key.Shard(len(f.queues))]
		*shard = append(*shard, *s)
	}
}

func (f *feeder) flush() {
	f.decoder.Flush()
	f.broadcast(stepFlush)
	f.clock = -tickInterval
}

func (f *feeder) broadcast(kind stepKind) {
	f.next = step{packet: packet.Packet{Time: f.clock}, number: f.next.number + 1, kind: kind}
	for i := range f.block.shards {
		f.block.shards[i] = append(f.block.shards[i], f.next)
	}
}

func (f *feeder) takeBlock() {
	f.block = <-f.free
	for i := range f.block.shards {
		f.block.shards[i] = f.block.shards[i][:0]
	}
}

func (f *feeder) sendBlock() {
	f.block.lastStep = f.next.number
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
