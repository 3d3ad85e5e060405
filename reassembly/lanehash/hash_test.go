package lanehash

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"testing"
)

// compressPlainly is the twin of the vector code.
func compressPlainly(v *vector, s *store, blocks int) {
	library := newBatch()
	for lane := range lanes {
		var j job
		v.unload(lane, &j)
		at := int(j.first)
		for i := range blocks {
			copy(library.data[(i+1)*blockSize:], s.data[at*blockSize:][:blockSize])
			library.next[i], at = uint16(i+1), int(s.next[at])
		}
		j.first = 1
		library.finishAlone(&j)
		j.first = uint16(at)
		v.load(lane, &j)
	}
}

func batches() map[string]*Batch {
	all := map[string]*Batch{"none": nil, "twin": newBatch(kernel{lanes, 4, compressPlainly}), "default": NewBatch()}
	for _, k := range kernels() {
		all[fmt.Sprint(k.lanes, " lanes")] = newBatch(k)
	}
	return all
}

func TestInterleavedStreamsHashAsTheLibraryDoes(t *testing.T) {
	for name, batch := range batches() {
		for _, shape := range []struct{ streams, piece, writes int }{{1, 600_000, 6}, {3, 3000, 200}, {40, 3000, 600}, {900, 70, 2500}} {
			t.Run(fmt.Sprint(name, shape), func(t *testing.T) {
				source := rand.NewChaCha8([32]byte{byte(shape.streams)})
				random := rand.New(source)
				hashes, written := make([]Hash, shape.streams), make([][]byte, shape.streams)
				want := map[*[32]byte][32]byte{}
				finish := func(i int) {
					sum := new([32]byte)
					hashes[i].Finish(sum)
					want[sum], written[i] = sha256.Sum256(written[i]), nil
				}
				for i := range hashes {
					hashes[i].Join(batch)
				}
				for range shape.writes {
					i, data := random.IntN(shape.streams), make([]byte, random.IntN(shape.piece))
					_, _ = source.Read(data)
					hashes[i].Write(data)
					if written[i] = append(written[i], data...); random.IntN(8) == 0 {
						finish(i)
					}
				}
				for i := range hashes {
					finish(i)
				}
				batch.Settle()
				for got, want := range want {
					if *got != want {
						t.Fatalf("got %x, want %x", *got, want)
					}
				}
			})
		}
	}
}

func TestPeekAndForkLeaveTheStreamAsItIs(t *testing.T) {
	text := make([]byte, 200)
	for name, batch := range batches() {
		for cut := range text {
			var h, fork Hash
			var peeked, forked, whole [32]byte
			text[cut] = byte(cut)
			h.Join(batch)
			h.Write(text[:cut])
			h.Peek(&peeked)
			h.Fork(&fork)
			fork.Write(text[cut:])
			fork.Finish(&forked)
			h.Write(text[cut:])
			h.Finish(&whole)
			if batch.Settle(); peeked != sha256.Sum256(text[:cut]) || forked != sha256.Sum256(text) || whole != forked {
				t.Fatalf("%s: wrong digests when cut at %d", name, cut)
			}
		}
	}
}

func BenchmarkStreams(b *testing.B) {
	segment := make([]byte, 1448)
	for name, batch := range batches() {
		if name == "twin" {
			continue
		}
		for _, streams := range []int{1, 4, 12, 50} {
			b.Run(fmt.Sprint(name, "/", streams), func(b *testing.B) {
				hashes, random := make([]Hash, streams), rand.New(rand.NewPCG(1, 1))
				for i := range hashes {
					hashes[i].Join(batch)
				}
				b.SetBytes(int64(len(segment)))
				for b.Loop() {
					hashes[random.IntN(streams)].Write(segment)
				}
			})
		}
	}
}
