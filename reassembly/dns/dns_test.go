package dns_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/app"
	"weir/reassembly/app/apptest"
	"weir/reassembly/dns"
	"weir/reassembly/event"
	"weir/reassembly/oddity"
)

const (
	question = "\x04Shop\x07example\x00\x00\x01\x00\x01"
	query    = "\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00" + question
)

func answer(kind byte, data string) string {
	return "\xC0\x0C\x00" + string([]byte{kind, 0, 1, 0, 0, 0, 60, 0, byte(len(data))}) + data
}

func response(answers ...string) string {
	return "\x12\x34\x81\x80\x00\x01" + string([]byte{byte(len(answers) >> 8), byte(len(answers)), 0, 0, 0, 0}) + question + strings.Join(answers, "")
}

func framed(message string) string {
	return string([]byte{byte(len(message) >> 8), byte(len(message))}) + message
}

func overUDP(t testing.TB, message string) *apptest.Sink {
	out := apptest.NewSink(t)
	dns.UDP.Open(apptest.Client, out).Data(apptest.Client, []byte(message))
	return out
}

func names(events []event.Event) (all []string) {
	for _, e := range events {
		all = append(all, fmt.Sprintf("%d %s", e.TxID(), e.(*event.DNS).Questions[0].Name))
	}
	return all
}

func TestRecordsAreRead(t *testing.T) {
	out := overUDP(t, response(
		answer(5, "\x03www\xC0\x0C"), answer(1, "\xC0\x00\x02\x01"), answer(28, "\x20\x01"+strings.Repeat("\x00", 14)), answer(99, "unknown"),
		answer(15, "\x00\x0A\xC0\x11"), answer(16, "\x02v=\x01x"), answer(33, "\x00\x01\x00\x02\x01\xBB\xC0\x0C"), answer(6, "\xC0\x0C\xC0\x11"+strings.Repeat("\x00\x00\x00\x07", 5))))
	d := out.Events[0].(*event.DNS)
	var got []string
	for _, r := range d.Answers {
		got = append(got, string(r.Data))
	}
	want := []string{"www.Shop.example", "192.0.2.1", "2001:0000:0000:0000:0000:0000:0000:0000", "", "example", "v=", "x", "", ""}
	if !slices.Equal(got, want) || !d.IsResponse() || d.ID != 0x1234 || d.Answers[7].SRV.Port != 443 || d.Answers[8].SOA.Serial != 7 || out.Oddities != nil {
		t.Errorf("%q, %+v, %v", got, d, out.Oddities)
	}
}

func TestOddQueriesStillGiveTheirNames(t *testing.T) {
	for message, want := range map[string][]string{
		query[:12] + "\x03a.b" + question:                                {"0 a.b.Shop.example"},
		query[:5] + "\x02" + query[6:] + "\x01x\xC0\x0C\x00\x01\x00\x01": {"0 Shop.example", "0 x.Shop.example"},
		query[:7] + "\x09" + query[8:] + "junk":                          {"0 Shop.example"},
		query[:12] + "\xC0\x0C\x00\x01\x00\x01":                          nil,
	} {
		if got := names(overUDP(t, message).Events); !slices.Equal(got, want) {
			t.Errorf("%q: %q", message, got)
		}
	}
}

func TestCompressionCannotBlowUpAMessage(t *testing.T) {
	long := strings.Repeat("\x3E"+strings.Repeat("x", 62), 3) + "\x2F" + strings.Repeat("x", 47)
	message := strings.Replace(response(slices.Repeat([]string{answer(5, "\xC0\x0C")}, 4000)...), question, long+question, 1)
	if out := overUDP(t, message); !slices.Equal(out.Oddities, []oddity.Name{oddity.DNSTooLarge}) || len(out.Events[0].(*event.DNS).Answers) == 4000 {
		t.Errorf("%v", out.Oddities)
	}
}

func TestAStreamIsCutIntoMessages(t *testing.T) {
	reply := framed(response(answer(1, "addr")))
	found := apptest.Run(t, dns.TCP, apptest.C(framed(query)+framed(query)), apptest.S(reply[:40]), apptest.Lose(apptest.S(reply[40:44])), apptest.S(reply[44:]+reply))
	if got := names(found.Events); !slices.Equal(got, []string{"0 Shop.example", "1 Shop.example", "2 Shop.example", "3 Shop.example"}) {
		t.Errorf("%q", got)
	}
}

func TestWhatOnlyBeginsLikeDNSIsPassedOn(t *testing.T) {
	const request = "GET / HTTP/1.1\r\n\r\n"
	if found := apptest.Run(t, dns.TCP, apptest.C(framed(query)+request)); found.Passed[apptest.Client] != request {
		t.Errorf("%q", found.Passed)
	}
}

func TestOtherPortsNeedAWholeMessage(t *testing.T) {
	for _, c := range []struct {
		protocol app.Protocol
		port     uint16
		start    string
		want     bool
	}{
		{dns.UDP, 53, "junk", true}, {dns.UDP, 8053, query, true}, {dns.UDP, 8053, query[:20], false}, {dns.UDP, 5355, query, false},
		{dns.UDP, 123, strings.Repeat("\x00", 48), false},
		{dns.TCP, 53, framed(query)[:14], true}, {dns.TCP, 8053, framed(query)[:14], false}, {dns.TCP, 8053, framed(query), true},
		{dns.TCP, 53, "GET /index.html HTTP/1.1\r\n", false},
	} {
		opening := app.Opening{Flow: apptest.NewSink(t).Flow(), Bytes: [2][]byte{[]byte(c.start)}, FromStart: true}
		opening.Flow.Key.Port[apptest.Server] = c.port
		if client, ok := c.protocol.Recognise(&opening); ok != c.want || client != apptest.Client {
			t.Errorf("%q to port %d: %v", c.start, c.port, ok)
		}
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(query)
	f.Add(response(answer(5, "\x03w.w\xC0\x0C"), answer(16, "\x01x")))
	f.Fuzz(func(t *testing.T, message string) {
		apptest.Recognises(t, dns.UDP, "\x00\x00\x00"+message, "")
		if out := overUDP(t, message); out.Events == nil && out.Oddities == nil {
			t.Error("a message was dropped silently")
		}
		apptest.Run(t, dns.TCP, apptest.C(framed(message)+message))
	})
}

func BenchmarkResponse(b *testing.B) {
	stream, message := dns.UDP.Open(apptest.Client, apptest.NewHasher(b)), []byte(response(answer(5, "\x03www\xC0\x0C"), answer(1, "addr")))
	for b.Loop() {
		stream.Data(apptest.Server, message)
	}
}
