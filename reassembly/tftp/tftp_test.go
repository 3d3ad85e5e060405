package tftp

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	. "weir/reassembly/app/apptest"
	"weir/reassembly/oddity"
)

func block(number int, text string) Turn {
	return S(string(binary.BigEndian.AppendUint16([]byte{0, opData}, uint16(number))) + text)
}

var (
	ask   = C("\x00\x01a\x00OCTET\x00blksize\x008\x00")
	grant = S("\x00\x06BLKSIZE\x008\x00windowsize\x004\x00")
)

// serve plays a conversation with a server that answers from the port that was asked.
func serve(t testing.TB, turns ...Turn) Found {
	sink := NewSink(t)
	stream := Protocol.Open(Client, sink)
	Play(stream, nil, turns...)
	stream.Close()
	return sink.Found
}

func TestBlocks(t *testing.T) {
	one, two, full := block(1, "11111111"), block(2, "22222222"), strings.Repeat("x", defaultBlock)
	file := func(content string, why oddity.Name) []File { return []File{{Server, "a", content, why}} }
	for name, c := range map[string]struct {
		turns []Turn
		want  []File
	}{
		"empty last block":  {[]Turn{ask, grant, one, block(2, "")}, file("11111111", "")},
		"window":            {[]Turn{ask, grant, two, block(3, "3"), one, two, block(3, "3"), one}, file("11111111222222223", "")},
		"repeated request":  {[]Turn{ask, grant, one, ask, block(2, "2")}, file("111111112", "")},
		"options refused":   {[]Turn{ask, block(1, full), block(2, "2")}, file(full+"2", "")},
		"options not seen":  {[]Turn{ask, one, block(2, "2")}, file("111111112", "")},
		"lost block":        {[]Turn{ask, grant, one, block(3, "3")}, file("111111113", oddity.FileGap)},
		"lost first block":  {[]Turn{ask, grant, block(2, "2")}, file("2", oddity.FileGap)},
		"error":             {[]Turn{ask, grant, one, C("\x00\x05\x00\x03full\x00")}, file("11111111", oddity.FileCutShort)},
		"no such file":      {[]Turn{ask, S("\x00\x05\x00\x01\x00")}, nil},
		"ports used again":  {[]Turn{ask, block(1, "1"), block(1, "1"), block(1, "2")}, append(file("1", ""), File{Server, "", "2", ""})},
		"request not seen":  {[]Turn{block(1, full+"x"), block(2, full)}, []File{{Server, "", full + "x" + full, ""}}},
		"text in two forms": {[]Turn{C("\x00\x01a\x00netascii\x00"), block(1, "a\r\nb\r\x00")}, append(file("a\r\nb\r\x00", ""), file("a\nb\r", "")...)},
	} {
		if got := serve(t, c.turns...).Files; !slices.Equal(got, c.want) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestBlockNumbersWrap(t *testing.T) {
	for restart := range 2 {
		turns, want := []Turn{ask}, strings.Builder{}
		for i, number := 0, 1; i < 1<<16+10; i, number = i+1, number+1 {
			if number == 1<<16 {
				number = restart
			}
			text := string(binary.BigEndian.AppendUint64(nil, uint64(i)))
			if want.WriteString(text); i == 1<<16+9 {
				turns = append(turns, turns[len(turns)-20], block(number, text), block(number+1, ""))
			} else {
				turns = append(turns, block(number, text))
			}
		}
		if got := serve(t, turns...).Files; !slices.Equal(got, []File{{Server, "a", want.String(), ""}}) {
			t.Errorf("the file is wrong if numbers begin again at %d", restart)
		}
	}
}

func TestTheAnswerComesOnAnotherFlow(t *testing.T) {
	expected := serve(t, C("\x00\x02up\x00octet\x00")).Expected[0]
	sink := NewSink(t)
	Play(expected.Open(Client, sink), nil, S("\x00\x04\x00\x00"), C("\x00\x03\x00\x01abc"))
	Play(expected.Open(Client, sink), nil, C("some other protocol"))
	if expected.Known.String() != "10.0.0.1:40000" || !slices.Equal(sink.Files, []File{{Client, "up", "abc", ""}}) || sink.Passed[Client] == "" {
		t.Errorf("%v: %+v", expected.Known, sink.Found)
	}
}

func TestRecognition(t *testing.T) {
	const dnsQuery = "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x00\x00\x01\x00\x01"
	if !Recognises(t, Protocol, ask.Text, "") || !Recognises(t, Protocol, "", block(1, strings.Repeat("x", 512)).Text) || Recognises(t, Protocol, dnsQuery, "") {
		t.Error("TFTP is not told from DNS")
	}
}

func FuzzDatagrams(f *testing.F) {
	Fuzz(f, func(t *testing.T, turns []Turn) { serve(t, turns...) }, []Turn{ask, grant, block(2, "2"), block(1, "11111111")})
}

func BenchmarkRead(b *testing.B) {
	turns := []Turn{ask}
	for i := range 1000 {
		turns = append(turns, block(i+1, strings.Repeat("x", 1428)))
	}
	Benchmark(b, Protocol, turns...)
}
