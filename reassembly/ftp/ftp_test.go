package ftp

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/app"
	. "weir/reassembly/app/apptest"
	"weir/reassembly/event"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

// transparent stands in for TLS, and takes a byte off each segment.
type transparent struct{ app.Stream }

func (t transparent) Data(from packet.Side, data []byte) { t.Stream.Data(from, data[1:]) }

var protocol = Protocol(app.Protocol{Open: func(_ packet.Side, out app.Sink) app.Stream { return transparent{out.Inner()} }})

const passive = "227 Entering Passive Mode (10,0,0,2,4,1).\r\n"

func TestEndpoints(t *testing.T) {
	for text, want := range map[string]string{
		"10,0,0,1,4,1": "10.0.0.1:1025",
		"Entering Passive Mode (10, 0, 0, 1, 4, 1).":     "10.0.0.1:1025",
		"Server 2 (build 7) =10,0,0,1,4,1":               "10.0.0.1:1025",
		"|2|2001:db8::1|1025|":                           "[2001:db8::1]:1025",
		"!1!10.0.0.1!1025!":                              "10.0.0.1:1025",
		"Long (4,4,10,0,0,1,2,4,1)":                      "10.0.0.1:1025",
		"6,16,32,1,13,184,0,0,0,0,0,0,0,0,0,0,0,1,2,4,1": "[2001:db8::1]:1025",
		"10,0,0,1,4": "invalid AddrPort", "(|||70000|)": "invalid AddrPort", "": "invalid AddrPort",
	} {
		if got := parseEndpoint([]byte(text)).String(); got != want {
			t.Errorf("%q gives %s", text, got)
		}
	}
	if port := parseEndpoint([]byte("Entering Extended Passive Mode (|||1025|)")).Port(); port != 1025 {
		t.Errorf("EPSV gives port %d", port)
	}
}

func TestTransfers(t *testing.T) {
	announce := func(turns ...Turn) []Turn { return append([]Turn{C("PASV\r\n"), S(passive)}, turns...) }
	get := func(content string, why oddity.Name) []File { return []File{{Server, "a", content, why}} }
	for name, c := range map[string]struct {
		before, data, after []Turn
		reset               bool
		want                []File
	}{
		"no declared length": {before: announce(C("RETR a\r\n"), S("150 Here.\r\n")), data: []Turn{S("abc")}, want: get("abc", "")},
		"shorter than declared": {before: announce(C("RETR a\r\n"), S("150 a (4 bytes)\r\n")), data: []Turn{S("abc")},
			want: get("abc", oddity.FileCutShort)},
		"reset":          {before: announce(C("RETR a\r\n")), data: []Turn{S("abc")}, reset: true, want: get("abc", oddity.FileCutShort)},
		"reset when all": {before: announce(C("RETR a\r\n"), S("150 a (3 bytes)\r\n")), data: []Turn{S("abc")}, reset: true, want: get("abc", "")},
		"aborted": {before: announce(C("RETR a\r\n")), data: []Turn{S("abc")}, after: []Turn{C("\xff\xf4\xff\xf2ABOR\r\n")},
			want: get("abc", oddity.FileCutShort)},
		"gap":          {before: announce(C("RETR a\r\n")), data: []Turn{S("a"), Lose(S("b")), S("c")}, want: get("ac", oddity.FileGap)},
		"resumed":      {before: announce(C("REST 5\r\nRETR a\r\n")), data: []Turn{S("abc")}, want: get("abc", oddity.FileRange)},
		"resumed at 0": {before: announce(C("REST 0\r\nRETR a\r\n")), data: []Turn{S("abc")}, want: get("abc", "")},
		"appended":     {before: announce(C("APPE a\r\n")), data: []Turn{C("abc")}, want: []File{{Client, "a", "abc", oddity.FileRange}}},
		"late command": {before: announce(), data: []Turn{C("abc")}, after: []Turn{C("stor a\r\n")}, want: []File{{Client, "a", "abc", ""}}},
		"pipelined":    {before: []Turn{C("PASV\r\nRETR a\r\nLIST\r\n"), S(passive)}, data: []Turn{S("abc")}, want: get("abc", "")},
		"listing":      {before: announce(C("RETR b\r\n"), S("550 No.\r\n"), C("LIST\r\n")), data: []Turn{S("abc")}},
		"server alone": {before: []Turn{S(passive)}, data: []Turn{S("abc")}, want: []File{{Server, "", "abc", ""}}},
		"protected":    {before: append([]Turn{C("PROT P\r\n")}, announce(C("RETR a\r\n"))...), data: []Turn{S("\x16abc")}, want: get("abc", "")},
		"compressed":   {before: announce(C("MODE Z\r\nRETR a\r\n")), data: []Turn{S("abc")}, want: get("abc", oddity.FileCorrupt)},
		"text": {before: announce(C("TYPE A\r\nRETR a\r\n")), data: []Turn{S("a\r"), S("\nb\rc\r")},
			want: append(get("a\r\nb\rc\r", ""), get("a\nb\rc\r", "")...)},
	} {
		sink := NewSink(t)
		control := protocol.Open(Client, sink)
		Play(control, RandomCuts(3), c.before...)
		data := sink.Expected[0].Open(Server, sink)
		Play(data, nil, c.data...)
		if Play(control, nil, c.after...); !c.reset {
			data.End(c.data[0].From)
		}
		if data.Close(); !slices.Equal(sink.Files, c.want) {
			t.Errorf("%s: %+v", name, sink.Files)
		}
	}
}

func TestBothAddressesAreExpectedBehindNAT(t *testing.T) {
	var got []string
	for _, e := range Run(t, protocol, C("PASV\r\n"), S("227 (192,168,1,9,4,1)\r\n"), C("EPRT |1|10.0.0.1|2000|\r\n")).Expected {
		got = append(got, fmt.Sprint(e.Known, e.Peer))
	}
	if want := []string{"10.0.0.2:1025 10.0.0.1", "192.168.1.9:1025 10.0.0.1", "10.0.0.1:2000 10.0.0.2"}; !slices.Equal(got, want) {
		t.Error(got)
	}
}

func TestAConnectionFromTheAnnouncedPortIsNoTransfer(t *testing.T) {
	sink := NewSink(t)
	Play(protocol.Open(Client, sink), nil, C("PORT 10,0,0,1,156,64\r\n"))
	if Play(sink.Expected[0].Open(Client, sink), nil, C("GET /")); sink.Passed[Client] != "GET /" {
		t.Errorf("%q was passed on", sink.Passed)
	}
}

var login = []Turn{
	C("USER ann\r\n"), S("220-Welcome\r\n230 is no end\r\n220 Ready\r\n331 Password?\r\n"), C("PASS hunter2\r\n"), S("230 Hello, hunter2\r\n"),
	C("PSAS hunter3\r\n"), S("500 'PSAS hunter3' not understood\r\n"), C("SITE PSWD hunter4\r\nACCT hunter5\r\n"), S("200 Now hunter4\r\n202 Fine\r\n"),
	C("PASV\r\n"), S(passive), C("RETR a\r\n"), S("150 Here\r\n226 Done\r\n"), C("QUIT\r\n"),
}

func TestEventsPairRepliesAndHoldNoSecrets(t *testing.T) {
	var got []event.FTP
	for _, e := range Run(t, protocol, login...).Events {
		got = append(got, *e.(*event.FTP))
	}
	one := func(texts ...string) []string { return texts }
	want := []event.FTP{
		{ID: 1, Codes: one("220"), Replies: one("Welcome", "230 is no end", "Ready")},
		{ID: 0, Command: "USER", Argument: "ann", Codes: one("331"), Replies: one("Password?")},
		{ID: 2, Command: "PASS", Codes: one("230")},
		{ID: 3, Codes: one("500")},
		{ID: 4, Command: "SITE", Codes: one("200")},
		{ID: 5, Command: "ACCT", Codes: one("202"), Replies: one("Fine")},
		{ID: 6, Command: "PASV", Codes: one("227"), Replies: one("Entering Passive Mode (10,0,0,2,4,1)."), DataPort: 1025},
		{ID: 7, Command: "RETR", Argument: "a", Codes: one("150", "226"), Replies: one("Here", "Done")},
		{ID: 8, Command: "QUIT"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
}

func TestUnansweredCommandsAreBounded(t *testing.T) {
	control := protocol.Open(Client, NewSink(t))
	Play(control, nil, C(strings.Repeat("CWD "+strings.Repeat("x", 2*maxText)+"\r\n", 4*maxUnanswered)), S(strings.Repeat("150 more\r\n", 9999)))
	if held := control.Held(); held < maxUnanswered*maxText || held > 2*maxUnanswered*maxText {
		t.Errorf("%d bytes are held", held)
	}
}

func TestRecognition(t *testing.T) {
	for opening, want := range map[[2]string]bool{
		{"USER a\r\n", "220 ESMTP\r\n"}: true, {"AUTH TLS\r\n", ""}: true, {"USER a\r\nPASS b\r\nPASV\r\n", ""}: true,
		{"", "220 x\r\n331 Password\r\n"}: true, {"", passive}: true,
		{"", "220 x\r\n"}: false, {"EHLO a\r\n", "220 x\r\n"}: false, {"USER a\r\n", "+OK\r\n"}: false,
		{"type T struct {\n", ""}: false, {"", "230 117 5\r\n"}: false,
	} {
		if Recognises(t, protocol, opening[0], opening[1]) != want {
			t.Errorf("%q should give %v", opening, want)
		}
	}
}

func FuzzControl(f *testing.F) {
	Fuzz(f, func(t *testing.T, turns []Turn) { Run(t, protocol, turns...) }, login, []Turn{C("EPRT |2|::1|9|\r\nAUTH TLS\r\n"), Lose(S("x")), C("\x16")})
}

func BenchmarkControl(b *testing.B) { Benchmark(b, protocol, login...) }
