package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const tlsCapture, tlsSecrets = "testdata/tls/connections.pcap", "testdata/tls/secrets.log"

var tlsCases = strings.Fields(`/13-aes128 /13-aes256 /13-chacha /13-ccm /13-ccm8 /13-resumed /13-early /13-retry /13-update
	/12-aes128 /12-ticket /12-aes256 /12-id /12-chacha /12-ccm8 /12-cbc-etm /12-cbc /12-rsa /11-cbc /10-rsa-etm /renegotiation`)

func textOf(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestRecordedTLSIsDecryptedAlikeByAnyNumberOfWorkers(t *testing.T) {
	// Leave out each line that can be worked out: of a resumed session, or after a premaster secret.
	var sparse bytes.Buffer
	secrets, previous := textOf(t, tlsSecrets), ""
	for line := range strings.Lines(secrets) {
		words := strings.Fields(line)
		if !strings.HasPrefix(previous, "RSA ") && !strings.Contains(sparse.String(), words[len(words)-1]) {
			sparse.WriteString(line)
		}
		previous = line
	}
	if left := strings.Count(secrets, "\n") - strings.Count(sparse.String(), "\n"); left < 4 {
		t.Fatalf("only %d lines were left out", left)
	}

	logs, result := replayWithoutModels(t, tlsCapture, "testdata/tls/embedded.pcapng", "--keylog", tlsSecrets, "--workers", "1")
	if got := pathsServing(t, logs, hashOfCount(50)); !slices.Equal(got, append(slices.Clone(tlsCases), "/http2")) {
		t.Errorf("got %v", got)
	}
	if !strings.Contains(result.stdout, "0 B stayed encrypted") {
		t.Errorf("summary: %s", result.stdout)
	}
	output := strings.ToLower(textOf(t, logs, "eve.json") + textOf(t, logs, "health.json") + result.stdout + result.stderr)
	for word := range strings.FieldsSeq(secrets) {
		if len(word) >= 64 && strings.Contains(output, word[:16]) {
			t.Error("a secret is in the output")
		}
	}

	again, _ := replayWithoutModels(t, tlsCapture, "testdata/tls/embedded.pcapng", "--keylog", saveFile(t, "sparse", sparse.Bytes()), "--workers", "4")
	if textOf(t, again, "eve.json") != textOf(t, logs, "eve.json") {
		t.Errorf("the events differ; files came from %v", pathsServing(t, again, hashOfCount(50)))
	}
}

func TestHandshakesAreLoggedWithoutSecrets(t *testing.T) {
	logs, result := replayWithoutModels(t, tlsCapture)
	handshakes := eventsIn(t, logs, "tls")
	if len(handshakes) != len(tlsCases) || eventsIn(t, logs, "http") != nil || !strings.Contains(result.stdout, "encrypted") {
		t.Fatalf("%d handshakes; %s", len(handshakes), result.stdout)
	}
	// These are the values that Suricata 7.0.10 logs.
	for name, want := range map[string]map[string]any{
		"/13-aes256":  {"version": "TLS 1.3", "sni": "shop.example", "subject": nil, "ja3.hash": "61e8480ba655b76cea56e83b7e06f913", "ja3s.hash": "15af977ce25de452b96affa2addb1036", "ja4": "t13d481000_1590fb60ed38_5ac7197df9d2"},
		"/12-aes128":  {"version": "TLS 1.2", "subject": "C=NL, O=Garden, Tools, CN=shop.example", "serial": "00:80:01", "ja4": "t12d020700_6d4732649639_3c5a66c06c35"},
		"/12-id":      {"session_resumed": true, "subject": nil},
		"/10-rsa-etm": {"version": "TLSv1", "issuerdn": "CN=shop.example", "session_resumed": nil, "ja4": "t10d020300_a5878986a7c9_46f8585607d7"},
	} {
		for key, value := range want {
			if got := handshakes[slices.Index(tlsCases, name)].at("tls." + key); got != value {
				t.Errorf("%s: %s is %v, want %v", name, key, got, value)
			}
		}
	}
}
