package mail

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
)

const (
	envelope = "MAIL FROM:<a@b>\r\nRCPT TO:<c@d>\r\n"
	rawPart  = "Content-Type: x/y; name=raw\r\n\r\n"
)

var (
	first, second = attachment("a", "one"), attachment("b", "two")
	long          = strings.Repeat("0123456789", 20)
)

type conversation struct {
	turns []Turn
	want  []string
}

func check(t *testing.T, protocol app.Protocol, cases map[string]conversation) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if got := summary(Run(t, protocol, c.turns...)); !slices.Equal(got, c.want) {
				t.Errorf("%q", got)
			}
		})
	}
}

func fuzz(f *testing.F, protocol app.Protocol, cases map[string]conversation) {
	var seeds [][]Turn
	for _, c := range cases {
		seeds = append(seeds, c.turns)
	}
	Fuzz(f, func(t *testing.T, turns []Turn) { Run(t, protocol, turns...) }, seeds...)
}

// losing returns turns that lose the bytes from one offset to another.
func losing(turn Turn, start, end int) []Turn {
	return []Turn{{From: turn.From, Text: turn.Text[:start]}, {From: turn.From, Text: turn.Text[start:end], Lost: true}, {From: turn.From, Text: turn.Text[end:]}}
}

// holed returns a conversation with a gap in the second line of a message's first attachment.
func holed(frame func(message string) Turn) conversation {
	turn := frame(mixed("b", attachment("a", long), second))
	start := strings.Index(turn.Text, wrapped(long, 76)) + 78
	return conversation{losing(turn, start, start+5), []string{"a=" + long[:57] + long[114:] + " file.gap", "b=two"}}
}

func chunk(text, last string) string { return fmt.Sprintf("BDAT %d%s\r\n%s", len(text), last, text) }

var smtpCases = map[string]conversation{
	"pipelined, one side": {[]Turn{C(envelope + "DATA\r\n" + first + ".\r\n" + envelope + "data\r\n" + second + ".\r\n")}, []string{"a=one", "b=two"}},
	"stuffed dots":        {[]Turn{C("DATA\r\n" + rawPart + "..\r\n..a.\r\n.\rb\r\n.\r\n")}, []string{"raw=.\r\n.a.\r\n\rb\r\n"}},
	"recipient refused":   {[]Turn{C(envelope + "DATA\r\n"), S("250 a\r\n550 b\r\n354 c\r\n"), C(first + ".\r\n")}, []string{"a=one"}},
	"DATA refused":        {[]Turn{C("DATA\r\n"), S("554 no\r\n"), C("RSET\r\n" + envelope + "DATA\r\n" + first + ".\r\n")}, []string{"a=one"}},
	"midstream":           {[]Turn{S("354 go\r\n"), C(first + ".\r\n")}, []string{"a=one"}},
	"cut short":           {[]Turn{C("DATA\r\n" + first)}, []string{"a=one file.cut_short"}},
	"chunks":              {[]Turn{C(chunk(rawPart[:9], "") + chunk(rawPart[9:]+"\r\n.\r\n", "") + chunk("", " last") + chunk(first, " LAST"))}, []string{"raw=\r\n.\r\n", "a=one"}},
	"chunks given up":     {[]Turn{C(chunk(first, "") + "RSET\r\n")}, []string{"a=one file.cut_short"}},
	"decrypted by mirror": {[]Turn{C("STARTTLS\r\n"), S("220 go\r\n"), C("EHLO x\r\nDATA\r\n" + first + ".\r\n")}, []string{"a=one"}},
	"false end":           {[]Turn{C("DATA\r\n\r\ntext\n.\n" + first + ".\r\n")}, []string{"a=one"}},
	"gap in data":         holed(func(m string) Turn { return C("DATA\r\n" + m + ".\r\n") }),
	"gap in a chunk":      holed(func(m string) Turn { return C(chunk(m, " LAST")) }),
	"end lost":            {[]Turn{C("DATA\r\n" + first), Lose(C(".\r\n")), C(envelope + "DATA\r\n" + second + ".\r\n")}, []string{"a=one file.gap", "b=two"}},
	"DATA lost":           {[]Turn{C(envelope), Lose(C("DATA\r\n")), C(first + ".\r\n")}, []string{"a=one"}},
}

func TestSMTP(t *testing.T) { check(t, SMTP, smtpCases) }
func FuzzSMTP(f *testing.F) { fuzz(f, SMTP, smtpCases) }

func TestSMTPEventHoldsTheEnvelopeAndNoCredentials(t *testing.T) {
	found := Run(t, SMTP, C("EHLO me\r\nAUTH LOGIN\r\nc2VjcmV0\r\nMAIL FROM: <a@b> AUTH=secret\r\nRCPT TO:c@d NOTIFY=NEVER\r\nDATA\r\n"+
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
	"pipelined": {[]Turn{C("LIST\r\nRETR 9\r\nTOP 1 1\r\nRETR 2\r\n"), S("+OK\r\n1 20\r\n.\r\n-ERR\r\n+OK\r\n" + first + ".\r\n+OK 2\r\n" + second + ".\r\n")},
		[]string{"a=one file.cut_short", "b=two"}},
	"one side": {[]Turn{S("+OK hi\r\n+ \r\n+OK\r\n" + rawPart + "+OK\r\n..\r\n.\r\n")}, []string{"raw=+OK\r\n.\r\n"}},
	"gap":      holed(func(m string) Turn { return S("+OK\r\n" + m + ".\r\n") }),
	"end lost": {[]Turn{S("+OK\r\n" + first), Lose(S(".\r\n")), S("+OK\r\n" + second + ".\r\n")}, []string{"a=one file.gap", "b=two"}},
}

func TestPOP3(t *testing.T) { check(t, POP3, pop3Cases) }
func FuzzPOP3(f *testing.F) { fuzz(f, POP3, pop3Cases) }

func counted(text string) string { return fmt.Sprintf("{%d}\r\n%s", len(text), text) }

func fetch(item, text string) Turn {
	return S("* 1 FETCH (UID 9 " + item + " " + counted(text) + ")\r\n")
}

var structure = S(`* 1 FETCH (BODYSTRUCTURE (("TEXT" "PLAIN" NIL NIL NIL "7BIT" 5 1 NIL NIL)` +
	`("TEXT" "CSV" ("NAME" "x") NIL NIL "QUOTED-PRINTABLE" 5 1 NIL ("ATTACHMENT" ("FILENAME" "a (\"1\")")))` +
	`("MESSAGE" "RFC822" NIL NIL NIL "7BIT" 9 (NIL "(") ("X" "Y" ("NAME" "b") NIL NIL "BASE64" 4) 1) "MIXED" ("BOUNDARY" "b")))` + "\r\n")

var imapCases = map[string]conversation{
	"several literals": {[]Turn{S("* 1 FETCH (BODY[HEADER.FIELDS (TO)] " + counted(first) + " rfc822 " + counted(second) + ")\r\n")}, []string{"b=two"}},
	"no literal":       {[]Turn{S("* OK text {900}\r\n"), fetch("BODY[]", first)}, []string{"a=one"}},
	"known parts":      {[]Turn{structure, fetch("BODY[1]", "Hello"), fetch("BODY[2]", "o=6Ee"), fetch("BODY[3.1]", "dHdv"), fetch("BINARY[2]", "=41")}, []string{`a ("1")=one`, "b=two", `a ("1")==41`}},
	"renumbered":       {[]Turn{structure, S("* 1 EXPUNGE\r\n"), fetch("BODY[2]", "o=6Ee")}, []string{"=o=6Ee"}},
	"unknown parts": {[]Turn{fetch("BODY[1]", "Hello"), fetch("BODY[2]", wrapped(long, 76)), fetch("BODY[3]", first), fetch("BODY[TEXT]", "--b\r\n"+second+"--b--")},
		[]string{"=" + long, "a=one", "b=two"}},
	"slices":                 {[]Turn{C("a1 FETCH 1 BODY[]<0.50>\r\na2 FETCH 1 BODY[]<50.50>\r\n"), fetch("BODY[]<0>", first[:50]), fetch("BODY[]<50>", first[50:])}, []string{"a=one"}},
	"slices of a known size": {[]Turn{fetch(fmt.Sprint("RFC822.SIZE ", len(first), " BODY[]<0>"), first[:50]), fetch("BODY[]<50>", first[50:])}, []string{"a=one"}},
	"a preview":              {[]Turn{fetch("BODY[]<0>", first), fetch("BODY[]<0>", second)}, []string{"a=one file.cut_short", "b=two file.cut_short"}},
	"append": {[]Turn{C("a1 LOGIN " + counted(program) + " x\r\na2 append " + counted("Sent") + " () " + counted(first) + " " + strings.Replace(counted(second), "}", "+}", 1) + "\r\n")},
		[]string{"a=one", "b=two"}},
	"append refused": {[]Turn{C("a1 APPEND x {900}\r\n"), S("a1 NO [TRYCREATE]\r\n"), C("a2 APPEND y " + counted(first) + "\r\n")}, []string{"a=one"}},
	"gap":            holed(func(m string) Turn { return fetch("BODY[]", m) }),
}

func TestIMAP(t *testing.T) { check(t, IMAP, imapCases) }
func FuzzIMAP(f *testing.F) { fuzz(f, IMAP, imapCases) }

func TestCompressedIMAPIsReported(t *testing.T) {
	for reply, want := range map[string][]oddity.Name{"OK": {oddity.IMAPCompressed}, "NO": nil} {
		if got := Run(t, IMAP, C("a1 COMPRESS DEFLATE\r\n"), S("a1 "+reply+" so\r\n")).Oddities; !slices.Equal(got, want) {
			t.Errorf("%s: %v", reply, got)
		}
	}
}

func TestTLSGoesToAnInnerConversation(t *testing.T) {
	const hello = "\x16\x03\x01"
	for turns, protocol := range map[[2]string]app.Protocol{{"STARTTLS\r\n", "220 go\r\n"}: SMTP, {"a1 STARTTLS\r\n", "a1 OK\r\n"}: IMAP, {"STLS\r\n", "+OK\r\n"}: POP3} {
		if got := Run(t, protocol, C(turns[0]), S(turns[1]), C(hello), S(hello)).Passed; got != [2]string{hello, hello} {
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
			if Recognises(t, protocol, opening[0], opening[1]) {
				got += protocol.App.String()
			}
		}
		if got != want {
			t.Errorf("%q is taken for %q", opening, got)
		}
	}
}
