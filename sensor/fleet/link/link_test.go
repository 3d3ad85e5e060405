package link_test

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"weir/sensor/config"
	"weir/sensor/fleet/link"
	"weir/sensor/fleet/natstest"
)

var must = natstest.Must

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

// wantLogin checks that the default settings are turned away, and the edited ones let in.
func wantLogin(t *testing.T, nats *natstest.Server, edit func(*config.Fleet)) {
	t.Helper()
	c := nats.Settings()
	if _, err := link.Dial(t.Context(), c); err == nil {
		t.Fatal("the server asks for nothing")
	}
	edit(c)
	session, err := link.Dial(t.Context(), c)
	must(t, err)
	session.Close()
}

func TestAPasswordWorksAndIsNeverRepeated(t *testing.T) {
	nats := natstest.Start(t, func(o *server.Options) { o.Username, o.Password = "sensor", "s3cret/@" })
	with := func(password string) config.Servers {
		return config.Servers(strings.Replace(nats.URL, "://", "://sensor:"+password+"@", 1))
	}
	wantLogin(t, nats, func(c *config.Fleet) { c.URL = with("s3cret%2F@") })
	c, said := nats.Settings(), new(natstest.Lines)
	c.URL = with("s3cret-wrong")
	l, err := link.Open(t.Context(), c, "nothing happens", said.Warn)
	must(t, err)
	l.Close()
	if text := said.String(); strings.Contains(text, "s3cret") || !strings.Contains(text, "Authorization Violation") {
		t.Error(text)
	}
}

func TestAnNKeyLogsIn(t *testing.T) {
	user, _ := nkeys.CreateUser()
	public, _ := user.PublicKey()
	seed, _ := user.Seed()
	nats := natstest.Start(t, func(o *server.Options) { o.Nkeys = []*server.NkeyUser{{Nkey: public}} })
	wantLogin(t, nats, func(c *config.Fleet) { c.NKey = save(t, seed) })
}

func TestACredentialsFileLogsIn(t *testing.T) {
	create := func(pair nkeys.KeyPair, _ error) (nkeys.KeyPair, string) {
		public, _ := pair.PublicKey()
		return pair, public
	}
	operator, operatorID := create(nkeys.CreateOperator())
	account, accountID := create(nkeys.CreateAccount())
	_, systemID := create(nkeys.CreateAccount())
	user, userID := create(nkeys.CreateUser())
	resolver := &server.MemAccResolver{}
	for _, id := range []string{accountID, systemID} {
		claims := jwt.NewAccountClaims(id)
		if id == accountID {
			claims.Limits.DiskStorage, claims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
		}
		signed, _ := claims.Encode(operator)
		must(t, resolver.Store(id, signed))
	}
	signed, _ := jwt.NewUserClaims(userID).Encode(account)
	seed, _ := user.Seed()
	creds, err := jwt.FormatUserConfig(signed, seed)
	must(t, err)
	nats := natstest.Start(t, func(o *server.Options) {
		o.TrustedKeys, o.AccountResolver, o.SystemAccount = []string{operatorID}, resolver, systemID
	})
	wantLogin(t, nats, func(c *config.Fleet) { c.Creds = save(t, creds) })
}

func TestTLSWithAClientCertificate(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(nil, template, template, public, private)
	must(t, err)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	certificate, trusted := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), x509.NewCertPool()
	trusted.AppendCertsFromPEM(certificate)
	nats := natstest.Start(t, func(o *server.Options) {
		o.TLSVerify, o.TLSTimeout, o.TLSConfig = true, 10, &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		}
	})
	path := save(t, certificate)
	wantLogin(t, nats, func(c *config.Fleet) {
		c.CA, c.Cert, c.Key = path, path, save(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	})

	// A sensor that was given an authority never falls back on plain text.
	plain := natstest.Start(t).Settings()
	plain.CA = path
	if _, err := link.Dial(t.Context(), plain); err == nil {
		t.Error("connected without TLS")
	}
}

func TestWhatCannotWorkIsNamed(t *testing.T) {
	noJetStream := natstest.Start(t, func(o *server.Options) { o.JetStream = false }).Settings()
	small := natstest.Start(t, func(o *server.Options) { o.JetStreamMaxStore = 1 << 20 }).Settings()
	noFile := *small
	noFile.Creds = filepath.Join(t.TempDir(), "absent")
	for want, c := range map[string]*config.Fleet{"start nats-server with -js": noJetStream, "WEIR_EVENTS: ": small, "fleet.creds: ": &noFile} {
		if _, err := link.Dial(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
