package feed_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"weir/rules/hashes/digest"
	"weir/rules/hashes/feed"
)

// slowServer answers over a pipe in memory: head at once, then a hash after each pause.
func slowServer(ctx context.Context, head string, pause time.Duration) http.RoundTripper {
	return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			_, err := http.ReadRequest(bufio.NewReader(server))
			for text := head; err == nil; text = strings.Repeat("ab", 32) + "\n" {
				_, err = io.WriteString(server, text)
				select {
				case <-time.After(pause):
				case <-ctx.Done():
					return
				}
			}
		}()
		return client, nil
	}}
}

func TestSlowFeedIsGivenUp(t *testing.T) {
	defer func(original http.RoundTripper) { http.DefaultTransport = original }(http.DefaultTransport)
	const head = "HTTP/1.1 200 OK\r\n\r\n"
	for _, c := range []struct {
		head        string
		pause, ends time.Duration
		cause       string
	}{
		{"HTTP/1.1", 24 * time.Hour, 2 * time.Minute, "the server was silent for 2m0s"},
		{head, 24 * time.Hour, 2 * time.Minute, "the server was silent for 2m0s"},
		{head, 110 * time.Second, time.Hour, "the download took over 1h0m0s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			http.DefaultTransport = slowServer(t.Context(), c.head, c.pause)
			began := time.Now()
			_, err := feed.Feed{URL: "http://127.0.0.1/"}.Fetch(t.Context(), func(digest.Digest, string) error { return nil })
			if took := time.Since(began); err == nil || err.Error() != c.cause || took != c.ends {
				t.Errorf("got %v after %v, want %s", err, took, c.cause)
			}
		})
	}
}
