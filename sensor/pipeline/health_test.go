package pipeline

import (
	"testing"
	"time"
)

func TestHealthLinesAreRationedByName(t *testing.T) {
	rations, start := healthRations{}, time.Unix(1_700_000_000, 0)
	for _, c := range []struct {
		name  string
		after time.Duration
		want  int
	}{
		{"a", 0, 10_000}, {"b", 0, 10_000}, {"a", time.Second, 10},
		{"a", -time.Minute, 0}, {"a", 2 * time.Second, 10}, // an older flow's line earns nothing
		{"a", -24 * time.Hour, 0}, {"a", -24*time.Hour + time.Second, 10}, // but a clock that was set back goes on
		{"b", time.Hour, 10_000},
	} {
		allowed := 0
		for range 11_000 {
			if rations.allow(&healthNote{c.name, start.Add(c.after).UnixNano()}) {
				allowed++
			}
		}
		if allowed != c.want {
			t.Errorf("%s after %v: %d lines, want %d", c.name, c.after, allowed, c.want)
		}
	}
}
