package events

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"weir/sensor/fleet/link"
	"weir/sensor/follow"
)

const (
	// An offset in the stream is a message's sequence number, followed by this many bits of a place in it.
	placeBits = 26
	// keptMessages are those that lines were last read from again.
	keptMessages = 32
	// maxUnfinished bounds the subjects whose last message ended inside a line.
	maxUnfinished = 16
)

// Reader gives the lines of the whole fleet, from the stream's oldest on. It keeps no copy: a line
// that is wanted again is fetched again. One goroutine calls Next.
type Reader struct {
	link   *link.Link
	blocks chan follow.Block
	// behind is set while the stream has messages that Next has still to give.
	behind atomic.Bool

	// These belong to the goroutine that receives.
	place      *place
	last       uint64
	unfinished *lru.Cache[string, []byte]
}

// NewReader takes over the link.
func NewReader(l *link.Link) *Reader {
	r := &Reader{link: l, blocks: make(chan follow.Block, 8)}
	r.unfinished, _ = lru.New[string, []byte](maxUnfinished)
	if session := l.Session(); session != nil {
		r.behind.Store(session.Events.CachedInfo().State.Msgs > 0)
	}
	l.Each(context.Background(), r.receive)
	return r
}

func (r *Reader) receive(ctx context.Context, session *link.Session) error {
	defer r.behind.Store(false)
	// A stream that was made anew counts from 1 again.
	if created := session.Events.CachedInfo().Created; r.place == nil || !created.Equal(r.place.created) {
		r.place, r.last = &place{link: r.link, created: created}, 0
		r.place.kept, _ = lru.New[uint64, []byte](keptMessages)
	}
	consumer, err := session.Events.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.last + 1})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(16))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		m, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		about, err := m.Metadata()
		if err != nil {
			return err
		}
		r.behind.Store(true)
		for _, block := range r.split(m.Subject(), about.Sequence.Stream, m.Data()) {
			select {
			case r.blocks <- block:
			case <-ctx.Done():
				return nil
			}
		}
		r.last = about.Sequence.Stream
		r.behind.Store(about.NumPending > 0)
	}
}

// split returns a message's whole lines. One that was longer than a message is kept in memory.
func (r *Reader) split(subject string, sequence uint64, text []byte) (blocks []follow.Block) {
	start, end := 0, bytes.LastIndexByte(text, '\n')+1
	begun, _ := r.unfinished.Get(subject)
	if r.unfinished.Remove(subject); end > 0 && begun != nil {
		start = bytes.IndexByte(text, '\n') + 1
		line := slices.Concat(begun, text[:start])
		blocks, begun = append(blocks, follow.Block{Text: bytes.Clone(line), From: bytes.NewReader(line)}), nil
	}
	if start < end {
		blocks = append(blocks, follow.Block{Text: text[start:end], From: r.place, Offset: int64(sequence<<placeBits) + int64(start)})
	}
	if end < len(text) && len(begun) < follow.MaxLine {
		r.unfinished.Add(subject, append(begun, text[end:]...))
	}
	return blocks
}

// Next returns the next lines, and io.EOF when there are none for now.
func (r *Reader) Next([]byte) (follow.Block, error) {
	for start := time.Now(); time.Since(start) < link.RequestTimeout && (r.behind.Load() || len(r.blocks) > 0); {
		select {
		case block := <-r.blocks:
			return block, nil
		case <-time.After(10 * time.Millisecond):
		}
	}
	return follow.Block{}, io.EOF
}

// Forget has nothing to free.
func (*Reader) Forget(io.ReaderAt) {}

// Close closes the link.
func (r *Reader) Close() { r.link.Close() }

// place is the stream as an io.ReaderAt.
type place struct {
	link    *link.Link
	created time.Time
	kept    *lru.Cache[uint64, []byte]
}

func (p *place) ReadAt(buffer []byte, offset int64) (int, error) {
	sequence := uint64(offset) >> placeBits
	text, kept := p.kept.Get(sequence)
	if !kept {
		session := p.link.Session()
		if session == nil || !session.Events.CachedInfo().Created.Equal(p.created) {
			return 0, errors.New("the stream is away")
		}
		m, err := session.Events.GetMsg(session, sequence)
		if err != nil {
			return 0, err
		}
		text = m.Data
		p.kept.Add(sequence, text)
	}
	return bytes.NewReader(text).ReadAt(buffer, offset&(1<<placeBits-1))
}
