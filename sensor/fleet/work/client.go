package work

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"weir/sensor/fleet/link"
)

const (
	// jobsAtOnce bounds the jobs of one call that are under way.
	jobsAtOnce = 16
	// lookAgain is how often a sensor that waits checks that it has not missed the answer, or lost the workers.
	lookAgain     = 250 * time.Millisecond
	uploadTimeout = 2 * time.Minute
)

var errNoWorker = errors.New("no worker runs this detector")

// Limits say how long a sensor can afford to wait for workers.
type Limits struct {
	// Files and Values are how long one call waits for either.
	Files, Values time.Duration
	// Calls is how many calls of a detector may wait at once, or 0 for any number.
	Calls int
}

// Counts say who judged the subjects that workers could have.
type Counts struct {
	// WorkerFiles were judged by a worker, SharedFiles had a verdict already, and LocalFiles were left to the sensor.
	WorkerFiles, SharedFiles, LocalFiles uint64
	WorkerValues, LocalValues            uint64
	// SentBytes counts jobs, with the contents of files.
	SentBytes uint64
}

// Client is a sensor's end of the queue. It is safe for concurrent use.
type Client struct {
	Roster

	link   *link.Link
	limits Limits
	warn   func(string)
	// warned holds the lines that are said only once.
	warned sync.Map
	// errands are the jobs that are under way, or being cleared away.
	errands sync.WaitGroup

	workerFiles, sharedFiles, localFiles, workerValues, localValues, sentBytes atomic.Uint64
}

// NewClient returns when it knows the workers of the moment, that NATS is away, or waiting has ended.
func NewClient(waiting context.Context, l *link.Link, limits Limits, warn func(line string)) *Client {
	c := &Client{link: l, limits: limits, warn: warn}
	known, complete := context.WithCancel(waiting)
	defer complete()
	l.Each(context.Background(), func(ctx context.Context, session *link.Session) error {
		defer complete()
		return c.Follow(ctx, session, complete)
	})
	if l.Session() != nil {
		<-known.Done()
	}
	return c
}

// Close waits until what was sent has been removed. No call may be in progress.
func (c *Client) Close() { c.errands.Wait() }

// Counts returns the counts so far.
func (c *Client) Counts() Counts {
	return Counts{c.workerFiles.Load(), c.sharedFiles.Load(), c.localFiles.Load(), c.workerValues.Load(), c.localValues.Load(), c.sentBytes.Load()}
}

func (c *Client) warnOnce(line string) {
	if _, said := c.warned.LoadOrStore(line, true); !said {
		c.warn(line)
	}
}

// reply is what came of a job.
type reply struct {
	index  int
	answer []byte
	// shared is set if the verdict was there before the job was queued.
	shared bool
	err    error
}

// gather hands take the replies that come before ctx ends, for as long as it wants more. It never
// touches the connection itself, whose every method can block while the network stalls.
func (c *Client) gather(ctx context.Context, session *link.Session, count int, jobAt func(index int) *job, take func(reply) bool) error {
	ctx, cancel := session.Within(ctx)
	defer cancel()
	replies := make(chan reply, jobsAtOnce)
	for started, taken := 0, 0; taken < count; taken++ {
		for ; started < min(count, taken+jobsAtOnce); started++ {
			e := &errand{client: c, session: session, job: jobAt(started), reply: reply{index: started}}
			c.errands.Go(func() {
				e.err = e.run(ctx)
				replies <- e.reply
				e.clear()
			})
		}
		select {
		case r := <-replies:
			if ctx.Err() != nil || !take(r) {
				return ctx.Err()
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// errand is one job on its way.
type errand struct {
	client  *Client
	session *link.Session
	*job
	reply

	message *nats.Msg
	// object names the uploaded content, and sequence is not 0 while this sensor's message is in the queue.
	object   string
	sequence uint64
}

func (e *errand) run(ctx context.Context) error {
	// A worker stores its verdict before it answers, so subscribing first misses neither.
	answers := make(chan *nats.Msg, 1)
	subscription, err := e.session.Conn.ChanSubscribe(answerPrefix+e.key, answers)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	for {
		if e.isFile {
			stored, err := e.session.Verdicts.Get(ctx, e.key)
			if err == nil {
				e.answer, e.shared, e.sequence = stored.Value(), e.sequence == 0, 0
				return nil
			} else if !errors.Is(err, jetstream.ErrKeyNotFound) {
				return err
			}
		}
		if !e.client.has(e.fingerprint) {
			return errNoWorker
		}
		if e.sequence == 0 {
			if err := e.queue(ctx); err != nil {
				return err
			}
		}
		select {
		case m := <-answers:
			e.answer, e.shared, e.sequence = m.Data, e.sequence == 0, 0
			return nil
		case <-time.After(lookAgain):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// queue leaves sequence at 0 if another sensor has queued the same file.
func (e *errand) queue(ctx context.Context) (err error) {
	if e.message == nil {
		if e.message, err = e.pack(ctx); err != nil {
			return err
		}
	}
	ack, err := e.session.JetStream.PublishMsg(ctx, e.message)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && strings.Contains(refusal.Description, "per subject") {
		return nil
	} else if err != nil {
		return err
	}
	e.sequence = ack.Sequence
	e.client.sentBytes.Add(uint64(len(e.message.Data)))
	return nil
}

func (e *errand) pack(ctx context.Context) (*nats.Msg, error) {
	m := &nats.Msg{Subject: queueOf(e.fingerprint) + e.key, Data: e.data, Header: nats.Header{headHeader: {strconv.Itoa(e.head)}}}
	if e.spooled == nil && len(e.data) <= e.session.Room() {
		return m, nil
	}
	if !e.isFile {
		return nil, nats.ErrMaxPayload
	}
	m.Data = e.data[:e.head]
	var content io.Reader = bytes.NewReader(e.data[e.head:])
	if e.spooled != nil {
		content = io.NewSectionReader(e.spooled, 0, e.size)
	}
	// An upload that fails by its reader removes its chunks, but one whose context ends cannot.
	upload, cancel := context.WithTimeout(e.session, uploadTimeout)
	defer cancel()
	name := rand.Text()
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: e.session.ChunkSize()}}
	if _, err := e.session.Files.Put(upload, meta, readerWithin{ctx, content}); err != nil {
		return nil, fmt.Errorf("uploading a file: %w", err)
	}
	e.object = name
	e.client.sentBytes.Add(uint64(e.size))
	m.Header.Set(objectHeader, name)
	return m, nil
}

// clear removes what the server still holds of the job. If that fails, the stores' age limits do.
func (e *errand) clear() {
	pool.Put(e.data)
	ctx, cancel := context.WithTimeout(e.session, link.RequestTimeout)
	defer cancel()
	if e.sequence != 0 {
		_ = e.session.Work.DeleteMsg(ctx, e.sequence)
	}
	if e.object != "" {
		_ = e.session.Files.Delete(ctx, e.object)
	}
}

type readerWithin struct {
	ctx context.Context
	io.Reader
}

func (r readerWithin) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(buffer)
}
