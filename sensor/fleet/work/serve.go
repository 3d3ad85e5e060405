package work

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"weir/detectors/host"
	"weir/detectors/judge"
	"weir/detectors/plugin"
	"weir/reassembly/spool"
	"weir/sensor/fleet/link"
)

const (
	// A job goes to another worker when its own has given no sign for ackWait.
	ackWait = 2 * time.Second
	// attempts is how many workers a job may take with it. The next one leaves it to the sensor.
	attempts = 2
	pullWait = 5 * time.Second
)

// Served counts a worker's jobs.
type Served struct {
	Files, FileBytes, Values, Declined atomic.Uint64
}

// Worker serves a set of detectors.
type Worker struct {
	Detectors []judge.Detector
	// Slots is how many jobs it takes at once for each detector.
	Slots  int
	Disk   spool.Disk
	Served *Served
	// Ready is called when it has begun to take jobs.
	Ready func()
	// Changed is called if a detector has come back from a restart with another model.
	Changed func()
	Warn    func(line string)
}

// Offered returns those of the detectors whose work can travel.
func Offered[D judge.Detector](detectors []D) (offered []judge.Detector) {
	for _, d := range detectors {
		if travels(d.Description()) {
			offered = append(offered, d)
		}
	}
	return offered
}

// Serve takes jobs until ctx ends, and finishes those that it has.
func (w *Worker) Serve(ctx context.Context, session *link.Session) error {
	var desks []*desk
	for _, detector := range w.Detectors {
		d := &desk{Worker: w, session: session, detector: detector, description: detector.Description()}
		if err := d.open(ctx); err != nil {
			return err
		}
		desks = append(desks, d)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, d := range desks {
		for range w.Slots {
			group.Go(func() error { return d.takeJobs(ctx) })
		}
	}
	group.Go(func() error { return w.announce(ctx, session, desks) })
	return group.Wait()
}

func (w *Worker) announce(ctx context.Context, session *link.Session, desks []*desk) error {
	header := nats.Header{workerHeader: {rand.Text()}}
	// A failed write ends the session.
	say := func(data []byte) {
		_ = session.Conn.PublishMsg(&nats.Msg{Subject: hereSubject, Header: header, Data: data})
	}
	offer := func() {
		for _, d := range desks {
			encoded, _ := proto.Marshal(d.description) // its texts have been checked
			say(encoded)
		}
	}
	questions := make(chan *nats.Msg, maxWorkers)
	subscription, err := session.Conn.ChanSubscribe(whoSubject, questions)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	defer say(nil)
	offer()
	if err := session.Conn.FlushTimeout(link.RequestTimeout); err != nil {
		return err
	}
	w.Ready()
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for {
		select {
		case question := <-questions:
			offer()
			_ = question.Respond(nil)
		case <-beat.C:
			offer()
		case <-ctx.Done():
			return nil
		}
	}
}

// desk serves one detector in one session.
type desk struct {
	*Worker
	session     *link.Session
	detector    judge.Detector
	description *plugin.Description
	fingerprint string
	queue       jetstream.Consumer
}

func (d *desk) open(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, link.RequestTimeout)
	defer cancel()
	d.fingerprint = fingerprintOf(d.description)
	d.queue, err = d.session.Work.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: d.fingerprint, FilterSubject: queueOf(d.fingerprint) + "*", AckPolicy: jetstream.AckExplicitPolicy,
		AckWait: ackWait, MaxDeliver: attempts + 1, MaxAckPending: -1, MaxWaiting: 1 << 16, InactiveThreshold: time.Hour,
	})
	return err
}

// takeJobs asks for one only when it is free, so that none waits at a busy worker.
func (d *desk) takeJobs(ctx context.Context) error {
	for ctx.Err() == nil {
		pull, cancel := context.WithTimeout(ctx, pullWait)
		m, err := d.queue.Next(jetstream.FetchContext(pull))
		cancel()
		if err == nil {
			d.handle(m)
		} else if ctx.Err() == nil && !errors.Is(err, nats.ErrTimeout) && !errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("taking jobs: %w", err)
		}
	}
	return nil
}

// handle ignores what it cannot send, since the job then comes again or its sensor stops waiting.
func (d *desk) handle(m jetstream.Msg) {
	ctx, cancel := context.WithCancel(d.session)
	defer cancel()
	go func() {
		for link.Sleep(ctx, ackWait/4) {
			_ = m.InProgress()
		}
	}()
	key := strings.TrimPrefix(m.Subject(), queueOf(d.fingerprint))
	answer, lasting, err := d.answer(ctx, key, m)
	if err == nil && len(answer) > d.session.Room() {
		err = nats.ErrMaxPayload
	}
	if err != nil {
		// The count of what was declined doubles between two lines, so a flood of bad jobs fills no log.
		if n := d.Served.Declined.Add(1); n&(n-1) == 0 && ctx.Err() == nil {
			d.Warn(fmt.Sprintf("a job for detector %s is left to its sensor (%d so far): %v", d.description.Name, n, err))
		}
		answer = declining()
	}
	if lasting {
		_, _ = d.session.Verdicts.Put(ctx, key, answer)
	}
	_ = d.session.Conn.Publish(answerPrefix+key, answer)
	_ = m.Ack()
}

// answer judges a job. lasting is set if the answer, or the error, holds for its file from now on.
func (d *desk) answer(ctx context.Context, key string, m jetstream.Msg) (answer []byte, lasting bool, _ error) {
	length, err := strconv.Atoi(m.Headers().Get(headHeader))
	if err != nil || length < 0 || length > len(m.Data()) {
		return nil, false, errors.New("it has no head")
	}
	batch, err := parseHead(d.fingerprint, key, m.Data()[:length])
	if err != nil {
		return nil, false, err
	}
	isFile := len(batch.Files) > 0
	if isFile {
		if stored, err := d.session.Verdicts.Get(ctx, key); err == nil {
			return stored.Value(), false, nil
		}
	}
	if about, err := m.Metadata(); err == nil && about.NumDelivered > attempts {
		return nil, isFile, fmt.Errorf("%d workers have taken it and not answered", attempts)
	}
	var spooled []*os.File
	if isFile {
		file, err := d.receive(ctx, batch.Files[0], m.Data()[length:], m.Headers().Get(objectHeader))
		if spooled = []*os.File{file}; file != nil {
			defer file.Close()
		}
		if err != nil {
			return nil, false, err
		}
	}
	result := d.detector.Judge(ctx, batch, spooled)
	if len(result.Failed) > 0 {
		reason := result.Failed[0].Reason
		return nil, isFile && (reason == host.Crashed || reason == host.Timeout), errors.New(reason)
	}
	if fingerprintOf(d.detector.Description()) != d.fingerprint {
		d.Changed()
		return nil, false, errors.New("its model has changed")
	}
	if d.Served.Values.Add(uint64(len(batch.Values))); isFile {
		d.Served.Files.Add(1)
		d.Served.FileBytes.Add(batch.Files[0].Size)
	}
	answer, err = encodeAnswer(result)
	return answer, isFile && err == nil, err
}

// receive gives a file its content, in memory or in spooled, which the caller closes even after an error.
// It checks the hash, or one sensor could clear any file for the whole fleet.
func (d *desk) receive(ctx context.Context, file *plugin.File, inline []byte, object string) (spooled *os.File, err error) {
	sum, size := sha256.New(), int64(len(inline))
	if file.Content = nil; object == "" {
		file.Content = inline
		sum.Write(inline)
	} else {
		if err := d.Disk.Room(); err != nil {
			return nil, err
		}
		if spooled, err = d.Disk.Create(); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
		defer cancel()
		content, err := link.Fetch(ctx, d.session.Files, object)
		if err != nil {
			return spooled, err
		}
		defer content.Close()
		if size, err = io.CopyBuffer(io.MultiWriter(spooled, sum), io.LimitReader(content, int64(file.Size)+1), make([]byte, 256<<10)); err != nil {
			return spooled, err
		}
	}
	if uint64(size) != file.Size || !bytes.Equal(sum.Sum(nil), file.Sha256) {
		return spooled, errors.New("its content does not have its size and hash")
	}
	return spooled, nil
}
