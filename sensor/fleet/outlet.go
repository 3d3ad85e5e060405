package fleet

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"weir/sensor/config"
	"weir/sensor/fleet/events"
	"weir/sensor/fleet/link"
	"weir/sensor/output"
	"weir/sensor/pipeline"
)

// replayBatch is how much a replay gathers before it writes to the spool.
const replayBatch = 256 << 10

// outlet is a log whose lines go to the fleet's stream.
type outlet struct {
	spool *events.Spool
	link  *link.Link
	// queue keeps a sensor on the wire from waiting for its disk. A replay has none, and gathers pending instead.
	queue   *output.Log
	pending []byte
	closed  sync.Once
}

func (s *Sensor) openOutlets(c *config.Config) (err error) {
	name := c.Fleet.Name
	if name == "" {
		if name, err = os.Hostname(); err != nil {
			return err
		}
	}
	eighth := int64(c.Fleet.Spool) / 8
	eve, err := events.OpenSpool(filepath.Join(s.folder, "eve"), "eve", name, 7*eighth, s.warn)
	if err != nil {
		return err
	}
	health, err := events.OpenSpool(filepath.Join(s.folder, "health"), "health", name, eighth, s.warn)
	if err != nil {
		return err
	}
	s.events, s.health = s.newOutlet(eve, int(c.Output.Buffer)), s.newOutlet(health, int(c.Output.Buffer)/8)
	return nil
}

func (s *Sensor) newOutlet(spool *events.Spool, buffer int) *outlet {
	o := &outlet{spool: spool, link: s.link}
	if s.link.Each(context.Background(), spool.Send); s.mode != Replay {
		o.queue = output.NewLog(spool, buffer, s.warn)
	}
	return o
}

func (o *outlet) append(lines []byte) {
	if o.queue != nil {
		o.queue.Append(lines)
	} else if o.pending = append(o.pending, lines...); len(o.pending) >= replayBatch {
		o.flush()
	}
}

func (o *outlet) flush() {
	if o.queue != nil {
		_ = o.queue.Flush()
	} else if len(o.pending) > 0 {
		o.spool.AwaitRoom(o.link, len(o.pending))
		_, _ = o.spool.Write(o.pending)
		o.pending = o.pending[:0]
	}
}

func (o *outlet) close(ctx context.Context) {
	o.closed.Do(func() {
		if o.flush(); o.queue != nil {
			o.queue.Close()
		} else {
			o.spool.Close()
		}
		o.spool.Drain(ctx, o.link)
	})
}

func (o *outlet) counts() events.Counts {
	counts := o.spool.Counts()
	if o.queue != nil {
		counts.DroppedLines += o.queue.Counts().DroppedLines
	}
	return counts
}

// tee fails only as its local log does.
type tee struct {
	local pipeline.Log
	fleet *outlet
}

func (t tee) Append(lines []byte) {
	t.local.Append(lines)
	t.fleet.append(lines)
}

func (t tee) Flush() error {
	err := t.local.Flush()
	t.fleet.flush()
	return err
}
