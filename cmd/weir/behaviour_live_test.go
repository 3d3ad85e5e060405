//go:build netns

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/sensor/live/lab"
)

func TestLiveKnowsItsHostsAfterItIsKilled(t *testing.T) {
	b := newTestbed(t, lab.Span)
	state := filepath.Join(t.TempDir(), "state")
	settings := "home-net: any\ndetectors: {payload: {enabled: false}, files: {enabled: false}, behaviour: {window: 1s, state: " + state + "}}\n"
	s := b.sensor(settings, "live", "-i", "span0", "tcp")
	b.fetch(nil, site+"/page")
	b.until("a state is saved", func() bool {
		_, err := os.Stat(state)
		return err == nil
	})
	s.Stop(os.Kill)

	s = b.sensor(settings, "live", "-i", "span0", "tcp")
	if s.finish(); !strings.Contains(s.Said(), "Behaviour: 2 home hosts") {
		t.Error(s.Said())
	}
}
