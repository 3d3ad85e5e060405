package pipeline_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"weir/reassembly/synth"
	"weir/rules/suppress"
	"weir/rules/verdict"
	"weir/sensor/pipeline"
	"weir/sensor/tally"
)

func TestSuppressedAlertIsNotBlockedAndNeedsNoRestart(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	s := newSensor(t, blockList(t))
	w := s.listen(&pipeline.Inline{BlockModels: true, Deadline: time.Minute})
	post := func(port uint16, field string) (c *call, sent string) {
		c, head := w.dial(port), "POST /edit?"+field+"="+marker+" HTTP/1.1\r\nHost: wiki.example\r\nContent-Length: 3\r\n\r\n"
		c.say(synth.Client, head, "a=b")
		return c, head + "a=b"
	}
	blocks := func(n int) {
		w.await("block", func() bool { return strings.Count(w.events.String(), blocked) == n })
	}
	post(1, "text")
	blocks(1)

	scopes := []suppress.Scope{
		{Site: "wiki.example", Path: "/edit", Field: "query:text", Class: "marker"},
		{SID: verdict.ListedFileSID, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(listedFile)))},
	}
	if _, _, err := suppress.Store(s.config.Suppressions).Add(scopes, "", nil); err != nil {
		t.Fatal(err)
	}
	w.await("pick-up", func() bool { return !s.judges.Inspector.Suppressions().Empty() })
	c, sent := post(2, "text")
	w.await("the request", func() bool { return c.received(synth.Client) == sent })
	c, d := w.dial(3), downloadsOf(listedFile)["with a length"]
	c.download(d)
	w.await("the file", func() bool { return c.received(synth.Server) == strings.Join(d.segments, "") })
	post(4, "title")
	blocks(2)
	if r := w.stop(); r.Counts[tally.Alerts] != 2 || r.Counts[tally.FalseAlarms] != 2 || r.Counts[tally.BlockedFlows] != 2 {
		t.Errorf("%+v", r.Counts)
	}
}
