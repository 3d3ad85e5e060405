package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"weir/rules/hashes/digest"
	"weir/rules/hashes/list"
)

const (
	maxSilence   = 2 * time.Minute
	maxDuration  = time.Hour
	maxRedirects = 10
	maxMessage   = 500
)

// Fetch downloads the feed and hands its hashes to add. After an error, such as a download that is
// cut short or holds no hashes, the caller should discard them. No error or report holds the key.
func (f Feed) Fetch(ctx context.Context, add func(d digest.Digest, label string) error) (list.Report, error) {
	if err := f.validateRequest(); err != nil {
		return list.Report{}, err
	}
	key := strings.TrimSpace(os.Getenv(f.KeyEnv))
	if f.KeyEnv != "" && key == "" {
		// The name is not quoted: people paste the key itself into key-env.
		return list.Report{}, errors.New("the environment variable that key-env names is not set")
	}
	report, err := f.download(ctx, key, add)
	if err != nil {
		return report, redact(err, key)
	}
	return report, nil
}

func (f Feed) download(ctx context.Context, key string, add func(digest.Digest, string) error) (list.Report, error) {
	ctx, stop := context.WithTimeoutCause(ctx, maxDuration, fmt.Errorf("the download took over %s", maxDuration))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("the server was silent for %s", maxSilence)) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.ReplaceAll(f.URL, keyPlaceholder, escape(key)), nil)
	if err != nil {
		return list.Report{}, err
	}
	request.Header.Set("User-Agent", "weir")
	for name, value := range f.Headers {
		request.Header.Set(name, strings.ReplaceAll(value, keyPlaceholder, key))
	}
	client := http.Client{CheckRedirect: f.checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		return list.Report{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return list.Report{}, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	// An error page may echo the key, so nothing that a keyed feed sends is quoted.
	report, err := list.Read(watched{response.Body, watchdog}, list.Options{Allow: f.Allow, Confidential: key != ""}, add)
	if err == nil && (report.EndsBroken || report.EndsShort && endedByClose(response)) {
		err = errors.New("the list is cut short: it ends in the middle of a line")
	}
	return report, err
}

// endedByClose reports whether a lost connection would have looked like the end of the body.
func endedByClose(response *http.Response) bool {
	return response.ProtoMajor == 1 && response.ContentLength < 0 && len(response.TransferEncoding) == 0 && !response.Uncompressed
}

func (f Feed) checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	if earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("the server redirects from https to http")
	}
	next.Header.Del("Referer") // it would repeat a key that is in the URL
	if home := earlier[0].URL; next.URL.Scheme != home.Scheme || next.URL.Host != home.Host {
		for name := range f.Headers {
			next.Header.Del(name)
		}
	}
	return nil
}

// escape encodes a key so that it can stand in a path or in a query.
func escape(key string) string { return strings.ReplaceAll(url.QueryEscape(key), "+", "%20") }

// redact takes the URL and the key out of an error, and makes what a server put there printable.
func redact(err error, key string) error {
	if located, ok := errors.AsType[*url.Error](err); ok {
		err = located.Err
	}
	message := err.Error()
	if key != "" {
		message = strings.NewReplacer(key, keyPlaceholder, escape(key), keyPlaceholder).Replace(message)
	}
	return errors.New(list.Brief(message, maxMessage))
}

// watched puts off the watchdog for as long as bytes arrive.
type watched struct {
	body     io.Reader
	watchdog *time.Timer
}

func (w watched) Read(buffer []byte) (int, error) {
	w.watchdog.Reset(maxSilence)
	return w.body.Read(buffer)
}
