package tls

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"errors"
	"slices"
)

var errNotAuthentic = errors.New("record is not authentic")

// ccm is the mode of RFC 3610 as TLS uses it, which Go's libraries lack.
type ccm struct {
	block   cipher.Block
	tagSize int
}

func (c ccm) Overhead() int { return c.tagSize }

func (c ccm) Open(dst, nonce, sealed, additional []byte) ([]byte, error) {
	const lengthSize, hasAdditional = 3, 0x40
	size := len(sealed) - c.tagSize
	first := slices.Concat([]byte{lengthSize - 1}, nonce, make([]byte, lengthSize))
	stream := cipher.NewCTR(c.block, first)
	tag, plain := make([]byte, aes.BlockSize), dst[:size]
	copy(tag, sealed[size:])
	stream.XORKeyStream(tag, tag)
	stream.XORKeyStream(plain, sealed[:size])

	first[0] |= byte(c.tagSize-2) / 2 << 3
	be.PutUint16(first[aes.BlockSize-2:], uint16(size))
	if len(additional) > 0 {
		first[0] |= hasAdditional
		first = append(be.AppendUint16(first, uint16(len(additional))), additional...)
	}
	sum := make([]byte, aes.BlockSize)
	for _, part := range [...][]byte{first, plain} {
		for block := range slices.Chunk(part, aes.BlockSize) {
			subtle.XORBytes(sum, sum, block)
			c.block.Encrypt(sum, sum)
		}
	}
	if !bytes.Equal(sum[:c.tagSize], tag[:c.tagSize]) {
		return nil, errNotAuthentic
	}
	return plain, nil
}
