package literal

import (
	_ "embed"
	"strings"
	"sync"
)

// ordinary is what traffic is full of. It steers which strings are looked for, and so
// affects only speed.
//
//go:embed ordinary.txt
var ordinary string

// byteFrequency holds the share of traffic that each byte may have.
var byteFrequency = func() (share [256]float32) {
	text := ordinary + strings.Repeat("\x00\x00\x00\x00\xff\x01\r\t\t  00000123456789ABCDEFSTR_,", 30)
	for c := range share {
		share[c] = float32(2+strings.Count(text, string([]byte{byte(c)}))) / float32(len(text))
	}
	return share
}()

const (
	gramSize     = 4
	gramHashBits = 18
)

type gramSet [1 << gramHashBits / 64]uint64

func gramAt(text string, i int) uint32 {
	gram := uint32(text[i]) | uint32(text[i+1])<<8 | uint32(text[i+2])<<16 | uint32(text[i+3])<<24
	return (gram | 0x20202020) * 0x9E3779B1 >> (32 - gramHashBits)
}

func (s *gramSet) has(text string, i int) bool {
	hash := gramAt(text, i)
	return s[hash/64]>>(hash%64)&1 != 0
}

var ordinaryGrams = sync.OnceValue(func() *gramSet {
	const padding = "\x00\x00\x00\x00\x01\x00\x00\x00\xff\xff\xff\xff\x00\x00\x00\x02\x00\x00\x00\t\t\t\t\n\t\t\t\n\n"
	set, text := new(gramSet), strings.ReplaceAll(ordinary, "\n", "\r\n")+padding
	for i := range len(text) - gramSize + 1 {
		hash := gramAt(text, i)
		set[hash/64] |= 1 << (hash % 64)
	}
	return set
})

// Rarity guesses how seldom text stands in ordinary traffic. It ranges from 1 to 36.
func Rarity(text string) int {
	const enoughBytes, enoughGrams, gramWeight = 12, 8, 3
	grams, rare := ordinaryGrams(), 0
	for i := 0; i+gramSize <= len(text) && rare < enoughGrams; i++ {
		if !grams.has(text, i) {
			rare++
		}
	}
	if rare == 0 && len(text) >= gramSize {
		return 2 + min(len(text), enoughBytes)/gramSize
	}
	// A run of one byte is no rarer for being long.
	return min(len(text), enoughBytes, 4*distinctBytes(text)) + gramWeight*rare
}

func distinctBytes(text string) (count int) {
	var seen [256]bool
	for _, c := range []byte(text) {
		if !seen[c] {
			seen[c], count = true, count+1
		}
	}
	return count
}
