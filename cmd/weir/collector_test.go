package main

import "testing"

func TestGarbageRoom(t *testing.T) {
	const roomy = 736
	for name, c := range map[string]struct{ live, scanned, want int64 }{
		"mostly buffers":       {200, 10, 32},
		"many flows":           {300, 250, 250},
		"nearly roomy":         {600, 550, 136},
		"a million flows":      {720, 680, 60},
		"a flood fills it all": {1000, 950, 264},
	} {
		if got := garbageRoom(c.live<<20, c.scanned<<20, roomy<<20) >> 20; got != c.want {
			t.Errorf("%s: %d MiB, want %d", name, got, c.want)
		}
	}
}
