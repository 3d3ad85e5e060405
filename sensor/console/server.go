package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/segmentio/encoding/json"

	"weir/rules/suppress"
	"weir/sensor/console/index"
)

const (
	pollInterval = 500 * time.Millisecond
	maxBody      = 64 << 10
)

// Server serves the console on a loopback address.
type Server struct {
	logs     *Logs
	listener net.Listener
	token    string

	lock    sync.Mutex
	loading bool
	problem string
	// dismissed was worked out for dismissedOf.
	dismissed   []byte
	dismissedOf dismissal
}

type dismissal struct {
	set    *suppress.Set
	epoch  uint32
	alerts int
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// Listen refuses any address but a loopback one: the console has no TLS.
func Listen(address string, logs *Logs) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !isLoopback(host) {
		return nil, fmt.Errorf("%q is not a loopback address with a port, such as 127.0.0.1:8470; from elsewhere, reach the console through ssh -L", address)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	return &Server{logs: logs, listener: listener, token: rand.Text(), loading: true}, nil
}

// Link returns the address to open. It holds the token, in the part that a browser sends nowhere.
func (s *Server) Link() string { return "http://" + s.listener.Addr().String() + "/#token=" + s.token }

// Serve follows the logs and answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, MaxHeaderBytes: maxBody}
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { s.follow(ctx) })
	running.Go(func() {
		<-ctx.Done()
		server.Close()
	})
	err := server.Serve(s.listener)
	stop()
	if running.Wait(); errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) follow(ctx context.Context) {
	for ctx.Err() == nil {
		err := s.logs.Index.Update(ctx)
		s.lock.Lock()
		if s.loading, s.problem = false, ""; err != nil {
			s.problem = err.Error()
		}
		s.lock.Unlock()
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

func (s *Server) handler() http.Handler {
	p := newPage("'self'")
	document := slices.Concat(p.start, p.end)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(document)
	})
	for pattern, answer := range map[string]func(*http.Request) (any, error){
		"GET /api/state":                    s.state,
		"GET /api/table":                    s.table,
		"GET /api/alerts/{id}":              s.alert,
		"GET /api/statuses":                 func(*http.Request) (any, error) { return s.logs.Index.Statuses(), nil },
		"GET /api/hosts/{address}":          s.host,
		"POST /api/alerts/{id}/false-alarm": s.markFalse,
		"DELETE /api/suppressions/{id}":     s.undo,
	} {
		routes.Handle(pattern, api(answer))
	}
	return s.guard(p.policy+"; frame-ancestors 'none'", routes)
}

// guard keeps out other sites, also one whose name has been pointed at this machine, and other
// users of it. Only the empty page comes without the token. That is no cookie, which a browser
// would send to every other port of the host.
func (s *Server) guard(policy string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "Cache-Control": "no-store",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		// The port is left open, for a tunnel.
		switch origin := r.Header.Get("Origin"); {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "the console answers only under a loopback address", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "the console answers only its own page", http.StatusForbidden)
		case r.URL.Path != "/" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "the token is missing or wrong", http.StatusUnauthorized)
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			next.ServeHTTP(w, r)
		}
	})
}

// api writes an answer as JSON, unless it is bytes.
func api(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := answer(r)
		body, binary := value.([]byte)
		if err == nil && !binary {
			body, err = json.Marshal(value)
		}
		switch {
		case errors.Is(err, index.ErrNoAlert), errors.Is(err, suppress.ErrUnknown):
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil:
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		default:
			w.Header().Set("Content-Type", map[bool]string{false: "application/json", true: "application/octet-stream"}[binary])
			_, _ = w.Write(body)
		}
	}
}

func (s *Server) state(*http.Request) (any, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	set := s.logs.Suppressions.Current()
	state := s.logs.state(set)
	if now := (dismissal{set, state.Epoch, state.Alerts}); now != s.dismissedOf && !s.loading {
		s.dismissed, s.dismissedOf = s.logs.Index.Dismissed(set), now
	}
	state.Loading, state.Problem, state.Dismissed = s.loading, s.problem, s.dismissed
	return state, nil
}

func (s *Server) table(r *http.Request) (any, error) {
	var from index.Cursor
	if err := json.Unmarshal([]byte(r.URL.Query().Get("from")), &from); err != nil {
		return nil, fmt.Errorf("from: %w", err)
	}
	return s.logs.Index.Table(from), nil
}

func (s *Server) alert(r *http.Request) (any, error) {
	a, err := s.logs.Index.Alert(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return s.logs.alert(a), nil
}

func (s *Server) host(r *http.Request) (found any, _ error) {
	s.logs.Index.Hosts([]string{r.PathValue("address")}, func(_ string, host *index.Host) bool {
		found = host
		return true
	})
	return found, nil
}

func (s *Server) markFalse(r *http.Request) (any, error) {
	var choice struct {
		EveryPath bool   `json:"every_path"`
		Note      string `json:"note"`
	}
	if err := json.NewDecoder(r.Body).Decode(&choice); err != nil {
		return nil, err
	}
	added, _, err := s.logs.MarkFalse(r.PathValue("id"), choice.EveryPath, choice.Note)
	return added, err
}

func (s *Server) undo(r *http.Request) (any, error) {
	defer s.logs.Suppressions.Refresh()
	return s.logs.Store.Remove([]string{r.PathValue("id")}, false)
}
