// Package fleet joins sensors and workers through NATS JetStream. Its packages hold the parts:
// link the connection, events the stream, work the queue, and policy the lists, rules and models.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"weir/sensor/config"
	"weir/sensor/fleet/link"
	"weir/sensor/fleet/policy"
	"weir/sensor/store"
)

// member is what sensors and workers share: a folder of their own, the link, and the published items.
type member struct {
	folder string
	lock   *os.File
	link   *link.Link
	mirror *policy.Mirror
	warn   func(string)
}

// claim takes a folder under the log folder's fleet, until the process ends or leave is called.
func (m *member) claim(logDir, name string) (err error) {
	if m.folder, err = filepath.Abs(filepath.Join(logDir, "fleet", name)); err != nil {
		return err
	}
	if err := os.MkdirAll(m.folder, 0o750); err != nil {
		return err
	}
	if m.lock, err = store.Claim(m.folder); errors.Is(err, store.ErrClaimed) {
		return fmt.Errorf("%w; give each a log folder of its own", err)
	}
	return err
}

// connect opens the link. meanwhile says what happens while NATS is away.
func (m *member) connect(waiting context.Context, c *config.Fleet, meanwhile string) (err error) {
	m.link, err = link.Open(waiting, c, meanwhile, m.warn)
	return err
}

// follow returns when the published items are on disk, NATS is away, or waiting has ended.
// changed is called whenever there are others.
func (m *member) follow(waiting context.Context, wants func(policy.Item) bool, changed func()) (err error) {
	current, arrived := context.WithCancel(waiting)
	defer arrived()
	m.mirror, err = policy.NewMirror(filepath.Join(m.folder, "policy"), wants, func() {
		// What comes before that is in the first set that is opened.
		if current.Err() != nil {
			changed()
		}
	}, m.warn)
	if err != nil {
		return err
	}
	m.link.Each(context.Background(), func(ctx context.Context, session *link.Session) error {
		defer arrived()
		return m.mirror.Follow(ctx, session, arrived)
	})
	if m.link.Session() != nil {
		<-current.Done()
	}
	return nil
}

func (m *member) leave() {
	if m.link != nil {
		m.link.Close()
	}
	m.lock.Close()
}
