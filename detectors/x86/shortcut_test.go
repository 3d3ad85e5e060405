package x86

import (
	"math/rand/v2"
	"testing"
)

func TestShortcutsGiveWhatFullDecodingDoes(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for i := range 100_000 {
		var w window
		_, _ = random.Read(w[:])
		if i%4 == 0 {
			w[0] = 0x40 | w[0]&15
		}
		d := DecoderFor(i%2 == 0)
		if got, want := d.decode(&w), d.decodeFully(&w); got != want {
			t.Fatalf("% x, 64-bit %t: got %+v, want %+v", w, d.long, got, want)
		}
	}
}
