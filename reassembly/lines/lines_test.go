package lines

import (
	"strings"
	"testing"

	"weir/reassembly/app"
	"weir/reassembly/app/apptest"
	"weir/reassembly/packet"
)

var client, server = apptest.C, apptest.S

type echo struct {
	session Session
	lines   []string
}

func (e *echo) Bulk(packet.Side, []byte) int { return 0 }
func (e *echo) Gap(packet.Side, int64)       {}
func (e *echo) Close()                       {}
func (e *echo) Held() int                    { return 0 }

func (e *echo) Line(_ packet.Side, line []byte) {
	e.lines, e.session.Upgrading = append(e.lines, string(line)), e.session.Upgrading || HasPrefix(line, "starttls")
}

func converse(t *testing.T, turns ...apptest.Turn) (lines []string, found apptest.Found) {
	t.Helper()
	var last *echo
	found = apptest.Run(t, app.Protocol{Open: func(_ packet.Side, out app.Sink) app.Stream {
		last = new(echo)
		last.session.Start(last, out)
		return &last.session
	}}, turns...)
	return last.lines, found
}

func TestALongLineLosesOnlyItsMiddle(t *testing.T) {
	got, _ := converse(t, client("head"+strings.Repeat("x", 2*MaxLine)+"{5}\r\nnext\n"))
	if len(got) != 2 || len(got[0]) != MaxLine+keptTail || got[0][:4] != "head" || !strings.HasSuffix(got[0], "{5}\r\n") || got[1] != "next\n" {
		t.Errorf("%d lines: %.20q", len(got), got)
	}
}

func TestOnlyAHandshakeThatWasAskedForSwitchesToTLS(t *testing.T) {
	const hello = "\x16\x03\x01hello\n"
	for name, c := range map[string]struct {
		turns  []apptest.Turn
		passed [2]string
	}{
		"asked for":       {[]apptest.Turn{client("STARTTLS\r\n"), server("go\r\n"), client(hello), server("reply")}, [2]string{hello, "reply"}},
		"one side":        {[]apptest.Turn{server("go\r\n" + hello)}, [2]string{"", hello}},
		"not asked for":   {turns: []apptest.Turn{server("hi\r\n"), client(hello)}},
		"decrypted after": {turns: []apptest.Turn{client("STARTTLS\r\n"), server("go\r\n"), client("EHLO x\r\n")}},
	} {
		if _, found := converse(t, c.turns...); found.Passed != c.passed {
			t.Errorf("%s: passed on %q", name, found.Passed)
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add("USER a\r\n220-one\n\r\nunfinished")
	verbs := NewVerbs("USER X-A")
	f.Fuzz(func(t *testing.T, text string) {
		got, found := converse(t, client(text))
		for _, line := range got {
			verb, _ := verbs.Cut([]byte(line))
			if code := WordedCode([]byte(line)); !HasPrefix([]byte(line), verb) || code > 999 || strings.IndexByte(line, '\n') != len(line)-1 {
				t.Fatalf("verb %q and code %d in %q", verb, code, line)
			}
		}
		if rest, ok := strings.CutPrefix(text, strings.Join(got, "")+found.Passed[apptest.Client]); len(text) <= MaxLine && (!ok || strings.Contains(rest, "\n")) {
			t.Fatalf("got %q, and passed on %q", got, found.Passed)
		}
	})
}
