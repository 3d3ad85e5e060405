package work

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"weir/detectors/host"
	"weir/detectors/plugin"
	"weir/sensor/fleet/link"
)

const (
	// A worker sends each of its descriptions to hereSubject every heartbeat and when whoSubject
	// asks, and an empty message when it leaves.
	hereSubject  = "weir.workers.here"
	whoSubject   = "weir.workers.who"
	workerHeader = "Weir-Worker"

	heartbeat = time.Second
	// silence is how long it takes to miss a worker.
	silence = 3*heartbeat + heartbeat/2
	// stragglers is how long the other workers get to answer after the first.
	stragglers = 25 * time.Millisecond
	maxOffers  = 256
	maxWorkers = 4096
)

// Offer is a detector, with its models, that some workers run.
type Offer struct {
	Description *plugin.Description
	Workers     int
	fingerprint string
}

// Roster knows what workers offer. Its zero value is empty, and it is safe for concurrent use.
type Roster struct {
	mutex  sync.Mutex
	offers map[string]*posting
}

type posting struct {
	description *plugin.Description
	// seen is by worker.
	seen map[string]time.Time
}

// Follow keeps the roster until ctx ends. It calls complete when the workers of the moment are in it.
func (r *Roster) Follow(ctx context.Context, session *link.Session, complete func()) error {
	// One channel keeps a worker's announcements before its reply.
	messages, inbox := make(chan *nats.Msg, maxWorkers), session.Conn.NewInbox()
	for _, subject := range []string{hereSubject, inbox} {
		subscription, err := session.Conn.ChanSubscribe(subject, messages)
		if err != nil {
			return err
		}
		defer func() { _ = subscription.Unsubscribe() }()
	}
	if err := session.Conn.PublishRequest(whoSubject, inbox, nil); err != nil {
		return err
	}
	enough, sweep := time.NewTimer(heartbeat), time.NewTicker(heartbeat/4)
	defer sweep.Stop()
	for {
		select {
		case m := <-messages:
			if m.Subject == hereSubject {
				r.note(m.Header.Get(workerHeader), m.Data)
			} else {
				enough.Reset(stragglers) // the server replies if no worker does
			}
		case <-enough.C:
			complete()
		case now := <-sweep.C:
			r.forget(func(_ string, seen time.Time) bool { return now.Sub(seen) > silence })
		case <-ctx.Done():
			r.forget(func(string, time.Time) bool { return true })
			return nil
		}
	}
}

func (r *Roster) note(worker string, announced []byte) {
	if len(announced) == 0 {
		r.forget(func(other string, _ time.Time) bool { return other == worker })
		return
	}
	d := new(plugin.Description)
	if proto.Unmarshal(announced, d) != nil || host.CheckDescription(d) != nil || len(worker) > 64 {
		return
	}
	fingerprint := fingerprintOf(d)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.offers == nil {
		r.offers = map[string]*posting{}
	}
	if r.offers[fingerprint] == nil && len(r.offers) < maxOffers {
		r.offers[fingerprint] = &posting{d, map[string]time.Time{}}
	}
	if p := r.offers[fingerprint]; p != nil && (len(p.seen) < maxWorkers || !p.seen[worker].IsZero()) {
		p.seen[worker] = time.Now()
	}
}

func (r *Roster) forget(gone func(worker string, seen time.Time) bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.offers, func(_ string, p *posting) bool {
		maps.DeleteFunc(p.seen, gone)
		return len(p.seen) == 0
	})
}

// Offers returns them in an order that every sensor agrees on.
func (r *Roster) Offers() (offers []Offer) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for fingerprint, p := range r.offers {
		offers = append(offers, Offer{p.description, len(p.seen), fingerprint})
	}
	slices.SortFunc(offers, func(a, b Offer) int { return strings.Compare(a.fingerprint, b.fingerprint) })
	return offers
}

// Workers counts the workers.
func (r *Roster) Workers() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	all := map[string]time.Time{}
	for _, p := range r.offers {
		maps.Copy(all, p.seen)
	}
	return len(all)
}

func (r *Roster) has(fingerprint string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.offers[fingerprint] != nil
}
