package config

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// What a file sets is printed as a file that sets the same.
func FuzzFile(f *testing.F) {
	var defaults bytes.Buffer
	if err := Default().Print(&defaults); err != nil {
		f.Fatal(err)
	}
	f.Add(defaults.Bytes())
	f.Add([]byte("memory: 1.5 gib\nhome-net: '[10.0.0.0/8, !10.1.1.1]'\nfleet: {url: 'nats://u:p@host:4222'}\nlive: {metrics: OFF}\n"))
	f.Add([]byte("hashes:\n  feeds: [{name: a, url: 'https://feed.example/{key}', key-env: K}]\ndetectors:\n  plugins: [{command: [./x]}]\n---\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var printed [2]bytes.Buffer
		for i := range printed {
			c, err := parse(text, "/etc")
			if err != nil && i == 0 {
				return
			} else if err != nil {
				t.Fatalf("%v, in:\n%s", err, text)
			}
			c.LogDir = "/logs" // the default is the current folder, which a file cannot name
			if err := c.Print(&printed[i]); err != nil {
				t.Fatal(err)
			}
			text = printed[i].Bytes()
		}
		if printed[0].String() != printed[1].String() {
			t.Errorf("%s\nbecame\n%s", &printed[0], &printed[1])
		}
	})
}

// The values that flags take read back as they print, and a server's password is never printed.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"1.5 GiB", "[10.0.0.0/8,!10.1.1.1, any]", "10.0.0.0/24 10.0.0.0/8 10.2.0.0/16 11.0.0.1 !10.2.3.0/24 !10.2.0.0/22 2001:db8::/32", "fe80::1%eth0", "nats://user:@a:4222, tls://b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var size, sizeAgain Size
		if size.Set(text) == nil && (size < 0 || sizeAgain.Set(size.String()) != nil || sizeAgain != size) {
			t.Errorf("%d bytes became %d", size, sizeAgain)
		}
		var home, homeAgain HomeNet
		if home.Set(text) == nil {
			if homeAgain.Set(home.String()) != nil || !slices.Equal(home, homeAgain) {
				t.Errorf("%q became %q", home, homeAgain)
			}
			checkMatcher(t, home)
		}
		const secret = "Secret7Word"
		if servers := Servers(strings.Replace(text, "@", secret+"@", 1)); !strings.Contains(text, secret) && servers.valid() && strings.Contains(servers.String(), secret) {
			t.Errorf("%s shows its password", servers)
		}
	})
}

// checkMatcher compares it with a look at every network, around the start of each.
func checkMatcher(t *testing.T, h HomeNet) {
	home, except, _ := h.Prefixes()
	isHome := h.Matcher()
	for _, network := range slices.Concat(home, except) {
		for _, address := range []netip.Addr{network.Addr().Prev(), network.Addr(), network.Addr().Next()} {
			contains := func(other netip.Prefix) bool { return other.Contains(address) }
			if want := slices.ContainsFunc(home, contains) && !slices.ContainsFunc(except, contains); isHome(address) != want {
				t.Errorf("%s in %q: want %v", address, h, want)
			}
		}
	}
}
