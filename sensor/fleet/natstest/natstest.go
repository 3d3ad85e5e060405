// Package natstest runs a real NATS server on loopback, for tests.
package natstest

import (
	"errors"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"weir/sensor/config"
	"weir/sensor/fleet/link"
)

// Server keeps its port and its store when it is stopped and started again.
type Server struct {
	URL string

	t       testing.TB
	options *server.Options
	running *server.Server
}

// Start runs a server with JetStream until the test ends. edits may change its options.
func Start(t testing.TB, edits ...func(*server.Options)) *Server {
	t.Helper()
	s := &Server{t: t, options: &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 16 << 30, JetStreamMaxMemory: 1 << 30,
	}}
	for _, edit := range edits {
		edit(s.options)
	}
	s.Restart()
	t.Cleanup(s.Stop)
	s.options.Port, s.URL = s.running.Addr().(*net.TCPAddr).Port, s.running.ClientURL()
	return s
}

// Stop takes the server away.
func (s *Server) Stop() {
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
		s.running = nil
	}
}

// Restart stops the server if it runs, and starts it.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	running, err := server.NewServer(s.options.Clone())
	if err != nil {
		s.t.Fatal(err)
	}
	s.running = running
	if running.Start(); !running.ReadyForConnections(20 * time.Second) {
		s.t.Fatal("the NATS server did not start")
	}
}

// Settings returns the default ones for this server.
func (s *Server) Settings() *config.Fleet {
	c := config.Default().Fleet
	c.URL = config.Servers(s.URL)
	return &c
}

// Dial returns a session that lasts until the test ends or the server stops.
func (s *Server) Dial() *link.Session {
	s.t.Helper()
	session, err := link.Dial(s.t.Context(), s.Settings())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(session.Close)
	return session
}

// Link returns a link that lasts until the test ends.
func (s *Server) Link() *link.Link {
	s.t.Helper()
	l, err := link.Open(s.t.Context(), s.Settings(), "the test waits", func(string) {})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(l.Close)
	return l
}

// Until waits for something to become true.
func Until(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// Text returns the messages of the stream of events under a subject, one after another.
func (s *Server) Text(subject string) (text []byte) {
	s.t.Helper()
	session := s.Dial()
	defer session.Close()
	for next := uint64(1); ; {
		m, err := session.Events.GetMsg(session, next, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return text
		} else if err != nil {
			s.t.Fatal(err)
		}
		text, next = append(text, m.Data...), m.Sequence+1
	}
}

// Received returns the bytes that clients have published since the server started.
func (s *Server) Received() uint64 {
	s.t.Helper()
	state, err := s.running.Varz(nil)
	Must(s.t, err)
	return uint64(state.InBytes)
}

// ProcessorTime returns what this process, and so its servers, have used.
func ProcessorTime(t testing.TB) time.Duration {
	var usage syscall.Rusage
	Must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Lines collects warnings. It is safe for concurrent use.
type Lines struct {
	mutex sync.Mutex
	text  strings.Builder
}

// Warn adds a line.
func (l *Lines) Warn(line string) { _, _ = l.Write([]byte(line + "\n")) }

func (l *Lines) Write(text []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(text)
}

func (l *Lines) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.String()
}

// Await waits until a text has been said.
func (l *Lines) Await(t testing.TB, text string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(l)
		}
	}()
	Until(t, text+" was said", func() bool { return strings.Contains(l.String(), text) })
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
