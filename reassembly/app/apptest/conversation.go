package apptest

import (
	"reflect"
	"strings"
	"testing"

	"weir/reassembly/app"
	"weir/reassembly/packet"
)

// Run plays a TCP conversation to its close, whole and cut up in several ways, and fails unless all give the same.
func Run(t *testing.T, protocol app.Protocol, turns ...Turn) Found {
	t.Helper()
	whole := run(t, protocol, nil, turns)
	for _, seed := range []uint64{0, 3, 7, 11} {
		if cut := run(t, protocol, RandomCuts(seed), turns); !reflect.DeepEqual(cut, whole) {
			t.Fatalf("the result depends on the cuts (seed %d):\n%.2000q\n%v\nagainst\n%.2000q\n%v", seed, contents(cut), cut.Oddities, contents(whole), whole.Oddities)
		}
	}
	return whole
}

func contents(found Found) (all []string) {
	for _, file := range found.Files {
		all = append(all, file.Name, string(file.Incomplete), file.Content)
	}
	return all
}

func run(t *testing.T, protocol app.Protocol, cut func() int, turns []Turn) Found {
	sink := NewSink(t)
	stream := protocol.Open(Client, sink)
	Play(stream, cut, turns...)
	if stream.Held() < 0 {
		t.Errorf("%d bytes are held", stream.Held())
	}
	stream.Close()
	for i := range sink.Expected {
		sink.Expected[i].Open = nil // Functions cannot be compared.
	}
	return sink.Found
}

// turnMark separates turns in a fuzzer's input. The byte after it gives the side, and whether the turn is lost.
const turnMark = "\xF5\xF6"

// Fuzz gives play conversations that grow from the seeds.
func Fuzz(f *testing.F, play func(*testing.T, []Turn), seeds ...[]Turn) {
	for _, turns := range seeds {
		var input strings.Builder
		for _, turn := range turns {
			kind := byte(turn.From)
			if turn.Lost {
				kind |= 2
			}
			input.WriteString(turnMark + string(kind) + turn.Text)
		}
		f.Add(input.String())
	}
	f.Fuzz(func(t *testing.T, input string) {
		var turns []Turn
		for text := range strings.SplitSeq(input, turnMark) {
			if len(text) > 1 {
				turns = append(turns, Turn{packet.Side(text[0] & 1), text[1:], text[0]&2 != 0})
			}
		}
		play(t, turns)
	})
}

// Recognises reports whether a protocol takes an opening for its own. It fails the test if the roles are wrong.
func Recognises(t *testing.T, protocol app.Protocol, client, server string) bool {
	t.Helper()
	opening := app.Opening{Flow: NewSink(t).Flow(), Bytes: [2][]byte{[]byte(client), []byte(server)}, Client: Server}
	side, ok := protocol.Recognise(&opening)
	if ok && side != Client {
		t.Errorf("the roles are swapped in %q, %q", client, server)
	}
	return ok
}

// Benchmark times a conversation in full segments.
func Benchmark(b *testing.B, protocol app.Protocol, turns ...Turn) {
	sink, size := NewHasher(b), 0
	for _, turn := range turns {
		size += len(turn.Text)
	}
	b.SetBytes(int64(size))
	for b.ReportAllocs(); b.Loop(); sink.Expected = sink.Expected[:0] {
		stream := protocol.Open(Client, sink)
		Play(stream, func() int { return 1448 }, turns...)
		stream.Close()
	}
}
