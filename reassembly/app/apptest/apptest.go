// Package apptest stands in for the engine in tests of application protocols.
package apptest

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"weir/reassembly/app"
	"weir/reassembly/carve"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/spool"
)

// The sides of a Sink's flow: 10.0.0.1:40000 and 10.0.0.2:2000.
const (
	Client packet.Side = 0
	Server packet.Side = 1
)

// File is a file that was handed over.
type File struct {
	From          packet.Side
	Name, Content string
	Incomplete    oddity.Name
}

// Found is all that a Stream reported.
type Found struct {
	Files []File
	// Carriers holds what came with each file.
	Carriers []event.Event
	Events   []event.Event
	Oddities []oddity.Name
	Expected []app.Expectation
	// Passed holds each side's bytes that were passed to an inner conversation.
	Passed [2]string
}

// Sink is an app.Sink that records.
type Sink struct {
	Found
	t      testing.TB
	flow   flow.Flow
	carver *carve.Carver
	open   int
}

// NewSink returns a Sink, which fails the test at its end if a file is still open.
func NewSink(t testing.TB) *Sink {
	s := &Sink{t: t}
	s.flow.Key = packet.Key{Addr: [2][16]byte{{12: 10, 15: 1}, {12: 10, 15: 2}}, Port: [2]uint16{40000, 2000}, Version: 4}
	s.carver = carve.New(carve.Options{Keep: func(string) bool { return true }, Disk: s.Disk()})
	t.Cleanup(func() {
		if s.open != 0 {
			t.Errorf("%d files were left open", s.open)
		}
	})
	return s
}

// Flow implements app.Sink.
func (s *Sink) Flow() *flow.Flow { return &s.flow }

// Event implements app.Sink.
func (s *Sink) Event(_ packet.Side, e event.Event) { s.Events = append(s.Events, e) }

// Oddity records each name once.
func (s *Sink) Oddity(name oddity.Name) {
	if !slices.Contains(s.Oddities, name) {
		s.Oddities = append(s.Oddities, name)
	}
}

// OpenFile implements app.Sink.
func (s *Sink) OpenFile(packet.Side) *carve.Writer {
	s.open++
	return s.carver.Open()
}

// CloseFile implements app.Sink.
func (s *Sink) CloseFile(from packet.Side, w *carve.Writer, name string, incomplete oddity.Name, carrier event.Event) {
	s.open--
	file, err := w.Close(name, incomplete)
	if err != nil {
		s.t.Fatal(err)
	}
	defer file.Release()
	content, err := io.ReadAll(file.Reader())
	if err != nil {
		s.t.Fatal(err)
	}
	s.Files, s.Carriers = append(s.Files, File{from, name, string(content), oddity.Name(file.Incomplete)}), append(s.Carriers, carrier)
}

// Resumes implements app.Sink.
func (*Sink) Resumes(packet.Side, string, int64) {}

// Disk implements app.Sink.
func (s *Sink) Disk() spool.Disk { return disk{s.t} }

// Inner returns a Stream that appends to Passed.
func (s *Sink) Inner() app.Stream { return inner{&s.Passed} }

// Expect implements app.Sink.
func (s *Sink) Expect(e app.Expectation) { s.Expected = append(s.Expected, e) }

// InOrder implements app.Sink.
func (s *Sink) InOrder(change func()) { change() }

type disk struct{ t testing.TB }

func (d disk) Create() (*os.File, error) { return os.CreateTemp(d.t.TempDir(), "") }
func (disk) Room() error                 { return nil }

// NoDisk is a spool.Disk that refuses what is too large for memory.
type NoDisk struct{}

// Create fails.
func (NoDisk) Create() (*os.File, error) { return nil, errors.ErrUnsupported }

// Room fails.
func (NoDisk) Room() error { return errors.ErrUnsupported }

type inner struct{ passed *[2]string }

func (i inner) Data(from packet.Side, data []byte) { i.passed[from] += string(data) }
func (inner) Gap(packet.Side, int64)               {}
func (inner) End(packet.Side)                      {}
func (inner) Close()                               {}
func (inner) Done() bool                           { return false }
func (inner) Held() int                            { return 0 }

// Hasher is a Sink for benchmarks: it hashes files and keeps nothing.
type Hasher struct{ *Sink }

// NewHasher returns a Hasher.
func NewHasher(t testing.TB) Hasher {
	s := NewSink(t)
	s.carver = carve.New(carve.Options{})
	return Hasher{s}
}

// Event drops the event.
func (Hasher) Event(packet.Side, event.Event) {}

// CloseFile drops the file.
func (h Hasher) CloseFile(_ packet.Side, w *carve.Writer, name string, incomplete oddity.Name, _ event.Event) {
	h.open--
	_, _ = w.Close(name, incomplete)
}

// Turn is what one side sends before the other does.
type Turn struct {
	From packet.Side
	Text string
	// Lost makes the text a gap.
	Lost bool
}

// C is a turn of the client.
func C(text string) Turn { return Turn{From: Client, Text: text} }

// S is a turn of the server.
func S(text string) Turn { return Turn{From: Server, Text: text} }

// Lose returns the turn as a gap.
func Lose(turn Turn) Turn { return Turn{turn.From, turn.Text, true} }

// Play gives the turns to a stream, in segments of the sizes that cut returns, or whole if it is nil.
func Play(stream app.Stream, cut func() int, turns ...Turn) {
	var segment []byte
	for _, turn := range turns {
		if turn.Lost {
			stream.Gap(turn.From, int64(len(turn.Text)))
			continue
		}
		for rest := turn.Text; rest != ""; rest = rest[len(segment):] {
			size := len(rest)
			if cut != nil {
				size = min(size, cut())
			}
			// The buffer is reused, which exposes a parser that keeps what was only lent.
			segment = append(segment[:0], rest[:size]...)
			stream.Data(turn.From, segment)
		}
	}
}

// RandomCuts returns a seeded cut for Play, with small and large segments.
func RandomCuts(seed uint64) func() int {
	random := rand.New(rand.NewPCG(seed, 1))
	return func() int { return 1 + random.IntN(1<<random.IntN(1+int(seed%12))) }
}
