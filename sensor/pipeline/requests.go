package pipeline

import (
	"context"
	"os"

	"weir/reassembly"
	"weir/reassembly/carve"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/sensor/capture"
	"weir/sensor/config"
	"weir/sensor/keylog"
	"weir/sensor/store"
)

// Requests calls visit with each HTTP request in the captures at paths, and judges nothing.
// warn gets a line for each capture that is cut short or damaged.
func Requests(ctx context.Context, paths []string, warn func(string), visit func(*subject.Request)) error {
	sources, _, err := capture.Find(paths)
	if err != nil {
		return err
	}
	keys, err := keylog.Open(nil, false, warn)
	if err != nil {
		return err
	}
	defer keys.Close()
	c := config.Default()
	in := &captureReader{feeder: newFeeder(c, 1, replayBlocks, keys), progress: &Progress{}, warn: warn}
	options := reassembly.Options{Shared: in.shared, Secrets: keys, Timeouts: c.Flows.Timeouts, Files: carve.Options{Disk: store.Disk(os.TempDir())}}
	engine := reassembly.New(options, requestVisitor(visit))
	done := make(chan error)
	go func() {
		err := in.run(ctx, sources)
		in.finish()
		done <- err
	}()
	defer in.shared.Close()
	for b := range in.queues[0] {
		b.play(0, engine, new(uint64), func(_ *block, s *step) { engine.Packet(&s.packet) }, nil)
		in.release(b)
	}
	return <-done
}

type requestVisitor func(*subject.Request)

func (visit requestVisitor) Request(_ *flow.Flow, tx *http1.Transaction) { visit(&tx.Request) }

func (requestVisitor) File(*flow.Flow, *http1.Transaction, packet.Side, *subject.File, event.Event) {}
func (requestVisitor) Event(*flow.Flow, packet.Side, event.Event)                                   {}
func (requestVisitor) InOrder(_ *flow.Flow, change func())                                          { change() }
func (requestVisitor) Transaction(*flow.Flow, *http1.Transaction)                                   {}
func (requestVisitor) Oddity(*flow.Flow, oddity.Name, bool)                                         {}
func (requestVisitor) FlowEnd(*flow.Flow)                                                           {}
