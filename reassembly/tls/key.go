package tls

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/subtle"
	"hash"

	"golang.org/x/crypto/chacha20poly1305"

	"weir/reassembly/event"
)

const (
	nonceSize = 12
	// saltSize is the part of a nonce that is fixed, where each record brings the rest.
	saltSize = 4
)

// unsealer is the half of cipher.AEAD that a sensor needs.
type unsealer interface {
	Open(dst, nonce, ciphertext, additional []byte) ([]byte, error)
	Overhead() int
}

// key opens the records of one side in one epoch. It has either aead, or block and mac.
type key struct {
	version event.TLSVersion
	iv      []byte
	aead    unsealer

	block          cipher.Block
	mac            hash.Hash
	encryptThenMAC bool

	// These are here so that a record needs no allocation.
	nonce      [nonceSize]byte
	additional [13]byte
	sum        [48]byte
}

// newKey ignores errors, which only a key of the wrong size would give.
func newKey(suite *suite, version event.TLSVersion, secret []byte) *key {
	k := &key{version: version}
	switch suite.mode {
	case chaCha:
		k.aead, _ = chacha20poly1305.New(secret)
		return k
	case tripleDES:
		k.block, _ = des.NewTripleDESCipher(secret)
		return k
	}
	switch k.block, _ = aes.NewCipher(secret); suite.mode {
	case aesGCM:
		k.aead, _ = cipher.NewGCM(k.block)
	case aesCCM:
		k.aead = ccm{k.block, 16}
	case aesCCM8:
		k.aead = ccm{k.block, 8}
	}
	return k
}

// overhead is by how much an AEAD record's body is longer than its content, unless it is padded.
func (k *key) overhead() int {
	if k.version.Final() == event.TLS13 {
		return k.aead.Overhead() + 1
	}
	return k.aead.Overhead() + nonceSize - len(k.iv)
}

// open authenticates a record and decrypts it into buffer, which is as long as body.
func (k *key) open(buffer []byte, sequence uint64, header, body []byte) (kind uint8, plain []byte, ok bool) {
	if k.aead == nil {
		plain, ok = k.openCBC(buffer, sequence, header, body)
		return header[0], plain, ok
	}
	if len(body) < k.overhead() {
		return 0, nil, false
	}
	if copy(k.nonce[:], k.iv) == saltSize {
		body = body[copy(k.nonce[saltSize:], body):]
	} else {
		be.PutUint64(k.nonce[saltSize:], be.Uint64(k.iv[saltSize:])^sequence)
	}
	if k.version.Final() != event.TLS13 {
		plain, err := k.aead.Open(buffer[:0], k.nonce[:], body, k.describe(sequence, header, len(body)-k.aead.Overhead()))
		return header[0], plain, err == nil
	}
	const firstDraftWithHeader = 25
	additional := append(k.additional[:0], header...)
	if draft := k.version.Draft(); draft != 0 && draft < firstDraftWithHeader {
		additional = nil
	}
	plain, err := k.aead.Open(buffer[:0], k.nonce[:], body, additional)
	if plain = bytes.TrimRight(plain, "\x00"); err != nil || len(plain) == 0 {
		return 0, nil, false
	}
	return plain[len(plain)-1], plain[:len(plain)-1], true
}

// describe returns what is authenticated along with the content, before TLS 1.3.
func (k *key) describe(sequence uint64, header []byte, size int) []byte {
	return be.AppendUint16(append(be.AppendUint64(k.additional[:0], sequence), header[:3]...), uint16(size))
}

func (k *key) openCBC(buffer []byte, sequence uint64, header, body []byte) (plain []byte, ok bool) {
	checked := func(data []byte) (content []byte, ok bool) {
		size := len(data) - k.mac.Size()
		if size < 0 {
			return nil, false
		}
		k.mac.Reset()
		k.mac.Write(k.describe(sequence, header, size))
		k.mac.Write(data[:size])
		return data[:size], bytes.Equal(k.mac.Sum(k.sum[:0]), data[size:])
	}
	if k.encryptThenMAC {
		if body, ok = checked(body); !ok {
			return nil, false
		}
	}
	iv, size := k.iv, k.block.BlockSize()
	if k.version > event.TLS10 && len(body) >= size {
		iv, body = body[:size], body[size:]
	}
	if len(body) == 0 || len(body)%size != 0 {
		return nil, false
	}
	// Unlike cipher.NewCBCDecrypter, this keeps the blocks independent, so the processor overlaps them.
	plain = buffer[:len(body)]
	for at := 0; at < len(body); at += size {
		k.block.Decrypt(plain[at:], body[at:])
	}
	subtle.XORBytes(plain, plain, iv)
	subtle.XORBytes(plain[size:], plain[size:], body)

	padding := int(plain[len(plain)-1]) + 1
	if padding > len(plain) {
		return nil, false
	}
	if plain = plain[:len(plain)-padding]; k.encryptThenMAC {
		return plain, true
	}
	return checked(plain)
}

// chain notes a record, opened or not, since in TLS 1.0 its last block is the next one's IV.
func (k *key) chain(body []byte) {
	if k.aead != nil || k.version != event.TLS10 {
		return
	}
	end := len(body)
	if k.encryptThenMAC {
		end -= k.mac.Size()
	}
	if end >= len(k.iv) {
		copy(k.iv, body[end-len(k.iv):])
	}
}
