package eve

import (
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestNumbersAreWrittenAsTheLibraryWritesThem(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	for i := range uint64(30_000) {
		for _, n := range []uint64{i, i * 10_000, i*10_000 - 1, source.Uint64() >> (i % 64)} {
			if got, want := string(appendDecimal([]byte("x"), n)), "x"+strconv.FormatUint(n, 10); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		digest := make([]byte, 20)
		_, _ = source.Read(digest)
		if got, want := string(appendDigest(nil, digest)), hex.EncodeToString(digest); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestEveryByteThatIsNotPlainIsFoundAnywhere(t *testing.T) {
	for size := 1; size <= 50; size++ {
		for at := range size {
			for c := range 256 {
				text := []byte(strings.Repeat("a", size))
				if text[at] = byte(c); allPlain(string(text)) != allPlainSlowly(string(text)) {
					t.Fatalf("the twins differ on %q", text)
				}
			}
		}
	}
}
