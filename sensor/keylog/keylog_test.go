package keylog_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"

	"weir/reassembly/tls"
	"weir/sensor/keylog"
)

func secret(n byte) []byte { return bytes.Repeat([]byte{0xA0 + n}, 48) }
func name(n byte) tls.Name { return tls.Name{Label: tls.ClientTraffic, ID: [32]byte{0xEE, n}} }
func line(n byte) string {
	return fmt.Sprintf("CLIENT_TRAFFIC_SECRET_0 %x %x\n", name(n).ID, secret(n))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func open(t *testing.T, path string, follow bool) (log *keylog.Log, warnings *strings.Builder) {
	t.Helper()
	warnings = new(strings.Builder)
	log, err := keylog.Open([]string{path}, follow, func(text string) { warnings.WriteString(text) })
	must(t, err)
	t.Cleanup(log.Close)
	return log, warnings
}

func TestKeyLogsAreReadAsPeopleSaveThem(t *testing.T) {
	clean := line(1) + line(2)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for form, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"), "UTF-16": wide,
		"upper case": strings.ToUpper(clean), "lower case": strings.ToLower(clean), "tabs": strings.ReplaceAll(clean, " ", " \t"),
		"joined files": "\uFEFF" + line(1) + "\uFEFF" + line(2), "no last end": strings.TrimSpace(clean),
		"comments and other labels": "# by NSS\n\n" + clean + "EXPORTER_SECRET 00 11 # unused\n",
		"cut and written again":     line(1)[:24+65+64] + "\n" + clean,
	} {
		for _, follow := range []bool{false, true} {
			log, warnings := open(t, save(t, text), follow)
			if !bytes.Equal(log.Find(name(1), 1), secret(1)) || !bytes.Equal(log.Find(name(2), 1), secret(2)) || warnings.Len() > 0 {
				t.Errorf("%s, following %v: %s", form, follow, warnings)
			}
		}
	}
}

func TestOlderFormsAreRead(t *testing.T) {
	log, _ := open(t, save(t, fmt.Sprintf("RSA Session-ID:0102 Master-Key:%x\nRSA 0102030405060708 %x\n", secret(1), secret(2))), false)
	if !bytes.Equal(log.Find(tls.Name{Label: tls.SessionMaster, ID: [32]byte{1, 2}}, 1), secret(1)) ||
		!bytes.Equal(log.Find(tls.Name{Label: tls.RSAPremaster, ID: [32]byte{1, 2, 3, 4, 5, 6, 7, 8}}, 1), secret(2)) {
		t.Error("a secret is missing")
	}
}

func TestComplaintsQuoteNothing(t *testing.T) {
	log, warnings := open(t, save(t, line(1)+line(2)[:120]), false)
	if got := warnings.String(); log.Find(name(1), 1) == nil || !strings.Contains(got, "line 2 ") || strings.Contains(got, "a2a2") {
		t.Errorf("%s", got)
	}
	for _, path := range []string{save(t, "-----BEGIN PRIVATE KEY-----\na2a2\n-----END PRIVATE KEY-----\n"), "/dev/zero", t.TempDir()} {
		for _, follow := range []bool{false, true} {
			if _, err := keylog.Open([]string{path}, follow, nil); err == nil || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "a2a2") {
				t.Errorf("%s, following %v: %v", path, follow, err)
			}
		}
	}
}

// finds outlasts the interval within which a file is not read again.
func finds(log *keylog.Log, n byte) bool {
	time.Sleep(2 * time.Millisecond)
	return bytes.Equal(log.Find(name(n), 1), secret(n))
}

func TestAFollowedFileMayAppearGrowAndBeReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys")
	log, warnings := open(t, path, true)
	if log.Supply(1) != tls.Growing || !strings.Contains(warnings.String(), "does not exist yet") {
		t.Errorf("warnings: %s", warnings)
	}
	must(t, os.WriteFile(path, []byte(line(1)[:100]), 0o600))
	if finds(log, 1) {
		t.Error("half a line gave a secret")
	}
	for n, change := range []func() error{
		func() error { return os.WriteFile(path, []byte(line(1)), 0o600) },
		func() error { return os.WriteFile(path, []byte(line(2)), 0o600) },
		func() error { return os.Rename(save(t, line(3)), path) },
	} {
		if must(t, change()); !finds(log, byte(n+1)) || !finds(log, 1) {
			t.Errorf("change %d was missed", n+1)
		}
	}
}

func TestANamedPipeIsFollowedWithoutWaiting(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys")
	must(t, unix.Mkfifo(path, 0o600))
	log, _ := open(t, path, true)
	for n := range byte(2) {
		if must(t, os.WriteFile(path, []byte(line(n)), 0o600)); !finds(log, n) || finds(log, 9) {
			t.Errorf("writer %d was missed", n)
		}
	}
}

func TestSecretsInACaptureCountFromTheirPlace(t *testing.T) {
	log, err := keylog.Open(nil, false, nil)
	must(t, err)
	log.Add([]byte(line(1)), 10)
	log.Add([]byte(line(1)), 20)
	if log.Supply(10) != tls.None || log.Find(name(1), 10) != nil || log.Supply(11) != tls.Growing || log.Find(name(1), 11) == nil {
		t.Error("what a worker finds would depend on how far the reader is ahead")
	}
}

func FuzzParser(f *testing.F) {
	f.Add("\xFF\xFE#\x00\n\x00")
	f.Add(line(2) + "RSA Session-ID:01 Master-Key:02")
	f.Fuzz(func(t *testing.T, text string) {
		log, _ := keylog.Open(nil, false, nil)
		log.Add([]byte(text), 0)
		if log.Add([]byte("# start\n"+text+"\n"+line(1)), 0); log.Find(name(1), 1) == nil {
			t.Error("a bad line hid a good one")
		}
	})
}

func BenchmarkParser(b *testing.B) {
	log, _ := keylog.Open(nil, false, nil)
	text := []byte(strings.Repeat(line(1), 1000))
	for b.SetBytes(int64(len(text))); b.Loop(); {
		log.Add(text, 0)
	}
}
