package lines

import (
	"strings"
	"testing"

	"weir/reassembly/app"
	. "weir/reassembly/app/apptest"
	"weir/reassembly/packet"
)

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

func converse(t *testing.T, turns ...Turn) (lines []string, found Found) {
	t.Helper()
	var last *echo
	found = Run(t, app.Protocol{Open: func(_ packet.Side, out app.Sink) app.Stream {
		last = new(echo)
		last.session.Start(last, out)
		return &last.session
	}}, turns...)
	return last.lines, found
}

func TestALongLineLosesOnlyItsMiddle(t *testing.T) {
	got, _ := converse(t, C("head"+strings.Repeat("x", 2*MaxLine)+"{5}\r\nnext\n"))
	if len(got) != 2 || len(got[0]) != MaxLine+keptTail || got[0][:4] != "head" || !strings.HasSuffix(got[0], "{5}\r\n") || got[1] != "next\n" {
		t.Errorf("%d lines: %.20q", len(got), got)
	}
}

func TestOnlyAHandshakeThatWasAskedForSwitchesToTLS(t *testing.T) {
	const hello = "\x16\x03\x01hello\n"
	for name, c := range map[string]struct {
		turns  []Turn
		passed [2]string
	}{
		"asked for":       {[]Turn{C("STARTTLS\r\n"), S("go\r\n"), C(hello), S("reply")}, [2]string{hello, "reply"}},
		"one side":        {[]Turn{S("go\r\n" + hello)}, [2]string{"", hello}},
		"not asked for":   {turns: []Turn{S("hi\r\n"), C(hello)}},
		"decrypted after": {turns: []Turn{C("STARTTLS\r\n"), S("go\r\n"), C("EHLO x\r\n")}},
	} {
		if _, found := converse(t, c.turns...); found.Passed != c.passed {
			t.Errorf("%s: passed on %q", name, found.Passed)
		}
	}
}
