package pipeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weir/reassembly/synth"
	"weir/sensor/pipeline"
)

func TestRulesBlockInlineBeforeTheirMatchArrives(t *testing.T) {
	const rules = `
drop http any any -> any any (http.uri; content:"/closed"; sid:1;)
reject tcp any any -> any any (content:"attack"; sid:2;)
drop http any any -> any any (http.request_body; content:"secret"; endswith; sid:3;)
drop http any any -> any any (http.uri; content:"/shop"; ml.score:marker,>0.5; sid:4;)
alert http any any -> any any (http.uri; content:"/open"; sid:5;)
drop http any any -> any any (http.stat_code; content:"418"; sid:6;)`
	s := newSensor(t)
	s.config.Rules.Files = []string{filepath.Join(t.TempDir(), "a.rules")}
	if err := os.WriteFile(s.config.Rules.Files[0], []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	judges, err := pipeline.OpenJudges(t.Context(), s.config, func(line string) { t.Error(line) })
	if err != nil {
		t.Fatal(err)
	}
	w := (&sensor{t: t, config: s.config, judges: judges}).listen(&pipeline.Inline{Deadline: time.Minute})
	for i, segments := range [][2]string{
		{"GET /clo", "sed HTTP/1.1\r\n\r\n"},
		{"\x00an att", "ack"},
		{"POST / HTTP/1.1\r\nContent-Length: 6\r\n\r\nsec", "ret"},
		{"GET /shop?q=", marker + " HTTP/1.1\r\n\r\n"},
	} {
		c := w.dial(uint16(1 + i))
		c.say(synth.Client, segments[:]...)
		w.await("block", func() bool { return strings.Count(w.events.String(), blocked) > i })
		if got := c.received(synth.Client); got != segments[0] {
			t.Errorf("rule %d let %q through", i+1, got)
		}
	}
	const allowed = "GET /open/shop?q=1 HTTP/1.1\r\n\r\n"
	c := w.dial(9)
	c.say(synth.Client, allowed)
	w.await("an alert's request", func() bool { return c.received(synth.Client) == allowed })
	c.say(synth.Server, sized("HTTP/1.1 418 Teapot", "short"))
	w.await("a response's block", func() bool { return strings.Count(w.events.String(), blocked) == 5 })
	if w.stop(); c.received(synth.Server) != "" {
		t.Error("the response went through")
	}
}
