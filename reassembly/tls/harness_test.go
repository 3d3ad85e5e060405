package tls_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	gotls "crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"fmt"
	"io"
	"math/big"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"weir/reassembly/app"
	"weir/reassembly/app/apptest"
	"weir/reassembly/event"
	"weir/reassembly/packet"
	"weir/reassembly/tls"
)

const client, server = apptest.Client, apptest.Server

var C, S, Lose = apptest.C, apptest.S, apptest.Lose

// secrets is a key log.
type secrets struct {
	supply tls.Supply
	known  map[tls.Name][]byte
}

func (s *secrets) Supply(uint64) tls.Supply            { return s.supply }
func (s *secrets) Find(name tls.Name, _ uint64) []byte { return s.known[name] }
func (*secrets) Remember(tls.Name, []byte, uint64)     {}

func (s *secrets) Write(line []byte) (int, error) {
	words := strings.Fields(string(line))
	id, _ := hex.DecodeString(words[1])
	secret, err := hex.DecodeString(words[2])
	label, wanted := map[string]tls.Label{
		"CLIENT_RANDOM": tls.Master, "CLIENT_HANDSHAKE_TRAFFIC_SECRET": tls.ClientHandshake, "SERVER_HANDSHAKE_TRAFFIC_SECRET": tls.ServerHandshake,
		"CLIENT_TRAFFIC_SECRET_0": tls.ClientTraffic, "SERVER_TRAFFIC_SECRET_0": tls.ServerTraffic,
	}[words[0]]
	if wanted {
		s.known[tls.Name{Label: label, ID: [32]byte(id)}] = secret
	}
	return len(line), err
}

// recording is a connection between the two ends of Go's own TLS. After the handshake, each
// turn is what one write sent.
type recording struct {
	handshake, data []apptest.Turn
	secrets         *secrets
}

func (r *recording) all() []apptest.Turn { return slices.Concat(r.handshake, r.data) }

type tap struct {
	net.Conn
	from  packet.Side
	mutex *sync.Mutex
	turns *[]apptest.Turn
}

func (t tap) Write(data []byte) (int, error) {
	t.mutex.Lock()
	*t.turns = append(*t.turns, apptest.Turn{From: t.from, Text: string(data)})
	t.mutex.Unlock()
	return t.Conn.Write(data)
}

var identities = sync.OnceValue(func() (all []gotls.Certificate) {
	curved, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	large, _ := rsa.GenerateKey(rand.Reader, 1024)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(0x8001), Subject: pkix.Name{CommonName: "shop.example", Country: []string{"NL"}}, DNSNames: []string{"shop.example"},
		NotBefore: time.Unix(1_700_000_000, 0), NotAfter: time.Unix(4_000_000_000, 0),
	}
	for key, public := range map[any]any{curved: curved.Public(), large: large.Public()} {
		raw, _ := x509.CreateCertificate(rand.Reader, template, template, public, key)
		all = append(all, gotls.Certificate{Certificate: [][]byte{raw}, PrivateKey: key})
	}
	return all
})

type cipher struct {
	version, suite uint16
}

var (
	tls13 = cipher{version: gotls.VersionTLS13, suite: gotls.TLS_AES_128_GCM_SHA256}
	gcm   = cipher{gotls.VersionTLS12, gotls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}
	poly  = cipher{gotls.VersionTLS12, gotls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256}
	cbc   = cipher{gotls.VersionTLS12, gotls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA}
)

func (c cipher) String() string {
	return gotls.VersionName(c.version) + " " + gotls.CipherSuiteName(c.suite)
}

func record(t testing.TB, c cipher, plain ...apptest.Turn) *recording {
	t.Helper()
	r := &recording{secrets: &secrets{tls.Fixed, map[tls.Name][]byte{}}}
	config := &gotls.Config{
		MinVersion: c.version, MaxVersion: c.version, CipherSuites: []uint16{c.suite}, Certificates: identities(), NextProtos: []string{"h2"},
		ServerName: "shop.example", InsecureSkipVerify: true, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}
	logging := config.Clone()
	logging.KeyLogWriter = r.secrets
	a, b := net.Pipe()
	defer a.Close()
	defer b.Close()
	var mutex sync.Mutex
	ends := [2]*gotls.Conn{gotls.Client(tap{a, client, &mutex, &r.data}, logging), gotls.Server(tap{b, server, &mutex, &r.data}, config)}
	together := func(first, second func() error) {
		result := make(chan error)
		go func() { result <- first() }()
		if err, other := second(), <-result; err != nil || other != nil {
			t.Fatal(err, other)
		}
	}
	together(ends[client].Handshake, ends[server].Handshake)
	r.handshake, r.data = r.data, nil
	for _, turn := range plain {
		together(func() error {
			_, err := io.WriteString(ends[turn.From], turn.Text)
			return err
		}, func() error {
			_, err := io.ReadFull(ends[turn.From.Peer()], make([]byte, len(turn.Text)))
			return err
		})
	}
	return r
}

// sink writes down what the inner conversation is told, with each change of side and each gap.
type sink struct {
	*apptest.Sink
	told bytes.Buffer
	last string
}

func (s *sink) Inner() app.Stream { return (*inner)(s) }

type inner sink

func (i *inner) Data(from packet.Side, data []byte) {
	if mark := [...]string{"<C>", "<S>"}[from]; mark != i.last {
		i.last = mark
		i.told.WriteString(mark)
	}
	i.told.Write(data)
}

func (i *inner) Gap(_ packet.Side, size int64) { fmt.Fprintf(&i.told, "<gap %d>", size) }
func (*inner) End(packet.Side)                 {}
func (*inner) Close()                          {}
func (*inner) Done() bool                      { return false }
func (*inner) Held() int                       { return 0 }

func open(t testing.TB, keys tls.Secrets) (app.Stream, *sink) {
	out := &sink{Sink: apptest.NewSink(t)}
	return tls.Protocol(keys).Open(client, out), out
}

// read plays a whole connection, and checks that the result does not depend on segments.
func read(t *testing.T, keys tls.Secrets, turns ...apptest.Turn) (whole *sink) {
	t.Helper()
	for _, cut := range []func() int{nil, apptest.RandomCuts(0), apptest.RandomCuts(11)} {
		stream, out := open(t, keys)
		apptest.Play(stream, cut, turns...)
		if stream.Close(); whole == nil {
			whole = out
		} else if len(out.Events) != len(whole.Events) || !slices.Equal(out.Oddities, whole.Oddities) || out.told.Len() != whole.told.Len() {
			t.Fatalf("whole: %v %.200q\ncut: %v %.200q", whole.Oddities, whole.told.String(), out.Oddities, out.told.String())
		}
	}
	return whole
}

func (s *sink) handshake(t *testing.T) *event.TLS {
	t.Helper()
	if len(s.Events) != 2 {
		t.Fatalf("events: %+v", s.Events)
	}
	return s.Events[1].(*event.TLS)
}
