// Package digest names the hash algorithms that lists use and holds their values.
package digest

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"io"
)

// Algorithm is a hash function. Its number is part of the database format.
type Algorithm uint8

// The algorithms, strongest first. Ranging over Algorithms visits each.
const (
	SHA256 Algorithm = iota
	SHA1
	MD5
	Algorithms
)

// Size is the length of the algorithm's digests in bytes.
func (a Algorithm) Size() int {
	return [Algorithms]int{sha256.Size, sha1.Size, md5.Size}[a]
}

// String is the algorithm's name as EVE spells it.
func (a Algorithm) String() string {
	return [Algorithms]string{"sha256", "sha1", "md5"}[a]
}

// Digest is one hash value. It can be compared and used as a map key.
type Digest struct {
	Algorithm Algorithm
	sum       [sha256.Size]byte
}

// Parse reads a digest written in hexadecimal, in either case. Its length gives its algorithm.
func Parse(text string) (Digest, bool) {
	for algorithm := range Algorithms {
		if len(text) == 2*algorithm.Size() {
			var digits [2 * sha256.Size]byte // spares an allocation for each line of a list
			d := Digest{Algorithm: algorithm}
			_, err := hex.Decode(d.sum[:], digits[:copy(digits[:], text)])
			return d, err == nil
		}
	}
	return Digest{}, false
}

// Of hashes all of content with every algorithm.
func Of(content io.Reader) ([]Digest, error) {
	strong, medium, weak := sha256.New(), sha1.New(), md5.New()
	if _, err := io.Copy(io.MultiWriter(strong, medium, weak), content); err != nil {
		return nil, err
	}
	return []Digest{New(SHA256, strong.Sum(nil)), New(SHA1, medium.Sum(nil)), New(MD5, weak.Sum(nil))}, nil
}

// New copies sum, which must be of the algorithm's size.
func New(algorithm Algorithm, sum []byte) Digest {
	d := Digest{Algorithm: algorithm}
	copy(d.sum[:], sum)
	return d
}

// Bytes is the raw value. It shares memory with d.
func (d *Digest) Bytes() []byte { return d.sum[:d.Algorithm.Size()] }

// String is the value in lower-case hexadecimal.
func (d Digest) String() string {
	var digits [2 * sha256.Size]byte
	return string(digits[:hex.Encode(digits[:], d.Bytes())])
}

var emptySHA256, emptySHA1, emptyMD5 = sha256.Sum256(nil), sha1.Sum(nil), md5.Sum(nil)

var empty = [Algorithms]Digest{New(SHA256, emptySHA256[:]), New(SHA1, emptySHA1[:]), New(MD5, emptyMD5[:])}

// OfEmptyFile reports whether d is the hash of no bytes at all.
func (d Digest) OfEmptyFile() bool { return d == empty[d.Algorithm] }
