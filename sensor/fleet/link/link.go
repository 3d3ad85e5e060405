// Package link keeps a connection to NATS, and makes the streams and buckets that a fleet uses.
package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"weir/sensor/config"
)

const (
	// RequestTimeout bounds one exchange with the server.
	RequestTimeout = 5 * time.Second
	retryWait      = 500 * time.Millisecond
	restartTime    = 5 * time.Second
	// A server that misses three pings is away.
	pingInterval = 2 * time.Second
)

// Session is one connection. Nothing is buffered beyond its end, so no old message arrives in a later one.
type Session struct {
	// Context ends with the connection.
	context.Context
	Conn *nats.Conn
	Stores

	// Fail ends the session for a reason. Its Link then starts another, which makes any store that has gone.
	Fail context.CancelCauseFunc

	ended atomic.Pointer[time.Time]
}

// Dial connects once.
func Dial(ctx context.Context, c *config.Fleet) (*Session, error) {
	options, err := optionsOf(c)
	if err != nil {
		return nil, err
	}
	s, err := dial(ctx, c, options)
	if err != nil {
		return nil, fmt.Errorf("NATS at %s: %w", c.URL, err)
	}
	return s, nil
}

func optionsOf(c *config.Fleet) (options nats.Options, err error) {
	if c.URL == "" {
		return options, errors.New("name a NATS server with --nats, or in the setting fleet.url")
	}
	options = nats.GetDefaultOptions()
	options.Servers, options.Name, options.AllowReconnect = c.URL.List(), "weir", false
	options.PingInterval, options.FlusherTimeout = pingInterval, RequestTimeout
	apply := func(setting, path string, option nats.Option) {
		if path != "" && err == nil {
			if err = option(&options); err != nil {
				err = fmt.Errorf("fleet.%s: %w", setting, err)
			}
		}
	}
	apply("creds", c.Creds, nats.UserCredentials(c.Creds))
	apply("ca", c.CA, nats.RootCAs(c.CA))
	apply("cert", c.Cert, nats.ClientCert(c.Cert, c.Key))
	apply("nkey", c.NKey, func(o *nats.Options) error {
		option, err := nats.NkeyOptionFromSeed(c.NKey)
		if err != nil {
			return err
		}
		return option(o)
	})
	return options, err
}

func dial(ctx context.Context, c *config.Fleet, options nats.Options) (_ *Session, err error) {
	s := &Session{}
	s.Context, s.Fail = context.WithCancelCause(ctx)
	options.ClosedCB = func(conn *nats.Conn) { s.Fail(cmp.Or(conn.LastError(), nats.ErrConnectionClosed)) }
	options.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) {
		// What is forbidden gets no answer, so it would otherwise look like a slow server.
		if errors.Is(err, nats.ErrPermissionViolation) {
			s.Fail(err)
		}
	}
	if s.Conn, err = options.Connect(); err != nil {
		s.Fail(err)
		return nil, err
	}
	context.AfterFunc(s, func() {
		s.ended.Store(new(time.Now()))
		s.Conn.Close()
	})
	if err := s.Explain(s.open(s, s.Conn, c)); err != nil {
		s.Fail(err)
		return nil, err
	}
	return s, nil
}

// Close sends what is buffered, and ends the session.
func (s *Session) Close() {
	s.Conn.Close()
	s.Fail(nil)
}

// Explain returns why the session has ended, in the place of an error that may follow from that.
func (s *Session) Explain(err error) error {
	if err != nil && s.Err() != nil {
		return context.Cause(s)
	}
	return err
}

// Room returns how many bytes a message may have beside its headers.
func (s *Session) Room() int {
	const headers, most = 2 << 10, 8 << 20
	return int(max(min(s.Conn.MaxPayload(), most)-headers, 1))
}

// Link has a Session whenever it can. It is safe for concurrent use.
type Link struct {
	stop    context.CancelFunc
	done    chan struct{}
	current atomic.Pointer[Session]
	users   sync.WaitGroup

	mutex sync.Mutex
	// changed is closed when a session begins, and is nil after the last.
	changed chan struct{}
}

// Open waits for the first attempt to connect, until waiting ends. It fails only on settings that
// cannot work. warn is told when NATS comes and goes, and what that means is in meanwhile.
func Open(waiting context.Context, c *config.Fleet, meanwhile string, warn func(line string)) (*Link, error) {
	options, err := optionsOf(c)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &Link{stop: stop, done: make(chan struct{}), changed: make(chan struct{})}
	tried := make(chan struct{})
	go func() {
		defer close(l.done)
		defer l.announce(nil, nil)
		l.keep(ctx, c, options, sync.OnceFunc(func() { close(tried) }), func(trouble error) {
			if trouble == nil {
				warn(fmt.Sprintf("NATS at %s is back", c.URL))
			} else {
				warn(fmt.Sprintf("NATS at %s is away, so %s: %v", c.URL, meanwhile, trouble))
			}
		})
	}()
	select {
	case <-tried:
	case <-waiting.Done():
	}
	return l, nil
}

func (l *Link) keep(ctx context.Context, c *config.Fleet, options nats.Options, tried func(), report func(trouble error)) {
	// said is the trouble that the user was last told of, if it has not ended since.
	var said string
	var saidAt time.Time
	for ; ctx.Err() == nil; Sleep(ctx, retryWait) {
		s, err := dial(ctx, c, options)
		if err == nil {
			l.announce(s, make(chan struct{}))
			// A session that ends at once, as for a missing permission, is no return.
			if tried(); said != "" && Sleep(s, retryWait) {
				said = ""
				report(nil)
			}
			<-s.Done()
			err = context.Cause(s)
		}
		if ctx.Err() == nil && (said == "" || said != err.Error() && time.Since(saidAt) > time.Minute) {
			said, saidAt = err.Error(), time.Now()
			report(err)
		}
		tried()
	}
}

func (l *Link) announce(s *Session, next chan struct{}) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.current.Store(s)
	close(l.changed)
	l.changed = next
}

// Session returns nil while NATS is away. It never waits.
func (l *Link) Session() *Session {
	if s := l.current.Load(); s != nil && s.Err() == nil {
		return s
	}
	return nil
}

// Await is Session, but gives a server that has only just gone the time for a restart.
func (l *Link) Await(ctx context.Context) *Session {
	// Sessions that end as they begin would otherwise keep it waiting for good.
	ctx, cancel := context.WithTimeout(ctx, restartTime)
	defer cancel()
	for s := l.current.Load(); s != nil; s = l.current.Load() {
		if s.Err() == nil {
			return s
		}
		if ended := s.ended.Load(); ended != nil && time.Since(*ended) > restartTime || !Sleep(ctx, retryWait/10) {
			break
		}
	}
	return nil
}

// Each calls use in the background with every session in turn, and with a context that ends with
// the session or ctx. An error ends the session. The result is closed after the last call.
func (l *Link) Each(ctx context.Context, use func(context.Context, *Session) error) <-chan struct{} {
	done := make(chan struct{})
	l.users.Go(func() {
		defer close(done)
		for ctx.Err() == nil {
			l.mutex.Lock()
			s, changed := l.Session(), l.changed
			if l.mutex.Unlock(); changed == nil {
				return
			}
			if s != nil {
				both, cancel := s.Within(ctx)
				if err := use(both, s); err != nil && both.Err() == nil {
					s.Fail(err)
				}
				cancel()
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
	return done
}

// Within returns a context that ends with ctx or the session.
func (s *Session) Within(ctx context.Context) (context.Context, context.CancelFunc) {
	both, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s, cancel)
	return both, func() {
		stop()
		cancel()
	}
}

// Close ends the session, and waits for the functions given to Each.
func (l *Link) Close() {
	s := l.Session()
	if l.stop(); s != nil {
		s.Close()
	}
	<-l.done
	l.users.Wait()
}

// Sleep reports whether ctx has outlasted the wait.
func Sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}
