package fields

import (
	"math/rand/v2"
	"testing"
)

func TestSearchesAgreeWithPlainLoops(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, 3*4096)
	for range 40 {
		rarity := 1 + random.IntN(80)
		for i := range text {
			if text[i] = "aZ-9"[random.IntN(4)]; random.IntN(rarity) == 0 {
				text[i] = byte(random.Uint32())
			}
		}
		for range 100 {
			b := text[random.IntN(len(text)-200):][:random.IntN(200)]
			for _, s := range []*charSet{&plainChar, &controlChar, &wordsChar, &textChar, &fillerChar} {
				if got, want := s.members(b), s.membersOneByOne(b); got != want {
					t.Fatalf("%q: members %x, want %x", b, got, want)
				}
				checkRun(t, s, b, 1+random.IntN(maxWord+1))
			}
			plain := 0
			for plain < len(b) && plainChar.has[b[plain]] && (plain == 0 || string(b[plain-1:plain+1]) != "--") {
				plain++
			}
			if got := plainLength(b); got != plain {
				t.Fatalf("%q: %d bytes are plain, want %d", b, got, plain)
			}
		}
	}
}

func checkRun(t *testing.T, s *charSet, b []byte, shortest int) {
	t.Helper()
	want := 0
	for want < len(b) && s.span(b[want:]) < shortest {
		want++
	}
	if start, end := s.run(b, shortest); start != want || end != want+s.span(b[want:]) {
		t.Fatalf("%q: a run of %d from %d to %d, want it at %d", b, shortest, start, end, want)
	}
}
