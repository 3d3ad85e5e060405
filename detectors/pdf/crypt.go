package pdf

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/md5"
	"crypto/rc4"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"fmt"
	"hash"
	"slices"
	"strconv"

	"weir/detectors/archive"
)

// This file is the standard security handler (ISO 32000-2, section 7.6) for the one password that
// viewers try unasked: the empty one.

type cryptMethod int

const (
	identity cryptMethod = iota
	withRC4
	withAES
)

type decrypter struct {
	dict                    value
	key                     []byte
	strings, streams, files cryptMethod
	// description is how PyMuPDF names the cipher, which counts towards the size of the metadata.
	description string
}

// emptyPassword is the padding that the standard fills passwords with.
const emptyPassword = "\x28\xbf\x4e\x5e\x4e\x75\x8a\x41\x64\x00\x4e\x56\xff\xfa\x01\x08" +
	"\x2e\x2e\x00\xb6\xd0\x68\x3e\x80\x2f\x0c\xa9\xfe\x64\x53\x69\x7a"

// unlock sets up decryption, or marks the document as locked.
func (d *Document) unlock() {
	dict := d.trailer("Encrypt")
	if !dict.isDict() {
		return
	}
	version, revision := d.get(dict, "V").intOr(0), d.get(dict, "R").intOr(2)
	size := 5
	switch bits := d.get(dict, "Length").intOr(40); {
	case version >= 5:
		size = 32
	case version == 4:
		size = 16
	case version >= 2 && bits < 40:
		size = min(max(5, bits), 16)
	case version >= 2:
		size = min(bits/8, 16)
	}
	var key []byte
	if revision >= 5 {
		key = d.modernKey(dict, revision)
	} else {
		key = d.legacyKey(dict, revision, min(size, md5.Size))
	}
	if key == nil {
		d.locked, d.skipped = true, []archive.Reason{Encrypted}
		return
	}
	c := &decrypter{dict: dict, key: key, strings: withRC4, streams: withRC4, files: withRC4}
	if d.crypt = c; version >= 4 {
		c.strings, c.streams = d.cryptMethod(d.get(dict, "StrF")), d.cryptMethod(d.get(dict, "StmF"))
		if c.files = c.streams; !d.get(dict, "EFF").missing() {
			c.files = d.cryptMethod(d.get(dict, "EFF"))
		}
	}
	c.description = fmt.Sprintf("Standard V%d R%d %d-bit %s", version, revision, size*8, [...]string{"None", "RC4", "AES"}[c.strings])
}

func (d *Document) cryptMethod(filter value) cryptMethod {
	switch string(d.get(d.crypt.dict, "CF", string(filter.name()), "CFM").name()) {
	case "V2":
		return withRC4
	case "AESV2", "AESV3":
		return withAES
	}
	return identity
}

// legacyKey is algorithms 2 and 6. It returns nil if the password is another.
func (d *Document) legacyKey(dict value, revision, size int) []byte {
	owner, user := d.bytesOf(d.get(dict, "O")), d.bytesOf(d.get(dict, "U"))
	var id []byte
	for item := range d.items(d.trailer("ID")) {
		id = d.bytesOf(d.resolve(item))
		break
	}
	// Writers give the permissions signed or unsigned.
	permissions, _ := strconv.ParseInt(string(d.get(dict, "P").raw), 10, 64)
	seed := slices.Concat([]byte(emptyPassword), owner[:min(32, len(owner))], binary.LittleEndian.AppendUint32(nil, uint32(permissions)), id)
	if revision >= 4 && string(d.get(dict, "EncryptMetadata").raw) == "false" {
		seed = append(seed, 0xff, 0xff, 0xff, 0xff)
	}
	sum, check, rounds := md5.Sum(seed), []byte(emptyPassword), 1
	if revision >= 3 {
		for range 50 {
			sum = md5.Sum(sum[:size])
		}
		digest := md5.Sum(append(check, id...))
		check, rounds = digest[:], 20
	}
	for round := range rounds {
		key := slices.Clone(sum[:size])
		for i := range key {
			key[i] ^= byte(round)
		}
		check = applyRC4(key, check)
	}
	if !bytes.HasPrefix(user, check) {
		return nil
	}
	return sum[:size]
}

// modernKey is algorithm 2.A, for the user's password and then the owner's. It returns nil if neither is empty.
func (d *Document) modernKey(dict value, revision int) []byte {
	const hashSize, saltSize, entrySize = 32, 8, 48
	var extra []byte
	for _, who := range []string{"U", "O"} {
		entry, wrapped := d.bytesOf(d.get(dict, who)), d.bytesOf(d.get(dict, who+"E"))
		if len(entry) < entrySize || len(wrapped) < hashSize {
			return nil
		}
		if bytes.HasPrefix(entry, passwordHash(revision, entry[hashSize:][:saltSize], extra)) {
			return decryptCBC(passwordHash(revision, entry[hashSize+saltSize:entrySize], extra), make([]byte, aes.BlockSize), wrapped[:hashSize])
		}
		extra = entry[:entrySize]
	}
	return nil
}

// passwordHash is algorithm 2.B.
func passwordHash(revision int, salt, extra []byte) []byte {
	first := sha256.Sum256(slices.Concat(salt, extra))
	key := first[:]
	for round, last := 0, 0; revision >= 6 && (round < 64 || last > round-32); round++ {
		text := bytes.Repeat(slices.Concat(key, extra), 64)
		block, _ := aes.NewCipher(key[:16]) // the size is valid
		cipher.NewCBCEncrypter(block, key[16:32]).CryptBlocks(text, text)
		remainder := 0
		for _, c := range text[:16] {
			remainder += int(c)
		}
		digest := [...]func() hash.Hash{sha256.New, sha512.New384, sha512.New}[remainder%3]()
		digest.Write(text)
		key, last = digest.Sum(nil), int(text[len(text)-1])
	}
	return key[:32]
}

// decrypt is algorithms 1 and 1.A.
func (c *decrypter) decrypt(method cryptMethod, o *object, data []byte) []byte {
	if method == identity {
		return data
	}
	key := c.key
	if len(key) <= md5.Size {
		seed := append(slices.Clone(key), byte(o.number), byte(o.number>>8), byte(o.number>>16), byte(o.generation), byte(o.generation>>8))
		if method == withAES {
			seed = append(seed, "sAlT"...)
		}
		sum := md5.Sum(seed)
		key = sum[:min(len(key)+5, md5.Size)]
	}
	if method == withRC4 {
		return applyRC4(key, data)
	}
	if len(data) < 2*aes.BlockSize {
		return nil
	}
	plain := decryptCBC(key, data[:aes.BlockSize], data[aes.BlockSize:])
	if n := len(plain); n > 0 && plain[n-1] <= aes.BlockSize {
		return plain[:n-int(plain[n-1])]
	}
	return plain
}

func applyRC4(key, data []byte) []byte {
	stream, _ := rc4.NewCipher(key) // keys have 5 to 32 bytes
	plain := make([]byte, len(data))
	stream.XORKeyStream(plain, data)
	return plain
}

// decryptCBC returns the whole blocks of data, or nil for a key of no valid size.
func decryptCBC(key, iv, data []byte) []byte {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil
	}
	plain := make([]byte, len(data)/aes.BlockSize*aes.BlockSize)
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, data[:len(plain)])
	return plain
}
