package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestServersNeverShowCredentials(t *testing.T) {
	for text, want := range map[Servers]string{
		"host":                                   "host",
		"nats://a:4222, tls://b":                 "nats://a:4222,tls://b",
		"nats://user:s3cret@a":                   "nats://REDACTED@a",
		"TLS://s3cret@a,nats://b,ws://u:s3@cr@c": "TLS://REDACTED@a,nats://b,ws://REDACTED@c",
		// These are refused, since a part of the password could pass for a host.
		"user:s3cret@a":             "",
		"nats://user:12,s3cret@a":   "",
		"nats://user:12 s3cret@a":   "",
		"nats://user:12/s3cret@a":   "",
		"nats://user:12#s3cret@a":   "",
		"nats://user:s3cret%@a":     "",
		"http://user:s3cret@a:8222": "",
	} {
		c := Default()
		c.Fleet.URL = text
		var shown strings.Builder
		err := c.Validate()
		if err == nil {
			_ = c.Print(&shown)
		}
		if (err == nil) != (want != "") || !strings.Contains(shown.String(), want) || strings.Contains(fmt.Sprint(err)+shown.String(), "s3") {
			t.Errorf("%s gave %v and %s", string(text), err, text)
		}
	}
}
