package plugin

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

func encodeRandomBatch(t testing.TB, random *rand.Rand) []byte {
	batch := &Batch{Files: []*File{{Size: random.Uint64(), Content: []byte("content")[random.IntN(8):], Listed: true}}}
	for range random.IntN(5) {
		batch.Values = append(batch.Values, bytes.Repeat([]byte{byte(random.IntN(16))}, random.IntN(3)*random.IntN(100)))
		batch.Places = append(batch.Places, Place(random.IntN(9)))
	}
	encoded, err := proto.Marshal(batch)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestCodecAgreesWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		// Two messages in a row are one, with values both before and after its other fields.
		encoded := append(encodeRandomBatch(t, random), encodeRandomBatch(t, random)...)
		switch random.IntN(3) {
		case 0:
			encoded = encoded[:random.IntN(len(encoded))]
		case 1:
			encoded[random.IntN(len(encoded))] = byte(random.IntN(256))
		}
		checkCodec(t, encoded)
	}
}

func checkCodec(t *testing.T, encoded []byte) {
	t.Helper()
	got, want := new(Batch), new(Batch)
	err, wantErr := newBatchCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(encoded)}, got), proto.Unmarshal(encoded, want)
	if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, want) {
		t.Fatalf("%x gives %v, %v; want %v, %v", encoded, got, err, want, wantErr)
	}
}

func FuzzCodec(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 8 {
		f.Add(encodeRandomBatch(f, random))
	}
	f.Fuzz(checkCodec)
}

func TestAppendingToAValueSparesTheNext(t *testing.T) {
	batch := new(Batch)
	if err := newBatchCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer("\n\x01a\n\x01b")}, batch); err != nil {
		t.Fatal(err)
	}
	batch.Values[0] = append(batch.Values[0], "xyz"...)
	if got := string(batch.Values[1]); got != "b" {
		t.Errorf("the next value is %q", got)
	}
}
