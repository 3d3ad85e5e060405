package eve

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
)

// These write numbers eight bytes at a time. An event has a dozen, and the library's way took a tenth of rendering it.

const zeros = 0x3030303030303030

// appendWord appends the first size bytes of a little-endian word.
func appendWord(text []byte, word uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(text, word)[:len(text)+size]
}

// eightDigits spreads a number below 10^8 over the bytes of a word, the first digit in the lowest.
func eightDigits(n uint64) uint64 {
	fours := n/10_000 | n%10_000<<32
	high := fours * 10_486 >> 20 & 0x7F_0000007F
	twos := high | (fours-high*100)<<16
	high = twos * 103 >> 10 & 0xF_000F_000F_000F
	return high | (twos-high*10)<<8
}

func appendDecimal(text []byte, n uint64) []byte {
	const piece = 100_000_000
	if n >= piece {
		return appendWord(appendDecimal(text, n/piece), eightDigits(n%piece)|zeros, 8)
	}
	digits := eightDigits(n)
	leading := bits.TrailingZeros64(digits|1<<56) / 8
	return appendWord(text, (digits|zeros)>>(8*leading), 8-leading)
}

// octets holds the parts of IPv4 addresses, each with a dot after it.
var octets = func() (words [256]uint32) {
	for i := range words {
		var text [4]byte
		copy(text[:], strconv.Itoa(i)+".")
		words[i] = binary.LittleEndian.Uint32(text[:])
	}
	return words
}()

// appendDigest appends the hexadecimal digits of a multiple of four bytes.
func appendDigest(text, digest []byte) []byte {
	for text = slices.Grow(text, 2*len(digest)); len(digest) >= 4; digest = digest[4:] {
		word := uint64(binary.LittleEndian.Uint32(digest))
		word = (word | word<<16) & 0xFFFF_0000FFFF
		word = (word | word<<8) & 0xFF_00FF_00FF_00FF
		word = (word>>4 | word<<8) & 0x0F0F0F0F0F0F0F0F
		letters := (word + 0x0606060606060606) >> 4 & 0x0101010101010101
		text = binary.LittleEndian.AppendUint64(text, word+zeros+letters*('a'-'9'-1))
	}
	return text
}
