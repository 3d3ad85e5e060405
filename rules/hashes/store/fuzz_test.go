package store

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"slices"
	"testing"

	"weir/rules/hashes/digest"
)

// sealed returns a file whose checksums are right, whatever its content and directory are.
func sealed(content, encoded []byte) []byte {
	var d directory
	if json.Unmarshal(encoded, &d) == nil {
		body := headerSize + int(d.LabelBytes)
		for algorithm, t := range d.Tables {
			body += int(t.Records) * recordSize(digest.Algorithm(algorithm))
		}
		d.IndexChecksum = crc32.Checksum(content[min(body, len(content)):], castagnoli)
		encoded, _ = json.Marshal(d)
	}
	return le.AppendUint32(le.AppendUint32(slices.Concat(content, encoded), uint32(len(encoded))), crc32.Checksum(encoded, castagnoli))
}

// A file that opens can be searched and rewritten, and what was found in it is still found afterwards.
func FuzzDatabase(f *testing.F) {
	digests, _ := digest.Of(bytes.NewReader([]byte("a file")))
	var batch Batch
	for _, origin := range []Origin{{Name: "a"}, {Name: "b", Allow: true}} {
		_ = batch.AddSource(origin, func(add AddFunc) error {
			for _, d := range digests {
				_ = add(d, "label of "+origin.Name)
			}
			return nil
		})
	}
	var seed bytes.Buffer
	if _, err := write(&seed, &DB{}, Change{Add: &batch}); err != nil {
		f.Fatal(err)
	}
	end := seed.Len() - trailerSize
	start := end - int(le.Uint32(seed.Bytes()[end:]))
	if !bytes.Equal(sealed(seed.Bytes()[:start], seed.Bytes()[start:end]), seed.Bytes()) {
		f.Fatal("the seed is not a database")
	}
	f.Add(seed.Bytes()[:start], seed.Bytes()[start:end])
	f.Fuzz(func(t *testing.T, content, encoded []byte) {
		var db, again DB
		if _ = new(DB).parse(content); db.parse(sealed(content, encoded)) != nil {
			return
		}
		var rewritten bytes.Buffer
		if _, err := write(&rewritten, &db, Change{}); err != nil || again.parse(rewritten.Bytes()) != nil {
			t.Fatalf("the rewritten file does not open: %v", err)
		}
		for _, d := range digests {
			if before, after := db.Find(nil, d.Algorithm, d.Bytes()), again.Find(nil, d.Algorithm, d.Bytes()); len(after) < len(before) {
				t.Errorf("%v became %v", before, after)
			}
		}
	})
}
