package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"weir/sensor/fleet/link"
)

const (
	// offsetHeader says where a message begins in the text of its subject.
	offsetHeader = "Weir-Offset"
	// linger lets lines gather when the sender has caught up.
	linger = 50 * time.Millisecond
	// sendTimeout allows for a full message on a slow link.
	sendTimeout = 30 * time.Second
	// After maxFailures in a row nobody waits for the server, which may be refusing the events for good.
	maxFailures = 6
)

// Send publishes the spool until ctx ends or the session fails. One call runs at a time.
//
// The server forgets a message's ID after two minutes. So the sender asks it for the subject's last
// message, goes on from there, and has each message stored only if it follows the one before.
func (s *Spool) Send(ctx context.Context, session *link.Session) error {
	buffer := make([]byte, session.Room())
	var subject string
	var sequence uint64
	var stored int64
	for {
		head, sent, size := s.head()
		if sent == size {
			select {
			case <-s.written:
				link.Sleep(ctx, linger)
			case <-ctx.Done():
				return nil
			}
			continue
		}
		if head.subject != subject {
			var err error
			if sequence, stored, err = lastOf(ctx, session, head.subject); err != nil {
				s.failures.Add(1)
				return err
			}
			subject = head.subject
		}
		if known := min(stored-head.base, size); known > sent {
			s.advance(head, known-sent, nil)
			continue
		}
		lines, err := head.read(buffer[:min(int64(len(buffer)), size-sent)], sent)
		if err != nil {
			s.warn(fmt.Sprintf("%d bytes of spooled events are lost: %v", size-sent, err))
			s.advance(head, size-sent, nil)
			continue
		}
		switch next, err := publish(ctx, session, subject, head.base+sent, lines, sequence); {
		case err == nil:
			sequence = next
			s.advance(head, int64(len(lines)), lines)
		case outOfTurn(err) && link.Sleep(ctx, linger):
			subject = ""
		default:
			s.failures.Add(1)
			return fmt.Errorf("publishing events: %w", err)
		}
	}
}

// lastOf returns the sequence number of a subject's last message, and the offset of its end.
func lastOf(ctx context.Context, session *link.Session, subject string) (sequence uint64, end int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	last, err := session.Events.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, 0, nil
	} else if err != nil {
		return 0, 0, fmt.Errorf("reading the stream of events: %w", err)
	}
	return last.Sequence, offsetOf(last.Header) + int64(len(last.Data)), nil
}

func offsetOf(header nats.Header) int64 {
	offset, _ := strconv.ParseInt(header.Get(offsetHeader), 10, 64)
	return offset
}

func publish(ctx context.Context, session *link.Session, subject string, offset int64, lines []byte, after uint64) (sequence uint64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	message := &nats.Msg{Subject: subject, Data: lines, Header: nats.Header{offsetHeader: {strconv.FormatInt(offset, 10)}}}
	// A retry may be longer than the attempt before it, and must then not pass for it.
	id := fmt.Sprintf("%s:%d+%d", subject, offset, len(lines))
	ack, err := session.JetStream.PublishMsg(ctx, message, jetstream.WithMsgID(id), jetstream.WithExpectLastSequencePerSubject(after))
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// outOfTurn reports whether the subject's last message was not the expected one: an earlier attempt
// came through after all, or the stream has dropped it for its age.
func outOfTurn(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence
}

// head removes the segments that are done with, and returns the first of the rest, if there is one.
func (s *Spool) head() (_ *segment, sent, size int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for ; len(s.segments) > 0; s.segments = s.segments[1:] {
		first := s.segments[0]
		if first.sent < first.size || first == s.open {
			return first, first.sent, first.size
		}
		_ = os.Remove(first.path) // if it stays, its header says that it was sent
		s.held -= first.size
		rouse(s.taken)
	}
	return nil, 0, 0
}

// advance passes over size bytes, which are lines if this run has sent them.
func (s *Spool) advance(head *segment, size int64, lines []byte) {
	s.failures.Store(0)
	head.noteSent(head.sent + size)
	count := bytes.Count(lines, newline)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	head.sent += size
	s.counts.SpooledBytes -= uint64(size)
	s.counts.SentLines, s.counts.SentBytes = s.counts.SentLines+uint64(count), s.counts.SentBytes+uint64(len(lines))
	rouse(s.taken)
}

// AwaitRoom waits until size more bytes fit, for as long as NATS is there and takes events.
func (s *Spool) AwaitRoom(l *link.Link, size int) {
	s.await(context.Background(), l, func() bool {
		forAny, _ := s.room()
		return forAny >= min(int64(size), s.limit/2)
	})
}

// Drain waits until a closed spool is empty, NATS is away or refuses it, or ctx ends.
func (s *Spool) Drain(ctx context.Context, l *link.Link) {
	s.await(ctx, l, func() bool {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		return len(s.segments) == 0
	})
}

func (s *Spool) await(ctx context.Context, l *link.Link, done func() bool) {
	for !done() && s.failures.Load() < maxFailures {
		session := l.Await(ctx)
		if session == nil {
			return
		}
		select {
		case <-s.taken:
		case <-session.Done():
		case <-ctx.Done():
			return
		}
	}
}
