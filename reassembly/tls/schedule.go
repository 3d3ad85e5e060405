package tls

import (
	"crypto"
	"crypto/aes"
	"crypto/des"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/subtle"
	"slices"

	"weir/reassembly/event"
)

// expandLabel is HKDF-Expand-Label of RFC 8446, with no context.
func expandLabel(hash crypto.Hash, secret []byte, label string, size int) []byte {
	label = "tls13 " + label
	info := string([]byte{0, byte(size), byte(len(label))}) + label + "\x00"
	derived, _ := hkdf.Expand(hash.New, secret, info, size) // only a size far larger fails
	return derived
}

func (s *session) key13(suite *suite, secret []byte) *key {
	k := newKey(suite, s.version, expandLabel(suite.hash, secret, "key", suite.keySize))
	k.iv = expandLabel(suite.hash, secret, "iv", nonceSize)
	return k
}

// keyBefore13 takes a side's part of the key block of RFC 5246.
func (s *session) keyBefore13(suite *suite, ofClient bool) *key {
	var macSize int
	if suite.mac != 0 {
		macSize = suite.mac.Size()
	}
	ivSize := [...]int{aesGCM: saltSize, aesCCM: saltSize, aesCCM8: saltSize, chaCha: nonceSize, aesCBC: aes.BlockSize, tripleDES: des.BlockSize}[suite.mode]
	block := s.prf(suite, s.master, "key expansion", slices.Concat(s.serverRandom[:], s.clientRandom[:]), 2*(macSize+suite.keySize+ivSize))
	next := func(size int) []byte {
		pair := block[:2*size]
		if block = block[2*size:]; ofClient {
			return pair[:size]
		}
		return pair[size:]
	}
	macKey := next(macSize)
	k := newKey(suite, s.version, next(suite.keySize))
	if k.iv = next(ivSize); suite.mac != 0 {
		k.mac, k.encryptThenMAC = hmac.New(suite.mac.New, macKey), s.encryptThenMAC
	}
	return k
}

// deriveMaster returns nil if premaster is, or if a part of the handshake that it needs is missing.
func (s *session) deriveMaster(suite *suite, premaster []byte) []byte {
	const size = 48
	switch {
	case premaster == nil:
		return nil
	case !s.extendedMaster:
		return s.prf(suite, premaster, "master secret", slices.Concat(s.clientRandom[:], s.serverRandom[:]), size)
	case s.transcript == nil || !s.exchanged:
		return nil
	}
	hashes := []crypto.Hash{suite.hash}
	if s.version < event.TLS12 {
		hashes = []crypto.Hash{crypto.MD5, crypto.SHA1}
	}
	var seed []byte
	for _, hash := range hashes {
		h := hash.New()
		h.Write(s.transcript)
		seed = h.Sum(seed)
	}
	return s.prf(suite, premaster, "extended master secret", seed, size)
}

func (s *session) prf(suite *suite, secret []byte, label string, seed []byte, size int) []byte {
	seed = append([]byte(label), seed...)
	if s.version == event.TLS12 {
		return expand(suite.hash, secret, seed, size)
	}
	half := (len(secret) + 1) / 2
	derived := expand(crypto.MD5, secret[:half], seed, size)
	subtle.XORBytes(derived, derived, expand(crypto.SHA1, secret[len(secret)-half:], seed, size))
	return derived
}

// expand is P_hash of RFC 5246.
func expand(hash crypto.Hash, secret, seed []byte, size int) []byte {
	mac := hmac.New(hash.New, secret)
	derived := make([]byte, 0, size+hash.Size())
	for chained := seed; len(derived) < size; {
		mac.Reset()
		mac.Write(chained)
		chained = mac.Sum(nil)
		mac.Reset()
		mac.Write(chained)
		mac.Write(seed)
		derived = mac.Sum(derived)
	}
	return derived[:size]
}
