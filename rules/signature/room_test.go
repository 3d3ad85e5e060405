package signature

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestStoresHoldWhatWasAddedWhetherOrNotItIsBorrowed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var spare rooms
	var stores [2]store
	var want [2][]byte
	stream, body, borrowed := &stores[0], &stores[1], 0
	for step := range 2000 {
		which := r.IntN(2)
		switch choice := r.IntN(40); {
		case choice == 0:
			stores[which].release(&spare)
			want[which] = nil
		case choice < 5:
			count := r.IntN(len(want[which])/2 + 1)
			stores[which].keep(count)
			want[which] = want[which][len(want[which])-count:]
		default:
			data := bytes.Repeat([]byte{byte(step), byte(step >> 8), 0}, 1+r.IntN(1<<r.IntN(14)))
			stream.add(&spare, data)
			piece := data[r.IntN(20)/19:]
			if want[0], want[1] = append(want[0], data...), append(want[1], piece...); body.borrow(stream, len(piece), len(piece)) {
				borrowed++
			} else {
				body.add(&spare, piece)
			}
		}
		if !bytes.Equal(stream.data, want[0]) || !bytes.Equal(body.data, want[1]) {
			t.Fatalf("the bytes differ after step %d", step)
		}
	}
	if borrowed < 50 {
		t.Errorf("only %d pieces were borrowed", borrowed)
	}
}

// In HTTP/2 and SMB, one body can wait while any amount of others passes.
func TestAWaitingBodyDoesNotKeepItsStreamInMemory(t *testing.T) {
	var spare rooms
	var stream, body store
	if stream.add(&spare, []byte("first")); !body.borrow(&stream, 5, 5) {
		t.Fatal("nothing was borrowed")
	}
	for range 1000 {
		stream.add(&spare, make([]byte, 1400))
		stream.keep(1400)
	}
	if held := cap(stream.room) + cap(body.room); held > messageRoom || string(body.data) != "first" {
		t.Errorf("%d bytes are held, and the body is %q", held, body.data)
	}
}
