package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"weir/sensor/config"
	"weir/sensor/fleet/policy"
	"weir/sensor/fleet/work"
	"weir/sensor/inspect"
	"weir/sensor/store"
)

// Worker judges files and values for the sensors of a fleet.
type Worker struct {
	// Load reads the settings, at the start and at each reload.
	Load func() (*config.Config, error)
	// Reloads brings requests to load the settings and models again.
	Reloads <-chan os.Signal
	Warn    func(line string)
	Served  work.Served

	member
	changes chan struct{}
}

// shift is one set of detectors at work.
type shift struct {
	inspector *inspect.Inspector
	stop      context.CancelFunc
	done      <-chan struct{}
}

func (s *shift) end() {
	s.stop()
	<-s.done
	s.inspector.Close()
}

// Run serves until ctx ends, and finishes the jobs that it has. It outlasts a server that is away.
func (w *Worker) Run(ctx context.Context) error {
	c, err := w.Load()
	if err != nil {
		return err
	}
	w.warn, w.changes = w.Warn, make(chan struct{}, 1)
	// Any number of workers may share a log folder.
	for n := 1; n == 1 || errors.Is(err, store.ErrClaimed); n++ {
		err = w.claim(c.LogDir, "worker-"+strconv.Itoa(n))
	}
	if err != nil {
		return err
	}
	defer w.leave()
	if err := w.connect(ctx, &c.Fleet, "this worker waits for it"); err != nil {
		return err
	}
	if err := w.follow(ctx, func(item policy.Item) bool { return item.Kind == policy.Model }, w.change); err != nil {
		return err
	}
	current, err := w.begin(ctx)
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			current.end()
			return nil
		case <-w.Reloads:
		case <-w.changes:
		}
		if next, err := w.begin(ctx); err != nil {
			w.warn(fmt.Sprintf("the reload failed, so the old models stay: %v", err))
		} else {
			current.end()
			current = next
		}
	}
}

func (w *Worker) change() {
	select {
	case w.changes <- struct{}{}:
	default:
	}
}

func (w *Worker) begin(ctx context.Context) (*shift, error) {
	own, err := w.Load()
	if err != nil {
		return nil, err
	}
	// Lists and hosts are the sensors' business.
	own.Hashes, own.Detectors.Behaviour.Enabled = config.Hashes{}, false
	inspector, err := policy.Open(w.mirror, own, func(c *config.Config) (*inspect.Inspector, error) { return inspect.Open(ctx, c, w.warn) })
	if err != nil {
		return nil, err
	}
	server := &work.Worker{
		// Twice the cores, so that they judge while other jobs cross the network.
		Detectors: work.Offered(inspector.Detectors()), Slots: 2 * own.WorkerCount(),
		Disk: store.Disk(w.folder), Served: &w.Served, Changed: w.change, Warn: w.warn,
	}
	var names []string
	for _, detector := range server.Detectors {
		names = append(names, detector.Description().Name+" "+detector.Description().Model)
	}
	if names == nil {
		inspector.Close()
		return nil, errors.New("no detector runs whose work could come from a sensor: one for files, or the transformer")
	}
	server.Ready = func() { w.warn("ready: judging with " + strings.Join(names, ", ")) }
	serving, stop := context.WithCancel(ctx)
	return &shift{inspector, stop, w.link.Each(serving, server.Serve)}, nil
}
