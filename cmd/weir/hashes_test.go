package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

func TestHashesCommands(t *testing.T) {
	sample, hash := saveFile(t, "sample", []byte("content")), fmt.Sprintf("%x", sha256.Sum256([]byte("content")))
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(saveFile(t, "list", []byte(hash))))))
	defer server.Close()
	settings := saveFile(t, "weir.yaml", fmt.Appendf(nil,
		"hashes:\n  feeds:\n    - {name: sound, url: %[1]s/list}\n    - {name: lost, url: %[1]s/gone}\n", server.URL))
	renamed := saveFile(t, "weir.yaml", fmt.Appendf(nil, "hashes: {feeds: [{name: other, url: '%s/list'}]}", server.URL))
	database := filepath.Join(t.TempDir(), "hashes.db")
	for _, step := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"list"}, 0, "holds no hashes"},
		{[]string{"lookup", sample}, 2, "there is no hash database"},
		{[]string{"import", sample}, 2, "no hashes"},
		{[]string{"import", "-"}, 0, "skipped 1 line (no hash), first at line 2: junk"},
		{[]string{"lookup", strings.ToUpper(hash)}, 1, "blocked by stdin (sha256) Family"},
		{[]string{"lookup", "abc", sample}, 2, "neither a file nor a hash"},
		{[]string{"import", "--allow", "--source", "ours", "-"}, 0, "allow list ours now holds 1"},
		{[]string{"lookup", sample}, 0, "allowed by ours"},
		{[]string{"remove", "--source", "ours"}, 0, "removed allow list ours with 1 hash"},
		{[]string{"remove", sample}, 0, "removed from block list stdin"},
		{[]string{"remove", hash}, 1, "not in the database"},
		{[]string{"lookup", sample}, 0, "not listed"},
		{[]string{"update"}, 2, "no feeds"},
		{[]string{"update", "-c", settings}, 2, "feed lost: the server answered 404"},
		{[]string{"lookup", sample}, 1, "blocked by sound"},
		{[]string{"list"}, 0, "block feed"},
		{[]string{"update", "-c", renamed}, 0, "block feed sound is no longer configured"},
		{[]string{"improt"}, 2, "unknown command"},
	} {
		got := runWeir(t, strings.NewReader(hash+"  Family\njunk\n"), append([]string{"hashes", "--database", database}, step.args...)...)
		if got.status != step.status || !strings.Contains(got.stdout+got.stderr, step.says) {
			t.Fatalf("%v: got %+v, want status %d and %q", step.args, got, step.status, step.says)
		}
	}
}
