package tftp

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/app/apptest"
	"weir/reassembly/oddity"
)

var client, server = apptest.C, apptest.S

func block(number int, text string) apptest.Turn {
	return server(string(binary.BigEndian.AppendUint16([]byte{0, opData}, uint16(number))) + text)
}

var (
	ask   = client("\x00\x01a\x00OCTET\x00blksize\x008\x00")
	grant = server("\x00\x06BLKSIZE\x008\x00windowsize\x004\x00")
)

// serve plays a conversation with a server that answers from the port that was asked.
func serve(t testing.TB, turns ...apptest.Turn) apptest.Found {
	sink := apptest.NewSink(t)
	stream := Protocol.Open(apptest.Client, sink)
	apptest.Play(stream, nil, turns...)
	stream.Close()
	return sink.Found
}

func TestBlocks(t *testing.T) {
	one, two, full := block(1, "11111111"), block(2, "22222222"), strings.Repeat("x", defaultBlock)
	file := func(content string, why oddity.Name) []apptest.File {
		return []apptest.File{{From: apptest.Server, Name: "a", Content: content, Incomplete: why}}
	}
	for name, c := range map[string]struct {
		turns []apptest.Turn
		want  []apptest.File
	}{
		"empty last block":  {[]apptest.Turn{ask, grant, one, block(2, "")}, file("11111111", "")},
		"window":            {[]apptest.Turn{ask, grant, two, block(3, "3"), one, two, block(3, "3"), one}, file("11111111222222223", "")},
		"repeated request":  {[]apptest.Turn{ask, grant, one, ask, block(2, "2")}, file("111111112", "")},
		"options refused":   {[]apptest.Turn{ask, block(1, full), block(2, "2")}, file(full+"2", "")},
		"options not seen":  {[]apptest.Turn{ask, one, block(2, "2")}, file("111111112", "")},
		"lost block":        {[]apptest.Turn{ask, grant, one, block(3, "3")}, file("111111113", oddity.FileGap)},
		"lost first block":  {[]apptest.Turn{ask, grant, block(2, "2")}, file("2", oddity.FileGap)},
		"error":             {[]apptest.Turn{ask, grant, one, client("\x00\x05\x00\x03full\x00")}, file("11111111", oddity.FileCutShort)},
		"no such file":      {[]apptest.Turn{ask, server("\x00\x05\x00\x01\x00")}, nil},
		"ports used again":  {[]apptest.Turn{ask, block(1, "1"), block(1, "1"), block(1, "2")}, append(file("1", ""), apptest.File{From: apptest.Server, Content: "2"})},
		"request not seen":  {[]apptest.Turn{block(1, full+"x"), block(2, full)}, []apptest.File{{From: apptest.Server, Content: full + "x" + full}}},
		"text in two forms": {[]apptest.Turn{client("\x00\x01a\x00netascii\x00"), block(1, "a\r\nb\r\x00")}, append(file("a\r\nb\r\x00", ""), file("a\nb\r", "")...)},
	} {
		if got := serve(t, c.turns...).Files; !slices.Equal(got, c.want) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestBlockNumbersWrap(t *testing.T) {
	for restart := range 2 {
		turns, want := []apptest.Turn{ask}, strings.Builder{}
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
		if got := serve(t, turns...).Files; !slices.Equal(got, []apptest.File{{From: apptest.Server, Name: "a", Content: want.String()}}) {
			t.Errorf("the file is wrong if numbers begin again at %d", restart)
		}
	}
}

func TestTheAnswerComesOnAnotherFlow(t *testing.T) {
	expected := serve(t, client("\x00\x02up\x00octet\x00")).Expected[0]
	sink := apptest.NewSink(t)
	apptest.Play(expected.Open(apptest.Client, sink), nil, server("\x00\x04\x00\x00"), client("\x00\x03\x00\x01abc"))
	apptest.Play(expected.Open(apptest.Client, sink), nil, client("some other protocol"))
	if expected.Known.String() != "10.0.0.1:40000" || !slices.Equal(sink.Files, []apptest.File{{From: apptest.Client, Name: "up", Content: "abc"}}) || sink.Passed[apptest.Client] == "" {
		t.Errorf("%v: %+v", expected.Known, sink.Found)
	}
}

func TestRecognition(t *testing.T) {
	const dnsQuery = "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x00\x00\x01\x00\x01"
	if !apptest.Recognises(t, Protocol, ask.Text, "") || !apptest.Recognises(t, Protocol, "", block(1, strings.Repeat("x", 512)).Text) || apptest.Recognises(t, Protocol, dnsQuery, "") {
		t.Error("TFTP is not told from DNS")
	}
}

func FuzzDatagrams(f *testing.F) {
	apptest.Fuzz(f, func(t *testing.T, turns []apptest.Turn) { serve(t, turns...) }, []apptest.Turn{ask, grant, block(2, "2"), block(1, "11111111")})
}

func BenchmarkRead(b *testing.B) {
	turns := []apptest.Turn{ask}
	for i := range 1000 {
		turns = append(turns, block(i+1, strings.Repeat("x", 1428)))
	}
	apptest.Benchmark(b, Protocol, turns...)
}
