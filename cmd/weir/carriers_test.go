package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const carrierCaptures = "testdata/carriers/"

func recordedFile(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(carrierCaptures + name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestFilesAreCarvedFromRealClientsAndServers(t *testing.T) {
	program, notes := recordedFile(t, "tool.exe"), recordedFile(t, "notes.txt")
	file := func(protocol, name, state string, content []byte) string {
		return fmt.Sprintf("%s %s %s %x", protocol, name, state, sha256.Sum256(content))
	}
	whole := func(protocol string, names ...string) (files []string) {
		for _, name := range names {
			files = append(files, file(protocol, name, "CLOSED", program))
		}
		return files
	}
	text := func(protocol string) []string {
		return []string{file(protocol, "notes.txt", "CLOSED", []byte(strings.ReplaceAll(string(notes), "\n", "\r\n"))), file(protocol, "notes.txt", "CLOSED", notes)}
	}
	want := map[string][]string{
		"ftp-pasv": whole("ftp-data", "tool.exe"), "ftp-port-stor": whole("ftp-data", "up.exe"), "ftp-eprt-ipv6": whole("ftp-data", "tool.exe"),
		"ftp-epsv-resume": {file("ftp-data", "tool.exe", "TRUNCATED", program[1000:])}, "ftp-ascii": text("ftp-data"), "ftp-tls": whole("ftp-data", "tool.exe"),
		"tftp-read": whole("tftp", "tool.exe"), "tftp-write": whole("tftp", "put.exe"), "tftp-netascii": text("tftp"),
		"smtp-nested": whole("smtp", "prüfung.exe"), "smtp-uuencode": whole("smtp", "tool.exe"),
		"smtp-starttls": whole("smtp", "prüfung.exe"), "smtp-bdat": whole("smtp", "prüfung.exe"),
		"imap-append": whole("imap", "prüfung.exe"), "imap-fetch": whole("imap", "prüfung.exe"),
		"imap-section": whole("imap", ""), "imap-slices": whole("imap", "prüfung.exe"), "pop3": whole("pop3", "prüfung.exe"),
		"smb1": whole("smb", `\tool.exe`, `\copy.exe`), "smb2-netbios": whole("smb", "tool.exe", "copy.exe"),
		"smb3": whole("smb", "tool.exe", "copy.exe"), "smb3-encrypted": nil,
	}
	hashes := saveFile(t, "listed.txt", fmt.Appendf(nil, "%x\n", sha256.Sum256(program)))
	settings := saveFile(t, "weir.yaml", []byte("detectors: {payload: {enabled: false}, files: {enabled: false}}"))
	logs, args, all, listed := t.TempDir(), []string{"replay"}, []string{}, 0
	for _, name := range slices.Sorted(maps.Keys(want)) {
		args, all = append(args, carrierCaptures+name+".pcap"), append(all, want[name]...)
	}
	// With many workers, related connections are on different ones.
	result := runWeir(t, nil, append(args, "--workers", "5", "--keylog", carrierCaptures+"keys.log", "--hashes", hashes, "-c", settings, "-l", logs)...)
	if result.status != 0 || !strings.Contains(result.stdout+result.stderr, "smb.encrypted") {
		t.Fatalf("%+v", result)
	}

	var got []string
	for _, e := range eventsIn(t, logs, "fileinfo") {
		got = append(got, fmt.Sprint(e["app_proto"], " ", e.at("fileinfo.filename"), " ", e.at("fileinfo.state"), " ", e.at("fileinfo.sha256")))
		if e.at("fileinfo.size") == float64(len(program)) {
			listed++
		}
	}
	if !slices.Equal(got, all) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(all, "\n"))
	}
	if alerts := len(eventsIn(t, logs, "alert")); alerts != listed {
		t.Errorf("%d alerts for %d listed files", alerts, listed)
	}
	for path, value := range map[string]any{
		"ftp.command_data": "served", "ftp.mode": "active", "ftp_data.command": "STOR", "tftp.packet": "write", "smtp.helo": "client.example.org",
		"email.from": "ann@example.org", "smb.dialect": "3.11", "smb.ntlmssp.user": "nobody", "smb.share": `\\127.0.0.1\share`,
	} {
		kind, _, _ := strings.Cut(strings.Replace(path, "email", "smtp", 1), ".")
		if !slices.ContainsFunc(eventsIn(t, logs, kind), func(e event) bool { return e.at(path) == value }) {
			t.Errorf("no %s event has %s = %v", kind, path, value)
		}
	}
	for _, name := range []string{"eve.json", "health.json"} {
		if log, err := os.ReadFile(filepath.Join(logs, name)); err != nil || strings.Contains(string(log), "s3cret") {
			t.Errorf("%s holds the password, or: %v", name, err)
		}
	}
}
