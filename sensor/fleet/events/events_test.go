package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"weir/sensor/fleet/link"
	"weir/sensor/fleet/natstest"
)

var must = natstest.Must

func numbered(kind string, first, count int) (lines []byte) {
	for n := range count {
		lines = fmt.Appendf(lines, `{"event_type":%q,"n":%d,"padding":%q}`+"\n", kind, first+n, strings.Repeat("x", 600))
	}
	return lines
}

func openSpool(t testing.TB, folder string, limit int64) *Spool {
	t.Helper()
	s, err := OpenSpool(folder, "eve", "edge.example *", limit, func(line string) { t.Log(line) })
	must(t, err)
	return s
}

// sendAll is a run of a sensor that only sends.
func sendAll(t testing.TB, nats *natstest.Server, s *Spool) {
	t.Helper()
	l := nats.Link()
	defer l.Close()
	l.Each(t.Context(), s.Send)
	s.Close()
	if s.Drain(t.Context(), l); s.Counts().SpooledBytes > 0 {
		t.Fatalf("%+v", s.Counts())
	}
}

func wantStream(t *testing.T, nats *natstest.Server, want []byte) {
	t.Helper()
	if got := nats.Text(link.EventsPrefix + "eve.edge_example__.*"); !bytes.Equal(got, want) {
		t.Errorf("the stream has %d lines in %d bytes, want %d in %d", bytes.Count(got, newline), len(got), bytes.Count(want, newline), len(want))
	}
}

func smallMessages(o *server.Options) { o.MaxPayload = 16 << 10 }

func TestRestartsOfTheServerLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	nats, folder := natstest.Start(t, smallMessages), t.TempDir()
	s, l := openSpool(t, folder, 16<<20), nats.Link()
	l.Each(t.Context(), s.Send)
	var all []byte
	for round := range 3 {
		lines, before := numbered("http", round*4000, 4000), s.Counts().SentLines
		all = append(all, lines...)
		_, _ = s.Write(lines)
		natstest.Until(t, "some are sent", func() bool { return s.Counts().SentLines > before })
		nats.Restart()
	}
	s.Close()
	natstest.Until(t, "the spool is empty", func() bool {
		left, _ := os.ReadDir(folder)
		return len(left) == 0
	})
	wantStream(t, nats, all)
}

func TestASensorThatDiedBeforeItNotedAnAnswerDoublesNothing(t *testing.T) {
	t.Parallel()
	nats, folder, earlier := natstest.Start(t, smallMessages), t.TempDir(), filepath.Join(t.TempDir(), "copy")
	// The server is to forget message IDs, as it does in a long outage.
	session := nats.Dial()
	forgetful := session.Events.CachedInfo().Config
	forgetful.Duplicates = 100 * time.Millisecond
	_, err := session.JetStream.UpdateStream(t.Context(), forgetful)
	must(t, err)

	s, sent, unsent := openSpool(t, folder, 16<<20), numbered("http", 0, 100), numbered("http", 100, 50)
	_, _ = s.Write(sent)
	must(t, os.CopyFS(earlier, os.DirFS(folder)))
	sendAll(t, nats, s)
	time.Sleep(500 * time.Millisecond)

	segment, err := os.OpenFile(filepath.Join(earlier, "0000000000000001.spool"), os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	_, err = segment.WriteString(string(unsent) + `{"event_type":"to`)
	must(t, errors.Join(err, segment.Close()))
	next, later := openSpool(t, earlier, 16<<20), numbered("http", 150, 10)
	_, _ = next.Write(later)
	sendAll(t, nats, next)
	wantStream(t, nats, slices.Concat(sent, unsent, later))
}

func TestAStreamThatRefusesEventsHoldsUpNoRun(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	session := nats.Dial()
	narrow := session.Events.CachedInfo().Config
	narrow.MaxMsgSize = 100
	_, err := session.JetStream.UpdateStream(t.Context(), narrow)
	must(t, err)

	s, l, lines := openSpool(t, t.TempDir(), 16<<20), nats.Link(), numbered("http", 0, 10)
	l.Each(t.Context(), s.Send)
	_, _ = s.Write(lines)
	s.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if s.Drain(ctx, l); ctx.Err() != nil || s.Counts().SpooledBytes != uint64(len(lines)) {
		t.Errorf("%v, %+v", ctx.Err(), s.Counts())
	}
}

func TestWhatTheStreamHasDroppedIsNotSentAgain(t *testing.T) {
	t.Parallel()
	nats, folder := natstest.Start(t), t.TempDir()
	s, l := openSpool(t, folder, 16<<20), nats.Link()
	l.Each(t.Context(), s.Send)
	for round := range uint64(2) {
		_, _ = s.Write(numbered("http", 0, 10))
		natstest.Until(t, "they are sent", func() bool { return s.Counts().SentLines == 10*(round+1) })
		must(t, nats.Dial().Events.Purge(t.Context()))
	}
	l.Close()
	last := numbered("http", 20, 5)
	_, _ = s.Write(last)
	s.Close()
	sendAll(t, nats, openSpool(t, folder, 16<<20))
	wantStream(t, nats, last)
}

func TestAFullSpoolCountsWhatItGivesUpAndKeepsAlertsLongest(t *testing.T) {
	t.Parallel()
	const limit = 256 << 10
	folder := t.TempDir()
	s, alerts := openSpool(t, folder, limit), numbered("alert", 0, 20)
	_, _ = s.Write(numbered("http", 0, 1000))
	_, _ = s.Write(slices.Concat(numbered("http", 1000, 100), alerts))
	files, _ := os.ReadDir(folder)
	size := int64(0)
	for _, file := range files {
		info, _ := file.Info()
		if size += info.Size(); info.Mode() != 0o600 {
			t.Errorf("%s has mode %v", file.Name(), info.Mode())
		}
	}
	nats := natstest.Start(t)
	sendAll(t, nats, s)
	counts := s.Counts()
	if size > limit || size < limit*3/4 || counts.SentLines+counts.DroppedLines != 1120 {
		t.Errorf("%d bytes were on disk; %+v", size, counts)
	}
	wantStream(t, nats, slices.Concat(numbered("http", 0, int(counts.SentLines)-20), alerts))
}

func TestASegmentOfAnotherFormatIsKeptAndNamed(t *testing.T) {
	folder := t.TempDir()
	newer := filepath.Join(folder, "0000000000000001.spool")
	must(t, os.WriteFile(newer, []byte("weir-spool 2 something\n{}\n"), 0o600))
	var said string
	s, err := OpenSpool(folder, "eve", "edge", 1<<20, func(line string) { said = line })
	must(t, err)
	defer s.Close()
	_, _ = s.Write(numbered("http", 0, 1))
	if kept, _ := os.ReadFile(newer); len(kept) != 26 || !strings.Contains(said, newer+" is damaged or from a newer weir") || s.Counts().DroppedLines > 0 {
		t.Errorf("%q, %q, %+v", kept, said, s.Counts())
	}
}

func TestTheReaderGivesWholeLinesThatCanBeReadAgain(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t, smallMessages)
	long := []byte(`{"long":"` + strings.Repeat("0123456789", 5000) + "\"}\n")
	want := slices.Concat(numbered("http", 0, 100), long, numbered("http", 100, 100))
	s := openSpool(t, t.TempDir(), 16<<20)
	_, _ = s.Write(want)
	sendAll(t, nats, s)

	reader := NewReader(nats.Link())
	var got []byte
	read := func() bool {
		block, err := reader.Next(nil)
		for ; err == nil; block, err = reader.Next(nil) {
			again := make([]byte, len(block.Text))
			if _, err := block.From.ReadAt(again, block.Offset); err != nil || !bytes.Equal(again, block.Text) || !bytes.HasSuffix(again, newline) {
				t.Fatalf("a block of %d bytes cannot be read again as whole lines: %v", len(again), err)
			}
			got = append(got, block.Text...)
		}
		return errors.Is(err, io.EOF) && bytes.Equal(got, want)
	}
	if !read() {
		t.Fatalf("got %d bytes of %d", len(got), len(want))
	}
	nats.Restart()
	more := numbered("http", 200, 10)
	_, _ = s.Write(more)
	sendAll(t, nats, s)
	want = append(want, more...)
	natstest.Until(t, "the reader has gone on", read)
}

func FuzzSegment(f *testing.F) {
	f.Add([]byte("weir-spool 1 0000000000000003 7 weir.events.eve.a.b\n{}\n{}\n{"))
	f.Add([]byte("weir-spool 1 99 -1 other\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		s, err := parseSegment("segment", io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
		if err == nil && s.sent < s.size && !bytes.HasSuffix(content[s.header+s.sent:s.header+s.size], newline) {
			t.Errorf("%+v leaves a torn line to be sent", s)
		}
	})
}

// BenchmarkSend includes the server, which runs in the same process.
func BenchmarkSend(b *testing.B) {
	const count = 400
	nats, lines := natstest.Start(b), numbered("http", 0, count)
	s, l := openSpool(b, b.TempDir(), 64<<20), nats.Link()
	l.Each(b.Context(), s.Send)
	b.SetBytes(int64(len(lines)))
	before := natstest.ProcessorTime(b)
	b.ResetTimer()
	for range b.N {
		s.AwaitRoom(l, len(lines))
		_, _ = s.Write(lines)
	}
	s.Close()
	if s.Drain(b.Context(), l); s.Counts().SentLines != uint64(b.N*count) {
		b.Fatalf("%+v", s.Counts())
	}
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(float64(natstest.ProcessorTime(b)-before)/float64(b.N*count), "cpu-ns/event")
}
