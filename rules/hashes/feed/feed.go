// Package feed downloads hash lists from URLs.
package feed

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"weir/detectors/lazy"
)

const keyPlaceholder = "{key}"

// Feed is a hash list that is downloaded from a URL.
type Feed struct {
	// Name is the source under which the feed's hashes are stored.
	Name string `yaml:"name"`
	URL  string `yaml:"url"`
	// Allow makes it a list of harmless files.
	Allow bool `yaml:"allow,omitempty"`
	// Headers are sent to the URL's own server only, never to one that it redirects to.
	Headers map[string]string `yaml:"headers,omitempty"`
	// KeyEnv names the environment variable whose value replaces "{key}" in URL and Headers.
	KeyEnv string `yaml:"key-env,omitempty"`
}

var (
	validName     = lazy.Regexp(`^[\pL\pN][\pL\pN ._-]{0,63}$`)
	validVariable = lazy.Regexp(`^[A-Za-z_]\w*$`)
)

// Validate checks the settings, without the network or the environment. Its errors never quote the
// URL or a header's value, which may hold secrets.
func (f Feed) Validate() error {
	if !validName().MatchString(f.Name) {
		return fmt.Errorf("feed %q: name must be 1 to 64 letters, digits, spaces, dots, dashes or underscores", f.Name)
	}
	if err := f.validateRequest(); err != nil {
		return fmt.Errorf("feed %q: %w", f.Name, err)
	}
	return nil
}

func (f Feed) validateRequest() error {
	address, err := url.Parse(f.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return errors.New("url must be an https:// or http:// address")
	}
	if address.User != nil {
		return errors.New("url holds a user name or password: use key-env and an Authorization header")
	}
	usesKey := strings.Contains(f.URL, keyPlaceholder)
	for name, value := range f.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("header %q is not valid in HTTP", name)
		}
		usesKey = usesKey || strings.Contains(value, keyPlaceholder)
	}
	switch {
	case usesKey && !validVariable().MatchString(f.KeyEnv):
		return errors.New("key-env must name the environment variable that holds {key}")
	case !usesKey && f.KeyEnv != "":
		return errors.New("key-env is set, but {key} is in neither url nor headers")
	case usesKey && address.Scheme == "http" && !isLoopback(address.Hostname()):
		return errors.New("the key would cross the network unencrypted: use https")
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
