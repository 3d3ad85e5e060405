package mail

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
)

var client, server = apptest.C, apptest.S

const (
	envelope = "MAIL FROM:<a@b>\r\nRCPT TO:<c@d>\r\n"
	rawPart  = "Content-Type: x/y; name=raw\r\n\r\n"
)

var (
	first, second = attachment("a", "one"), attachment("b", "two")
	long          = strings.Repeat("0123456789", 20)
)

type conversation struct {
	turns []apptest.Turn
	want  []string
}

func check(t *testing.T, protocol app.Protocol, cases map[string]conversation) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if got := summary(apptest.Run(t, protocol, c.turns...)); !slices.Equal(got, c.want) {
				t.Errorf("%q", got)
			}
		})
	}
}

func fuzz(f *testing.F, protocol app.Protocol, cases map[string]conversation) {
	var seeds [][]apptest.Turn
	for _, c := range cases {
		seeds = append(seeds, c.turns)
	}
	apptest.Fuzz(f, func(t *testing.T, turns []apptest.Turn) { apptest.Run(t, protocol, turns...) }, seeds...)
}

// losing returns turns that lose the bytes from one offset to another.
func losing(turn apptest.Turn, start, end int) []apptest.Turn {
	return []apptest.Turn{{From: turn.From, Text: turn.Text[:start]}, {From: turn.From, Text: turn.Text[start:end], Lost: true}, {From: turn.From, Text: turn.Text[end:]}}
}

// holed returns a conversation with a gap in the second line of a message's first attachment.
func holed(frame func(message string) apptest.Turn) conversation {
	turn := frame(mixed("b", attachment("a", long), second))
	start := strings.Index(turn.Text, wrapped(long, 76)) + 78
	return conversation{losing(turn, start, start+5), []string{"a=" + long[:57] + long[114:] + " file.gap", "b=two"}}
}

func chunk(text, last string) string { return fmt.Sprintf("BDAT %d%s\r\n%s", len(text), last, text) }

var smtpCases = map[string]conversation{
	"pipelined, one side": {[]apptest.Turn{client(envelope + "DATA\r\n" + first + ".\r\n" + envelope + "data\r\n" + second + ".\r\n")}, []string{"a=one", "b=two"}},
	"stuffed dots":        {[]apptest.Turn{client("DATA\r\n" + rawPart + "..\r\n..a.\r\n.\rb\r\n.\r\n")}, []string{"raw=.\r\n.a.\r\n\rb\r\n"}},
	"recipient refused":   {[]apptest.Turn{client(envelope + "DATA\r\n"), server("250 a\r\n550 b\r\n354 c\r\n"), client(first + ".\r\n")}, []string{"a=one"}},
	"DATA refused":        {[]apptest.Turn{client("DATA\r\n"), server("554 no\r\n"), client("RSET\r\n" + envelope + "DATA\r\n" + first + ".\r\n")}, []string{"a=one"}},
	"midstream":           {[]apptest.Turn{server("354 go\r\n"), client(first + ".\r\n")}, []string{"a=one"}},
	"cut short":           {[]apptest.Turn{client("DATA\r\n" + first)}, []string{"a=one file.cut_short"}},
	"chunks":              {[]apptest.Turn{client(chunk(rawPart[:9], "") + chunk(rawPart[9:]+"\r\n.\r\n", "") + chunk("", " last") + chunk(first, " LAST"))}, []string{"raw=\r\n.\r\n", "a=one"}},
	"chunks given up":     {[]apptest.Turn{client(chunk(first, "") + "RSET\r\n")}, []string{"a=one file.cut_short"}},
	"decrypted by mirror": {[]apptest.Turn{client("STARTTLS\r\n"), server("220 go\r\n"), client("EHLO x\r\nDATA\r\n" + first + ".\r\n")}, []string{"a=one"}},
	"false end":           {[]apptest.Turn{client("DATA\r\n\r\ntext\n.\n" + first + ".\r\n")}, []string{"a=one"}},
	"gap in data":         holed(func(m string) apptest.Turn { return client("DATA\r\n" + m + ".\r\n") }),
	"gap in a chunk":      holed(func(m string) apptest.Turn { return client(chunk(m, " LAST")) }),
	"end lost":            {[]apptest.Turn{client("DATA\r\n" + first), apptest.Lose(client(".\r\n")), client(envelope + "DATA\r\n" + second + ".\r\n")}, []string{"a=one file.gap", "b=two"}},
	"DATA lost":           {[]apptest.Turn{client(envelope), apptest.Lose(client("DATA\r\n")), client(first + ".\r\n")}, []string{"a=one"}},
}

func TestSMTP(t *testing.T) { check(t, SMTP, smtpCases) }
func FuzzSMTP(f *testing.F) { fuzz(f, SMTP, smtpCases) }

func TestSMTPEventHoldsTheEnvelopeAndNoCredentials(t *testing.T) {
	found := apptest.Run(t, SMTP, client("EHLO me\r\nAUTH LOGIN\r\nc2VjcmV0\r\nMAIL FROM: <a@b> AUTH=secret\r\nRCPT TO:c@d NOTIFY=NEVER\r\nDATA\r\n"+
		"From: A <a@b>\r\nSubject: code 1234\r\nTo: \"C, D\" <c@d>,\r\n e@f\r\nMessage-Id: <1@b>\r\n"+mixed("b", "From: other\r\n"+first)+".\r\n"))
	want := &event.Mail{
		Helo: "me", MailFrom: "<a@b>", RcptTo: []string{"c@d"}, Begun: true, Ended: true,
		From: "A <a@b>", MessageID: "<1@b>", To: []string{`"C, D" <c@d>`, "e@f"}, Attachments: []string{"a"},
	}
	if !reflect.DeepEqual(found.Events, []event.Event{want}) || found.Carriers[0].(*event.Mail).MailFrom != "<a@b>" {
		t.Errorf("%+v", found.Events[0])
	}
}

var pop3Cases = map[string]conversation{
	"pipelined": {[]apptest.Turn{client("LIST\r\nRETR 9\r\nTOP 1 1\r\nRETR 2\r\n"), server("+OK\r\n1 20\r\n.\r\n-ERR\r\n+OK\r\n" + first + ".\r\n+OK 2\r\n" + second + ".\r\n")},
		[]string{"a=one file.cut_short", "b=two"}},
	"one side": {[]apptest.Turn{server("+OK hi\r\n+ \r\n+OK\r\n" + rawPart + "+OK\r\n..\r\n.\r\n")}, []string{"raw=+OK\r\n.\r\n"}},
	"gap":      holed(func(m string) apptest.Turn { return server("+OK\r\n" + m + ".\r\n") }),
	"end lost": {[]apptest.Turn{server("+OK\r\n" + first), apptest.Lose(server(".\r\n")), server("+OK\r\n" + second + ".\r\n")}, []string{"a=one file.gap", "b=two"}},
}

func TestPOP3(t *testing.T) { check(t, POP3, pop3Cases) }
func FuzzPOP3(f *testing.F) { fuzz(f, POP3, pop3Cases) }

func counted(text string) string { return fmt.Sprintf("{%d}\r\n%s", len(text), text) }

func fetch(item, text string) apptest.Turn {
	return server("* 1 FETCH (UID 9 " + item + " " + counted(text) + ")\r\n")
}

var structure = server(`* 1 FETCH (BODYSTRUCTURE (("TEXT" "PLAIN" NIL NIL NIL "7BIT" 5 1 NIL NIL)` +
	`("TEXT" "CSV" ("NAME" "x") NIL NIL "QUOTED-PRINTABLE" 5 1 NIL ("ATTACHMENT" ("FILENAME" "a (\"1\")")))` +
	`("MESSAGE" "RFC822" NIL NIL NIL "7BIT" 9 (NIL "(") ("X" "Y" ("NAME" "b") NIL NIL "BASE64" 4) 1) "MIXED" ("BOUNDARY" "b")))` + "\r\n")

var imapCases = map[string]conversation{
	"several literals": {[]apptest.Turn{server("* 1 FETCH (BODY[HEADER.FIELDS (TO)] " + counted(first) + " rfc822 " + counted(second) + ")\r\n")}, []string{"b=two"}},
	"no literal":       {[]apptest.Turn{server("* OK text {900}\r\n"), fetch("BODY[]", first)}, []string{"a=one"}},
	"known parts":      {[]apptest.Turn{structure, fetch("BODY[1]", "Hello"), fetch("BODY[2]", "o=6Ee"), fetch("BODY[3.1]", "dHdv"), fetch("BINARY[2]", "=41")}, []string{`a ("1")=one`, "b=two", `a ("1")==41`}},
	"renumbered":       {[]apptest.Turn{structure, server("* 1 EXPUNGE\r\n"), fetch("BODY[2]", "o=6Ee")}, []string{"=o=6Ee"}},
	"unknown parts": {[]apptest.Turn{fetch("BODY[1]", "Hello"), fetch("BODY[2]", wrapped(long, 76)), fetch("BODY[3]", first), fetch("BODY[TEXT]", "--b\r\n"+second+"--b--")},
		[]string{"=" + long, "a=one", "b=two"}},
	"slices":                 {[]apptest.Turn{client("a1 FETCH 1 BODY[]<0.50>\r\na2 FETCH 1 BODY[]<50.50>\r\n"), fetch("BODY[]<0>", first[:50]), fetch("BODY[]<50>", first[50:])}, []string{"a=one"}},
	"slices of a known size": {[]apptest.Turn{fetch(fmt.Sprint("RFC822.SIZE ", len(first), " BODY[]<0>"), first[:50]), fetch("BODY[]<50>", first[50:])}, []string{"a=one"}},
	"a preview":              {[]apptest.Turn{fetch("BODY[]<0>", first), fetch("BODY[]<0>", second)}, []string{"a=one file.cut_short", "b=two file.cut_short"}},
	"append": {[]apptest.Turn{client("a1 LOGIN " + counted(program) + " x\r\na2 append " + counted("Sent") + " () " + counted(first) + " " + strings.Replace(counted(second), "}", "+}", 1) + "\r\n")},
		[]string{"a=one", "b=two"}},
	"append refused": {[]apptest.Turn{client("a1 APPEND x {900}\r\n"), server("a1 NO [TRYCREATE]\r\n"), client("a2 APPEND y " + counted(first) + "\r\n")}, []string{"a=one"}},
	"gap":            holed(func(m string) apptest.Turn { return fetch("BODY[]", m) }),
}

func TestIMAP(t *testing.T) { check(t, IMAP, imapCases) }
func FuzzIMAP(f *testing.F) { fuzz(f, IMAP, imapCases) }

func TestCompressedIMAPIsReported(t *testing.T) {
	for reply, want := range map[string][]oddity.Name{"OK": {oddity.IMAPCompressed}, "NO": nil} {
		if got := apptest.Run(t, IMAP, client("a1 COMPRESS DEFLATE\r\n"), server("a1 "+reply+" so\r\n")).Oddities; !slices.Equal(got, want) {
			t.Errorf("%s: %v", reply, got)
		}
	}
}

func TestTLSGoesToAnInnerConversation(t *testing.T) {
	const hello = "\x16\x03\x01"
	for turns, protocol := range map[[2]string]app.Protocol{{"STARTTLS\r\n", "220 go\r\n"}: SMTP, {"a1 STARTTLS\r\n", "a1 OK\r\n"}: IMAP, {"STLS\r\n", "+OK\r\n"}: POP3} {
		if got := apptest.Run(t, protocol, client(turns[0]), server(turns[1]), client(hello), server(hello)).Passed; got != [2]string{hello, hello} {
			t.Errorf("%s passed on %q", protocol.App, got)
		}
	}
}

func TestRecognition(t *testing.T) {
	for opening, want := range map[[2]string]string{
		{"ehlo a\r\n", ""}: "smtp", {"MAIL FROM:<a>\r\n", ""}: "smtp", {"", "354 go\r\n"}: "smtp",
		{"", "* OK ready\r\n"}: "imap", {"a1 LOGIN a b\r\n", ""}: "imap", {"", "* 3 FETCH (BODY[] {5}\r\n"}: "imap",
		{"", "+OK ready\r\n"}: "pop3", {"USER a\r\n", "+OK\r\n"}: "pop3",
		{"", "220 ESMTP\r\n"}: "", {"*1\r\n$4\r\nPING\r\n", "+OK\r\n"}: "", {"GET / HTTP/1.1\r\n", ""}: "", {"1 select a from", ""}: "",
	} {
		got := ""
		for _, protocol := range []app.Protocol{SMTP, IMAP, POP3} {
			if apptest.Recognises(t, protocol, opening[0], opening[1]) {
				got += protocol.App.String()
			}
		}
		if got != want {
			t.Errorf("%q is taken for %q", opening, got)
		}
	}
}
