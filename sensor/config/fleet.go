package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Fleet says how to reach NATS. Without a URL, none of it applies.
type Fleet struct {
	URL Servers `yaml:"url"`
	// Name tells the sensor's events from those of others. If empty, it is the host's name.
	Name string `yaml:"name"`

	Creds string `yaml:"creds"`
	NKey  string `yaml:"nkey"`
	CA    string `yaml:"ca"`
	Cert  string `yaml:"cert"`
	Key   string `yaml:"key"`

	// Delegate lets files and values leave the sensor, for workers to judge.
	Delegate bool `yaml:"delegate"`
	// Spool bounds the events that wait for NATS on disk.
	Spool Size `yaml:"spool"`

	// These apply only to the streams that are still to be created.
	Replicas   int           `yaml:"replicas"`
	KeepEvents time.Duration `yaml:"keep-events"`
	StreamSize Size          `yaml:"stream-size"`
}

func defaultFleet() Fleet {
	return Fleet{Delegate: true, Spool: 1 << 30, Replicas: 1, KeepEvents: 7 * 24 * time.Hour, StreamSize: 4 << 30}
}

// Paths returns the settings that name files.
func (f *Fleet) Paths() []*string { return []*string{&f.Creds, &f.NKey, &f.CA, &f.Cert, &f.Key} }

func (f *Fleet) validate(v *validator) {
	v.require(f.URL.valid(), "fleet.url", "must be such as nats://host:4222 or tls://host:4222, with commas between several; percent-encode any of , / ? # % in a password")
	v.require(len(f.Name) <= 255, "fleet.name", "may have 255 bytes at most")
	v.require(f.Creds == "" || f.NKey == "", "fleet.nkey", "cannot be used together with fleet.creds")
	v.require(f.Cert == "" || f.Key != "", "fleet.cert", "needs fleet.key")
	v.require(f.Key == "" || f.Cert != "", "fleet.key", "needs fleet.cert")
	v.require(f.Spool >= 16<<20, "fleet.spool", "must be at least 16MiB")
	v.require(1 <= f.Replicas && f.Replicas <= 5, "fleet.replicas", "must be from 1 to 5")
	v.require(f.KeepEvents >= time.Hour, "fleet.keep-events", "must be at least 1h")
	v.require(f.StreamSize >= 16<<20, "fleet.stream-size", "must be at least 16MiB")
}

// Servers is the URLs of NATS servers, with commas between them. It prints without credentials.
type Servers string

// List returns each URL, with its credentials.
func (s Servers) List() []string { return strings.Fields(strings.ReplaceAll(string(s), ",", " ")) }

func (s Servers) String() string { return Redact(strings.Join(s.List(), ",")) }

// MarshalYAML writes the URLs without credentials.
func (s Servers) MarshalYAML() (any, error) { return s.String(), nil }

// valid refuses all that could make a part of a password pass for a host, which errors name.
func (s Servers) valid() bool {
	for _, server := range s.List() {
		if !strings.Contains(string(s), "@") && !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return false
		}
	}
	return s == "" || len(s.List()) > 0
}

// Redact takes the user, password or token out of each NATS URL in text.
func Redact(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	scheme := regexp.MustCompile(`(?i)\b(nats|tls|wss?)://`)
	starts := scheme.FindAllStringIndex(text, -1)
	end := len(text)
	for _, start := range slices.Backward(starts) {
		if at := strings.LastIndexByte(text[start[1]:end], '@'); at >= 0 {
			text = text[:start[1]] + "REDACTED" + text[start[1]+at:]
		}
		end = start[0]
	}
	return text
}
