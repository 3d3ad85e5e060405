package smb

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/app/apptest"
	"weir/reassembly/event"
	"weir/reassembly/oddity"
	smb "weir/reassembly/smb/smbtest"
)

var client, server = apptest.C, apptest.S

func ask(commands ...smb.Command) apptest.Turn   { return client(smb.Message(commands...)) }
func reply(commands ...smb.Command) apptest.Turn { return server(smb.Message(commands...)) }

// session opens file 7 on a share, and closes it after the turns.
func session(size int, turns ...apptest.Turn) []apptest.Turn {
	return slices.Concat([]apptest.Turn{ask(smb.Connect(1, `\\h\s`)), reply(smb.Connected(1, 1)), ask(smb.Create(2, "a😀")), reply(smb.Created(2, 7, size))},
		turns, []apptest.Turn{ask(smb.Close(3, 7)), reply(smb.Closed(3))})
}

func write(at int, data string) apptest.Turn { return ask(smb.Write(uint64(100+at), 7, at, data)) }

func read(at int, data string) []apptest.Turn {
	return []apptest.Turn{ask(smb.Read(9, 7, at, len(data))), reply(smb.Data(9, data))}
}

// lose replaces some bytes, counted from the turn's end, with a gap.
func lose(turn apptest.Turn, from, to int) []apptest.Turn {
	text := turn.Text
	return []apptest.Turn{{From: turn.From, Text: text[:len(text)-from]}, {From: turn.From, Text: text[len(text)-from : len(text)-to], Lost: true}, {From: turn.From, Text: text[len(text)-to:]}}
}

func fetched(content string, why oddity.Name) []apptest.File {
	return []apptest.File{{From: apptest.Server, Name: "a😀", Content: content, Incomplete: why}}
}
func stored(content string, why oddity.Name) []apptest.File {
	return []apptest.File{{From: apptest.Client, Name: "a😀", Content: content, Incomplete: why}}
}

const rpc = "\x05\x00\x0b\x03\x10\x00\x00\x00 bind"

var cases = map[string]struct {
	turns []apptest.Turn
	want  []apptest.File
}{
	"reads answered late and backwards": {session(4, ask(smb.Read(8, 7, 0, 2)), ask(smb.Read(9, 7, 2, 9)),
		reply(smb.Pending(8)), reply(smb.Data(9, "cd")), reply(smb.Data(8, "ab"))), fetched("abcd", "")},
	"read again":          {session(4, slices.Concat(read(0, "ab"), read(0, "abcd"), read(0, "abcd"))...), fetched("abcd", "")},
	"read in part":        {session(4, read(0, "ab")...), fetched("ab", oddity.FileRange)},
	"read while it grows": {session(2, slices.Concat(read(0, "abc"), read(3, "d"))...), fetched("abcd", "")},
	"read with no close":  {session(4, read(0, "ab")...)[:6], fetched("ab", oddity.FileCutShort)},
	"no declared length":  {session(0, write(2, "cd"), write(0, "ab")), stored("abcd", "")},
	"later write wins":    {session(0, write(0, "aXXd"), write(1, "bc")), stored("abcd", "")},
	"declared length":     {session(0, ask(smb.SetSize(5, 7, 4)), write(2, "cd"), write(0, "ab"))[:7], stored("abcd", "")},
	"patched":             {session(9, write(0, "ab")), stored("ab", oddity.FileRange)},
	"written with a hole": {session(0, write(0, "ab"), write(1<<40, "z")), stored("abz", oddity.FileGap)},
	"written, no close":   {session(0, write(0, "ab"))[:5], stored("ab", oddity.FileCutShort)},
	"compound write":      {[]apptest.Turn{ask(smb.Create(1, "a😀"), smb.Write(2, smb.Related, 0, "abc"), smb.Close(3, smb.Related))}, stored("abc", "")},
	"compound read": {[]apptest.Turn{ask(smb.Create(1, "a😀"), smb.Read(2, smb.Related, 0, 99), smb.Close(3, smb.Related)),
		reply(smb.Created(1, 7, 3), smb.Data(2, "abc"), smb.Closed(3))}, fetched("abc", "")},
	"two files at once": {session(0, write(0, "a"), ask(smb.Write(5, 8, 0, "x")), write(1, "b"), ask(smb.Close(6, 8))),
		append([]apptest.File{{From: apptest.Client, Content: "x"}}, stored("ab", "")...)},
	"gap in data": {session(0, append(lose(write(0, "abcd"), 3, 1), ask(smb.Write(5, 8, 0, "x"), smb.Close(6, 8)))...),
		append([]apptest.File{{From: apptest.Client, Content: "x"}}, stored("ad", oddity.FileGap)...)},
	"gap at the end":  {session(0, lose(write(0, "abcd"), 2, 0)...), stored("ab", oddity.FileGap)},
	"gap in a header": {session(0, slices.Concat(lose(write(0, "ab"), 90, 80), []apptest.Turn{write(0, "abc")})...), stored("abc", "")},
	"last write lost": {session(0, write(0, "ab"), apptest.Lose(write(2, "cd"))), stored("ab", oddity.FileGap)},
	"midstream":       {[]apptest.Turn{client("\x00\x00 data SMB\x00\x00\x00"), write(0, "ab"), ask(smb.Close(3, 7))}, []apptest.File{{From: apptest.Client, Content: "ab"}}},
	"server alone":    {[]apptest.Turn{reply(smb.Created(2, 7, 4)), reply(smb.Data(3, "ab")), reply(smb.Data(4, "cd"))}, []apptest.File{{From: apptest.Server, Content: "abcd"}}},
	"NetBIOS":         {append([]apptest.Turn{client("\x81\x00\x00\x03abc"), server("\x82\x00\x00\x00")}, session(0, client("\x85\x00\x00\x00"), write(0, "ab"))...), stored("ab", "")},
	"pipe":            {[]apptest.Turn{ask(smb.Connect(1, `\\h\IPC$`)), reply(smb.Connected(1, 2)), write(0, "ab")}, nil},
	"pipe, midstream": {append([]apptest.Turn{write(0, rpc)}, read(0, "ab")...), nil},
	"pipe in another session": {session(0, inSession(2, ask(smb.Connect(4, `\\h\IPC$`))), inSession(2, reply(smb.Connected(4, 2))),
		ask(smb.Write(5, 8, 0, "x"), smb.Close(6, 8))), []apptest.File{{From: apptest.Client, Content: "x"}}},
	"RPC bytes on disk": {session(0, write(0, rpc)), stored(rpc, "")},
	"SMB1 chained read": {[]apptest.Turn{
		client(old(false, openAndX1, chained(readAndX1, 15, 70)+"\x02\x00a\x00\x00\x00\x00"+"\x0a"+le16(0xFF, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0))),
		server(old(true, openAndX1, "\x0f"+le16(readAndX1, 65, 7, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0)+"\x0c"+le16(0xFF, 0, 0, 0, 0, 3, 92, 0, 0, 0, 0, 0, 3)+"abc")),
	}, []apptest.File{{From: apptest.Server, Name: "a", Content: "abc"}}},
	"SMB1 plain write": {[]apptest.Turn{client(old(false, write1, "\x05"+le16(7, 3, 0, 0, 0, 6)+"\x01\x03\x00abc")), client(old(false, close1, "\x03"+le16(7, 0, 0, 0)))},
		[]apptest.File{{From: apptest.Client, Content: "abc"}}},
}

func inSession(id byte, turn apptest.Turn) apptest.Turn {
	text := []byte(turn.Text)
	text[sessionHeader+session2] = id
	return apptest.Turn{From: turn.From, Text: string(text)}
}

func le16(words ...uint16) string {
	text, _ := binary.Append(nil, binary.LittleEndian, words)
	return string(text)
}

// chained returns the words of an SMB1 command that another follows.
func chained(next uint16, count int, at uint16) string {
	return string(rune(count)) + le16(next, at) + strings.Repeat("\x00", 2*count-4)
}

// old returns an SMB1 message.
func old(isReply bool, command byte, blocks string) string {
	header := make([]byte, header1)
	copy(header, "\xffSMB")
	if header[commandField1] = command; isReply {
		header[flags1] = reply1
	}
	return string(binary.BigEndian.AppendUint32(nil, uint32(header1+len(blocks)))) + string(header) + blocks
}

func TestTransfers(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if found := apptest.Run(t, Protocol, c.turns...); !slices.Equal(found.Files, c.want) || found.Oddities != nil {
				t.Errorf("%+v, %v", found.Files, found.Oddities)
			}
		})
	}
}

func TestALargeFileInAnyOrderAndRewritten(t *testing.T) {
	const pieceSize, count = 200_000, 12
	content := make([]byte, pieceSize*count)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	var turns []apptest.Turn
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(count) {
		turns = append(turns, write(i*pieceSize, string(content[i*pieceSize:][:pieceSize])))
	}
	for _, want := range [][]apptest.File{stored(string(content), ""), append(stored(string(content), oddity.FileOverwritten), stored("MZ", oddity.FileRange)...)} {
		sink := apptest.NewSink(t)
		stream := Protocol.Open(apptest.Client, sink)
		if apptest.Play(stream, apptest.RandomCuts(11), session(0, turns...)...); !slices.Equal(sink.Files, want) || stream.Held() > pieceSize/10 {
			t.Errorf("%d files where %d are wanted, %d bytes held", len(sink.Files), len(want), stream.Held())
		}
		turns = append(turns, write(0, "MZ"))
	}
}

func TestWhatCannotBeReadIsReported(t *testing.T) {
	sealed := func(kind string) string { return "\x00\x00\x00\x54" + kind + "SMB" + strings.Repeat("x", 80) }
	for want, message := range map[oddity.Name]string{
		oddity.SMBEncrypted: sealed("\xfd"), oddity.SMBCompressed: sealed("\xfc"), oddity.SMBMalformed: sealed("x"),
		oddity.SMBUnread: old(false, writeRaw1, "\x00\x00\x00"),
	} {
		if found := apptest.Run(t, Protocol, session(0, client(message), write(0, "ab"))...); !slices.Equal(found.Oddities, []oddity.Name{want}) || !slices.Equal(found.Files, stored("ab", "")) {
			t.Errorf("%s: %v, %+v", want, found.Oddities, found.Files)
		}
	}
}

func TestACompoundMayEndInPartOfAHeader(t *testing.T) {
	first := []byte(write(0, "a").Text[sessionHeader:])
	first[nextCommand2] = byte(len(first))
	for _, kind := range []byte{version1, version2} {
		for size := 1; size < header1; size++ {
			message := slices.Concat([]byte{0, 0, 0, byte(len(first) + size)}, first, slices.Repeat([]byte{kind}, size))
			found := apptest.Run(t, Protocol, session(0, client(string(message)), write(1, "b"))...)
			if !slices.Equal(found.Oddities, []oddity.Name{oddity.SMBMalformed}) || !slices.Equal(found.Files, stored("ab", "")) {
				t.Errorf("%d bytes of %#x: %v, %+v", size, kind, found.Oddities, found.Files)
			}
		}
	}
}

func TestEventsFollowAnSMB1Negotiation(t *testing.T) {
	var got []string
	for _, e := range apptest.Run(t, Protocol, append([]apptest.Turn{client(old(false, negotiate1, "\x00\x0b\x00\x02SMB 2.???\x00")), reply(smb.Negotiated())}, session(2, read(0, "ab")...)...)...).Events {
		e := e.(*event.SMB)
		got = append(got, fmt.Sprint(e.ID, " ", e.Dialect, " ", e.Command, " ", e.Answered, " ", e.Share, e.Filename))
	}
	want := []string{"0 3.02 SMB1_COMMAND_NEGOTIATE_PROTOCOL true ", `1 3.02 SMB2_COMMAND_TREE_CONNECT true \\h\s`,
		"2 3.02 SMB2_COMMAND_CREATE true a😀", `3 3.02 SMB2_COMMAND_READ true \\h\sa😀`, "4 3.02 SMB2_COMMAND_CLOSE true "}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestTablesAreBounded(t *testing.T) {
	sink := apptest.NewSink(t)
	stream := Protocol.Open(apptest.Client, sink)
	apptest.Play(stream, nil, reply(smb.Negotiated()))
	var held [2]int
	for i := range uint64(2 * maxPending) {
		apptest.Play(stream, nil, ask(smb.Write(i, i, 0, "x")))
		held[i/maxPending] = stream.Held()
	}
	if stream.Close(); held[0] != held[1] || len(sink.Files) != 2*maxPending || !slices.Contains(sink.Oddities, oddity.SMBTooMany) {
		t.Errorf("%v bytes held, %d files, %v", held, len(sink.Files), sink.Oddities)
	}
}

func TestRecognition(t *testing.T) {
	for opening, want := range map[[2]string]bool{
		{write(0, "a").Text, ""}: true, {"", reply(smb.Closed(1)).Text}: true, {"\x81\x00\x00\x01x" + old(false, negotiate1, ""), ""}: true,
		{"\x81\x00\x00\x44", ""}: false, {"GET /\xfeSMB HTTP/1.1\r\n", ""}: false,
	} {
		if apptest.Recognises(t, Protocol, opening[0], opening[1]) != want {
			t.Errorf("%q should give %v", opening, want)
		}
	}
}

func FuzzConversation(f *testing.F) {
	var seeds [][]apptest.Turn
	for _, c := range cases {
		seeds = append(seeds, c.turns)
	}
	apptest.Fuzz(f, func(t *testing.T, turns []apptest.Turn) { apptest.Run(t, Protocol, turns...) }, seeds...)
}

func BenchmarkRead(b *testing.B) {
	const pieceSize, count = 64 << 10, 16
	var turns []apptest.Turn
	for i := range count {
		turns = append(turns, read(i*pieceSize, strings.Repeat("x", pieceSize))...)
	}
	apptest.Benchmark(b, Protocol, session(count*pieceSize, turns...)...)
}
