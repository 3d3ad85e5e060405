package pipeline

import (
	"context"
	"os"

	"weir/reassembly"
	"weir/reassembly/carve"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/sensor/capture"
	"weir/sensor/config"
	"weir/sensor/store"
)

// Requests calls visit with each HTTP request in the captures at paths, and judges nothing.
// warn gets a line for each capture that is cut short or damaged.
func Requests(ctx context.Context, paths []string, warn func(string), visit func(*subject.Request)) error {
	sources, _, err := capture.Find(paths)
	if err != nil {
		return err
	}
	c := config.Default()
	in := newFeeder(c, 1, &Progress{}, warn)
	options := reassembly.Options{Budget: in.budget, Timeouts: c.Flows.Timeouts, Files: carve.Options{Disk: store.Disk(os.TempDir())}}
	engine := reassembly.New(options, requestVisitor(visit))
	done := make(chan error)
	go func() { done <- in.run(ctx, sources) }()
	for b := range in.queues[0] {
		b.play(0, engine, new(uint64))
		in.release(b)
	}
	return <-done
}

type requestVisitor func(*subject.Request)

func (visit requestVisitor) Request(_ *flow.Flow, tx *http1.Transaction) { visit(&tx.Request) }

func (requestVisitor) File(*flow.Flow, *http1.Transaction, packet.Side, *subject.File) {}
func (requestVisitor) Transaction(*flow.Flow, *http1.Transaction)                      {}
func (requestVisitor) Oddity(*flow.Flow, oddity.Name, bool)                            {}
func (requestVisitor) FlowEnd(*flow.Flow)                                              {}
