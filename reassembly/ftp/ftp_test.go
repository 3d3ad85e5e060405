package ftp

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/app"
	"weir/reassembly/app/apptest"
	"weir/reassembly/event"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

var client, server = apptest.C, apptest.S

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
	announce := func(turns ...apptest.Turn) []apptest.Turn {
		return append([]apptest.Turn{client("PASV\r\n"), server(passive)}, turns...)
	}
	get := func(content string, why oddity.Name) []apptest.File {
		return []apptest.File{{From: apptest.Server, Name: "a", Content: content, Incomplete: why}}
	}
	for name, c := range map[string]struct {
		before, data, after []apptest.Turn
		reset               bool
		want                []apptest.File
	}{
		"no declared length": {before: announce(client("RETR a\r\n"), server("150 Here.\r\n")), data: []apptest.Turn{server("abc")}, want: get("abc", "")},
		"shorter than declared": {before: announce(client("RETR a\r\n"), server("150 a (4 bytes)\r\n")), data: []apptest.Turn{server("abc")},
			want: get("abc", oddity.FileCutShort)},
		"reset":          {before: announce(client("RETR a\r\n")), data: []apptest.Turn{server("abc")}, reset: true, want: get("abc", oddity.FileCutShort)},
		"reset when all": {before: announce(client("RETR a\r\n"), server("150 a (3 bytes)\r\n")), data: []apptest.Turn{server("abc")}, reset: true, want: get("abc", "")},
		"aborted": {before: announce(client("RETR a\r\n")), data: []apptest.Turn{server("abc")}, after: []apptest.Turn{client("\xff\xf4\xff\xf2ABOR\r\n")},
			want: get("abc", oddity.FileCutShort)},
		"gap":          {before: announce(client("RETR a\r\n")), data: []apptest.Turn{server("a"), apptest.Lose(server("b")), server("c")}, want: get("ac", oddity.FileGap)},
		"resumed":      {before: announce(client("REST 5\r\nRETR a\r\n")), data: []apptest.Turn{server("abc")}, want: get("abc", oddity.FileRange)},
		"resumed at 0": {before: announce(client("REST 0\r\nRETR a\r\n")), data: []apptest.Turn{server("abc")}, want: get("abc", "")},
		"appended":     {before: announce(client("APPE a\r\n")), data: []apptest.Turn{client("abc")}, want: []apptest.File{{From: apptest.Client, Name: "a", Content: "abc", Incomplete: oddity.FileRange}}},
		"late command": {before: announce(), data: []apptest.Turn{client("abc")}, after: []apptest.Turn{client("stor a\r\n")}, want: []apptest.File{{From: apptest.Client, Name: "a", Content: "abc"}}},
		"pipelined":    {before: []apptest.Turn{client("PASV\r\nRETR a\r\nLIST\r\n"), server(passive)}, data: []apptest.Turn{server("abc")}, want: get("abc", "")},
		"listing":      {before: announce(client("RETR b\r\n"), server("550 No.\r\n"), client("LIST\r\n")), data: []apptest.Turn{server("abc")}},
		"server alone": {before: []apptest.Turn{server(passive)}, data: []apptest.Turn{server("abc")}, want: []apptest.File{{From: apptest.Server, Content: "abc"}}},
		"protected":    {before: append([]apptest.Turn{client("PROT P\r\n")}, announce(client("RETR a\r\n"))...), data: []apptest.Turn{server("\x16abc")}, want: get("abc", "")},
		"compressed":   {before: announce(client("MODE Z\r\nRETR a\r\n")), data: []apptest.Turn{server("abc")}, want: get("abc", oddity.FileCorrupt)},
		"text": {before: announce(client("TYPE A\r\nRETR a\r\n")), data: []apptest.Turn{server("a\r"), server("\nb\rc\r")},
			want: append(get("a\r\nb\rc\r", ""), get("a\nb\rc\r", "")...)},
	} {
		sink := apptest.NewSink(t)
		control := protocol.Open(apptest.Client, sink)
		apptest.Play(control, apptest.RandomCuts(3), c.before...)
		data := sink.Expected[0].Open(apptest.Server, sink)
		apptest.Play(data, nil, c.data...)
		if apptest.Play(control, nil, c.after...); !c.reset {
			data.End(c.data[0].From)
		}
		if data.Close(); !slices.Equal(sink.Files, c.want) {
			t.Errorf("%s: %+v", name, sink.Files)
		}
	}
}

func TestBothAddressesAreExpectedBehindNAT(t *testing.T) {
	var got []string
	for _, e := range apptest.Run(t, protocol, client("PASV\r\n"), server("227 (192,168,1,9,4,1)\r\n"), client("EPRT |1|10.0.0.1|2000|\r\n")).Expected {
		got = append(got, fmt.Sprint(e.Known, e.Peer))
	}
	if want := []string{"10.0.0.2:1025 10.0.0.1", "192.168.1.9:1025 10.0.0.1", "10.0.0.1:2000 10.0.0.2"}; !slices.Equal(got, want) {
		t.Error(got)
	}
}

func TestATransferWithoutAnAnnouncementUsesTheLastPort(t *testing.T) {
	var got []string
	for _, e := range apptest.Run(t, protocol, client("RETR a\r\n"), server("150 a\r\n226 a\r\n"), client("PASV\r\nLIST\r\n"), server(passive+"150 b\r\n226 b\r\n"), client("RETR c\r\n")).Expected {
		got = append(got, e.Known.String())
	}
	if want := []string{"10.0.0.1:40000", "10.0.0.2:1025", "10.0.0.2:1025"}; !slices.Equal(got, want) {
		t.Error(got)
	}
}

func TestAConnectionFromTheAnnouncedPortIsNoTransfer(t *testing.T) {
	sink := apptest.NewSink(t)
	apptest.Play(protocol.Open(apptest.Client, sink), nil, client("PORT 10,0,0,1,156,64\r\n"))
	if apptest.Play(sink.Expected[0].Open(apptest.Client, sink), nil, client("GET /")); sink.Passed[apptest.Client] != "GET /" {
		t.Errorf("%q was passed on", sink.Passed)
	}
}

var login = []apptest.Turn{
	client("USER ann\r\n"), server("220-Welcome\r\n230 is no end\r\n220 Ready\r\n331 Password?\r\n"), client("PASS hunter2\r\n"), server("230 Hello, hunter2\r\n"),
	client("PSAS hunter3\r\n"), server("500 'PSAS hunter3' not understood\r\n"), client("SITE PSWD hunter4\r\nACCT hunter5\r\n"), server("200 Now hunter4\r\n202 Fine\r\n"),
	client("PASV\r\n"), server(passive), client("RETR a\r\n"), server("150 Here\r\n226 Done\r\n"), client("QUIT\r\n"),
}

func TestEventsPairRepliesAndHoldNoSecrets(t *testing.T) {
	var got []event.FTP
	for _, e := range apptest.Run(t, protocol, login...).Events {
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
	control := protocol.Open(apptest.Client, apptest.NewSink(t))
	apptest.Play(control, nil, client(strings.Repeat("CWD "+strings.Repeat("x", 2*maxText)+"\r\n", 4*maxUnanswered)), server(strings.Repeat("150 more\r\n", 9999)))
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
		if apptest.Recognises(t, protocol, opening[0], opening[1]) != want {
			t.Errorf("%q should give %v", opening, want)
		}
	}
}

// The turns are played on the control connection, and again on the last data connection that it announced.
func FuzzControl(f *testing.F) {
	apptest.Fuzz(f, func(t *testing.T, turns []apptest.Turn) {
		apptest.Run(t, protocol, turns...)
		sink := apptest.NewSink(t)
		if apptest.Play(protocol.Open(apptest.Client, sink), nil, turns...); len(sink.Expected) > 0 {
			data := sink.Expected[len(sink.Expected)-1].Open(apptest.Server, sink)
			apptest.Play(data, nil, turns...)
			data.End(apptest.Server)
			data.Close()
		}
	}, login, []apptest.Turn{client("TYPE A\r\nEPRT |2|::1|9|\r\nSTOR a\r\nAUTH TLS\r\n"), apptest.Lose(server("x")), client("\x16")})
}

func BenchmarkControl(b *testing.B) { apptest.Benchmark(b, protocol, login...) }
