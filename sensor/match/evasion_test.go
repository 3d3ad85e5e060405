package match_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

// hidingPlace is a rule on a secret, and the turns of a conversation that holds it among some padding.
type hidingPlace struct {
	options string
	turns   func(r *rand.Rand, secret, before, after string) []string
	// roomy is set if the padding may fill several windows.
	roomy bool
}

func asked(start, body string, fields ...string) []string {
	return []string{message(start, body, fields...), plainReply}
}

func inBody(reply func(r *rand.Rand, body string) string) func(*rand.Rand, string, string, string) []string {
	return func(r *rand.Rand, secret, before, after string) []string {
		return []string{plainRequest, reply(r, before+secret+after)}
	}
}

func inField(before, after []string) func(*rand.Rand, string, string, string) []string {
	return func(_ *rand.Rand, secret, pad, _ string) []string {
		return asked("GET / HTTP/1.1", "", slices.Concat([]string{"Host: h", "Pad: " + pad}, before, []string{"X: " + secret}, after)...)
	}
}

// hidingPlaces have SECRET for the secret, and FIRST and LAST for its halves.
var hidingPlaces = []hidingPlace{
	{`tcp content:"SECRET";`, func(_ *rand.Rand, secret, before, after string) []string { return []string{before + secret + after} }, true},
	{`tcp content:"FIRST"; pcre:"/^LAST/R";`, inBody(sized), true},
	{`http file.data; content:"SECRET";`, inBody(sized), true},
	{`http file.data; content:"FIRST"; content:"LAST"; distance:0; within:90;`, inBody(sized), true},
	{`http file.data; content:"SECRET"; nocase;`, inBody(chunked), true},
	{`http file.data; content:"SECRET";`, inBody(chunked), false},
	{`http http.stat_code; content:"200"; file.data; pcre:"/SECRET/";`, inBody(func(_ *rand.Rand, body string) string { return gzipped(body) }), true},
	{`http http.method; content:"POST"; http.request_body; content:"SECRET";`, func(_ *rand.Rand, secret, before, after string) []string {
		return asked("POST / HTTP/1.1", before+secret+after, "Host: h")
	}, true},
	{`http http.uri; content:"SECRET";`, func(_ *rand.Rand, secret, before, _ string) []string {
		return asked(fmt.Sprintf("GET /%s/%%%x%s HTTP/1.1", before, secret[0], secret[1:]), "", "Host: h")
	}, false},
	{`http http.user_agent; content:"SECRET";`, func(_ *rand.Rand, secret, before, after string) []string {
		return asked("GET / HTTP/1.1", "", "Host: h", "uSER-agent: "+before+secret+after)
	}, false},
	{`http http.header; content:"X|3a| SECRET";`, inField(nil, nil), false},
	{`http http.header; content:"A|3a| a|0d 0a|X|3a| SECRET";`, inField([]string{"A: a", "Cookie: between"}, nil), false},
	{`http http.header; content:"A|3a| a|0d 0a|X|3a| SECRET";`, inField([]string{"A:\ta"}, nil), false},
	{`http http.header; content:"SECRET, b";`, inField(nil, []string{"A: a", "x: b"}), false},
	{`http http.start; content:"SECRET b";`, inField(nil, []string{" b"}), false},
	{`http content:"SECRET"; http.method; content:"GET";`, inField(nil, nil), false},
	{`http http.header.raw; content:"SECRET";`, func(_ *rand.Rand, secret, _, _ string) []string {
		return []string{plainRequest + message("GET / HTTP/1.1", "", "X: "+secret), plainReply + plainReply}
	}, false},
}

func sized(_ *rand.Rand, body string) string { return message("HTTP/1.1 200 OK", body) }

func chunked(r *rand.Rand, body string) string { return inChunks(cut(r, body, 400+len(body)/8)...) }

func cut(r *rand.Rand, text string, most int) (pieces []string) {
	for text != "" {
		size := min(1+r.IntN(most), len(text))
		pieces, text = append(pieces, text[:size]), text[size:]
	}
	return pieces
}

// mangled sends a turn in pieces that may overlap, come out of order and be fragmented.
func mangled(r *rand.Rand, c *synth.Conn, from packet.Side, turn string) (frames [][]byte) {
	const headers = 14 + 20
	most, start, disorderly := []int{12, 150, synth.MSS, 20000}[r.IntN(4)]+len(turn)/100, 0, r.IntN(2) == 0
	for _, piece := range cut(r, turn, most) {
		back := min(start, r.IntN(2)*r.IntN(9))
		frame := c.SegmentAt(from, c.Next[from]+uint32(start-back), packet.ACK|packet.PSH*uint8(r.IntN(2)), []byte(turn[start-back:start+len(piece)]))
		if start += len(piece); r.IntN(8) > 0 || len(piece) < 8 {
			frames = append(frames, frame)
			continue
		}
		source, destination, segment, id := c.Ends[from].Addr(), c.Ends[from.Peer()].Addr(), frame[headers:], uint16(r.Uint32())
		frames = append(frames, synth.Fragment(source, destination, id, 24, segment[24:], false), synth.Fragment(source, destination, id, 0, segment[:24], true))
	}
	for i := 1; i < len(frames) && disorderly; i++ {
		other := max(i-r.IntN(4), 0)
		frames[i], frames[other] = frames[other], frames[i]
	}
	c.Next[from] += uint32(len(turn))
	return append(frames, c.Segment(from.Peer(), packet.ACK, nil))
}

func TestAMatchCannotBeHidden(t *testing.T) {
	const secretsEach = 30
	r := rand.New(rand.NewPCG(5, 6))
	var rules strings.Builder
	var frames [][]byte
	for n := range secretsEach * len(hidingPlaces) {
		place, secret := hidingPlaces[n%len(hidingPlaces)], ""
		for range []int{8, 14, 70, 120}[r.IntN(4)] {
			secret += string(rune('b' + r.IntN(25)))
		}
		rules.WriteString(wholeRule(strings.NewReplacer("SECRET", secret, "FIRST", secret[:len(secret)/2], "LAST", secret[len(secret)/2:]).Replace(place.options), n+1))
		before := 1 + r.IntN(400)
		if place.roomy && r.IntN(3) == 0 {
			// These are where windows slide.
			before = []int{8 << 10, 32 << 10, 64 << 10, 112 << 10}[r.IntN(4)] - r.IntN(len(secret))
		}
		c := synth.NewConn(uint32(n))
		frames = append(frames, c.Open()...)
		for i, turn := range place.turns(r, secret, padding(before), padding(1+r.IntN(before))) {
			frames = append(frames, mangled(r, c, packet.Side(i%2), turn)...)
		}
		frames = append(frames, c.Close()...)
	}
	alerts, _ := newSite(t, map[string]string{"test.rules": rules.String()}, frames).weir(2)
	for n := range secretsEach * len(hidingPlaces) {
		if got := alerts[sighting{n + 1, n}]; got != 1 {
			t.Errorf("flow %d gave %d alerts for %s", n, got, hidingPlaces[n%len(hidingPlaces)].options)
		}
	}
}

// A body is searched by its own filter or by its stream's, and they look for different bytes of a lead.
func TestALeadIsFoundWhereTheSearchOfABodyChangesHands(t *testing.T) {
	const flows = 200
	r := rand.New(rand.NewPCG(7, 8))
	var rules strings.Builder
	var frames [][]byte
	for n := range flows {
		secret := fmt.Sprintf("%x", []uint64{r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64()})
		rules.WriteString(wholeRule(`http file.data; content:"`+secret+`";`, n+1) + wholeRule(`tcp content:"`+strings.ToUpper(secret)+`";`, flows+n+1))
		reply, c := inChunks("-", padding(300)+secret), synth.NewConn(uint32(n))
		start := strings.Index(reply, secret)
		split, end := start+1+r.IntN(len(secret)-1), start+len(secret)
		pieces := []string{reply[:split], reply[split:end], reply[end:]}
		if n%2 == 0 {
			pieces = []string{reply[:start-100], reply[start-100 : split], reply[split:]}
		}
		frames = slices.Concat(frames, c.Open(), c.Send(synth.Client, []byte(plainRequest)))
		for _, piece := range pieces {
			frames = append(frames, c.Send(synth.Server, []byte(piece))...)
		}
	}
	if alerts, _ := newSite(t, map[string]string{"test.rules": rules.String()}, frames).weir(1); len(alerts) != flows {
		t.Errorf("%d of %d flows alerted", len(alerts), flows)
	}
}

func TestAHandshakeThatIsCutWhereItLooksEncryptedIsStillRead(t *testing.T) {
	hello := handshake("a\x17\x03.example", 0, 2024)[0]
	at := strings.Index(hello, "\x17\x03.example")
	alerts, _ := newSite(t, map[string]string{"test.rules": wholeRule(`tcp content:"|18 03 02 00 03 01|";`, 1)}, segments(hello[:at], hello[at:], "\x18\x03\x02\x00\x03\x01\x40\x00")(0)).weir(1)
	if alerts[sighting{1, 0}] != 1 {
		t.Error(alerts)
	}
}

func TestDecoysBeforeAMatchDoNotExhaustItsRule(t *testing.T) {
	rules := wholeRule(`http http.request_body; content:"a"; content:"b"; within:2;`, 1) + wholeRule(`http http.request_body; pcre:"/(\w+\s?)+=1/";`, 2)
	alerts, report := newSite(t, map[string]string{"test.rules": rules}, post(strings.Repeat("a", 40000)+"! ab=1")(0)).weir(1)
	if len(alerts) != 2 || len(report.Oddities) != 0 {
		t.Error(alerts, report.Oddities)
	}
}
