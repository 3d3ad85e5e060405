package match_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	"weir/detectors/finding"
	"weir/detectors/plugin"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/reassembly/synth"
	"weir/rules/signature"
	"weir/rules/verdict"
	"weir/sensor/config"
	"weir/sensor/match"
)

func load(t testing.TB, rules ...string) *match.Rules {
	t.Helper()
	text := ""
	for i, rule := range rules {
		text += wholeRule(rule, i+1)
	}
	loaded, err := match.Load(&config.Rules{Files: []string{newSite(t, map[string]string{"test.rules": text}, nil).folder}}, config.HomeNet{"any"}, func(line string) { t.Error(line) })
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// bench gives one TCP flow to a Matcher, as reassembly would.
type bench struct {
	*match.Matcher
	flow   flow.Flow
	hits   []uint32
	blocks int
	odd    oddity.Name
	latest weak.Pointer[signature.Rule]
}

func newBench(t testing.TB, app flow.App, rules ...string) *bench {
	b := &bench{flow: flow.Flow{Key: packet.Key{Proto: packet.TCP, Version: 4, Port: [2]uint16{40000, 7777}}, App: app}}
	b.Matcher = load(t, rules...).NewMatcher(b)
	return b
}

func (b *bench) Hits(_ *flow.Flow, _ packet.Side, _ *http1.Transaction, _ event.Event, hits []match.Hit) {
	for _, hit := range hits {
		b.hits, b.latest = append(b.hits, hit.Rule.SID), weak.Make(hit.Rule)
	}
}

func (b *bench) Block(*flow.Flow, packet.Side, signature.Action) { b.blocks++ }
func (b *bench) Oddity(_ *flow.Flow, name oddity.Name, _ bool)   { b.odd = name }
func (b *bench) InOrder(_ *flow.Flow, change func())             { change() }

// send gives a packet with no PSH flag, and calls parse where a parser would read it.
func (b *bench) send(from packet.Side, data string, parse ...func([]byte)) {
	b.flow.Current.Serial++
	b.flow.PayloadBytes += uint64(len(data))
	p := &packet.Packet{Key: b.flow.Key, From: from, Flags: packet.ACK, Stamp: b.flow.Current, Seq: uint32(b.flow.Current.Serial), Payload: []byte(data)}
	b.Stream(&b.flow, from, p.Payload)
	for _, read := range parse {
		read(p.Payload)
	}
	b.Packet(&b.flow, p)
}

func TestADropIsKnownOnThePacketThatCompletesIt(t *testing.T) {
	b := newBench(t, flow.HTTP, `drop tcp any any -> any any (flow:to_server; content:"attack";`, `reject http any any -> any any (file.data; content:"payload";`)
	body := b.Content(&b.flow, synth.Server, &http1.Transaction{})
	write := func(data []byte) { _, _ = body.Write(data) }
	for i, step := range []func(){
		func() { b.send(synth.Client, "an att") }, func() { b.send(synth.Client, "ack") },
		func() { b.send(synth.Server, "a pay", write) }, func() { b.send(synth.Server, "load", write) },
	} {
		if step(); b.blocks != (i+1)/2 || len(b.hits) != b.blocks {
			t.Fatalf("after packet %d: %d blocks, hits %v", i+1, b.blocks, b.hits)
		}
	}
}

func TestATrickleIntoACostlyWindowDelaysItsDrop(t *testing.T) {
	rules := slices.Repeat([]string{`drop http any any -> any any (file.data; content:"a common lead"; content:"end";`}, 500)
	b := newBench(t, flow.HTTP, rules...)
	body := b.Content(&b.flow, synth.Server, &http1.Transaction{})
	write := func(data []byte) { _, _ = body.Write(data) }
	b.send(synth.Server, "a common lead"+strings.Repeat("eXd", 13000), write)
	for i := 0; i < 20000 && b.odd == ""; i++ {
		b.send(synth.Server, "-", write)
	}
	if b.send(synth.Server, "end", write, func([]byte) { body.Close() }); b.odd != match.BlockDelayed || b.blocks != 1 {
		t.Errorf("%d blocks, with the oddity %q", b.blocks, b.odd)
	}
}

func TestADetectionFilterDelaysADrop(t *testing.T) {
	b := newBench(t, flow.Unknown, `drop tcp-pkt any any -> any any (content:"try"; detection_filter: track by_src, count 2, seconds 60;`)
	for i := range 4 {
		if b.send(synth.Client, "try"); b.blocks != max(i-1, 0) {
			t.Fatalf("%d blocks after %d packets", b.blocks, i+1)
		}
	}
}

func TestAFlowIsWantedWhileARuleCouldMatch(t *testing.T) {
	const handshake, encrypted = "\x16\x03\x03", "\x17\x03\x03"
	for _, c := range []struct {
		rule, last string
		want       bool
	}{
		{`tcp content:"a";`, handshake, true},
		{`tcp content:"a";`, encrypted, false},
		{`tcp dsize:>100;`, encrypted, true},
		{`tcp flags:S;`, handshake, false},
		{`alert tcp any any -> any 25 (content:"a";`, handshake, false},
		{`http content:"a";`, handshake, false},
		{`tls tls.sni; content:"a";`, handshake, false},
		{`pass tcp any any -> any any (content:"|16 03|";`, handshake, false},
	} {
		b := newBench(t, flow.TLS, c.rule)
		b.send(synth.Client, handshake)
		if b.send(synth.Server, c.last); b.Wants(&b.flow) != c.want {
			t.Errorf("%s after %q: wanted is not %t", c.rule, c.last, c.want)
		}
	}
}

func TestFlowbitsAndTheStreamOutlastAReload(t *testing.T) {
	b := newBench(t, flow.Unknown, `tcp content:"later";`, `tcp-pkt content:"one"; flowbits:set,seen; noalert;`)
	b.send(synth.Client, "one later tw")
	b.Matcher = load(t, `tcp content:"two"; flowbits:isset,seen;`).NewMatcher(b)
	b.send(synth.Client, "o")
	if b.FlowEnd(&b.flow); !slices.Equal(b.hits, []uint32{1}) {
		t.Error(b.hits)
	}
}

func TestAMatchDoesNotDependOnHowABodyIsCutUp(t *testing.T) {
	const long = "a lead that is long enough to lie in several chunks and segments"
	rules := wholeRule(`http file.data; content:"`+long+`";`, 1) + wholeRule(`http file.data; content:"short"; content:"!"; within:1;`, 2) + wholeRule(`http file.data; content:"St"; depth:2;`, 3)
	body := "St" + padding(150) + long + padding(20) + "short!" + padding(9)
	r := rand.New(rand.NewPCG(1, 2))
	const flows = 200
	var frames [][]byte
	for n := range uint32(flows) {
		reply, c := message("HTTP/1.1 200 OK", body), synth.NewConn(n)
		if n%2 == 0 {
			reply = inChunks(cut(r, body, 1+r.IntN(200))...)
		}
		frames = slices.Concat(frames, c.Open(), c.Send(synth.Client, []byte(plainRequest)))
		for _, piece := range cut(r, reply, 1+r.IntN(60)) {
			frames = append(frames, c.Send(synth.Server, []byte(piece))...)
		}
	}
	// A few leads are looked for in another way than many.
	for _, others := range []string{"", wholeRule(`http file.data; content:"absent";`, 4) + wholeRule(`http file.data; content:"also absent";`, 5)} {
		alerts, _ := newSite(t, map[string]string{"test.rules": rules + others}, frames).weir(2)
		for i := range 3 * flows {
			if want := (sighting{1 + i%3, i / 3}); alerts[want] != 1 {
				t.Errorf("%+v came %d times", want, alerts[want])
			}
		}
	}
}

func TestAWindowsEdgesAreNotItsBodys(t *testing.T) {
	rules, want := "", map[sighting]int{}
	for i, c := range []struct {
		options string
		matches bool
	}{
		{`pcre:"/^START/";`, true}, {`pcre:"/^-/";`, false}, {`pcre:"/-/A";`, false}, {`pcre:"/^-|absent/";`, false},
		{`pcre:!"/^START/"; content:"-";`, false}, {`pcre:"/END$/";`, true}, {`pcre:"/--$/";`, false},
		{`content:"START"; content:!"END"; endswith;`, false}, {`content:"END"; content:!"-"; endswith;`, true},
	} {
		if rules += wholeRule("http file.data; "+c.options, i+1); c.matches {
			want[sighting{i + 1, 0}] = 1
		}
	}
	if alerts, _ := newSite(t, map[string]string{"test.rules": rules}, download("START"+padding(200000)+"END")(0)).weir(1); !maps.Equal(alerts, want) {
		t.Error(alerts)
	}
}

func TestARawMatchOutlastsTheEndOfAnEarlierRequestInItsSegment(t *testing.T) {
	var frames [][]byte
	for n, first := range []string{plainRequest, message("POST / HTTP/1.1", "a=1", "Host: h")} {
		frames = append(frames, segments(first+"GET / HTTP/1.1\r\nX: UNION ", "SELECT 1\r\n\r\n")(uint32(n))...)
	}
	alerts, _ := newSite(t, map[string]string{"test.rules": wholeRule(`tcp content:"UNION SELECT";`, 1)}, frames).weir(1)
	if alerts[sighting{1, 0}] != 1 || alerts[sighting{1, 1}] != 1 {
		t.Error(alerts)
	}
}

func TestASlowExpressionIsBarredFromItsFlowAloneAndForAWhile(t *testing.T) {
	b := newBench(t, flow.Unknown, `tcp-pkt pcre:"/^(\w+\s?)+\1$/";`, `tcp-pkt pcre:"/==\d/";`)
	const fits = "abab"
	for range 4 {
		b.send(synth.Client, strings.Repeat("c", 100)+"!")
	}
	b.send(synth.Client, fits)
	if b.send(synth.Client, "==1"); !slices.Equal(b.hits, []uint32{2}) {
		t.Fatalf("only the quick expression should still run, but the hits are %v", b.hits)
	}
	spent := b.flow.Matching
	b.flow.Matching = nil
	b.send(synth.Client, fits)
	b.flow.Matching = spent
	b.flow.Current.Time += int64(2 * time.Minute)
	if b.send(synth.Client, fits); !slices.Equal(b.hits, []uint32{2, 1, 1}) {
		t.Errorf("another flow, and this one later, should be searched, but the hits are %v", b.hits)
	}
}

func TestAReloadWakesAnIdleFlow(t *testing.T) {
	b := newBench(t, flow.TLS, `tcp-pkt content:"|16 03|"; flowbits:set,seen; noalert;`)
	b.send(synth.Client, "\x16\x03\x03")
	if b.send(synth.Server, "\x17\x03\x03"); b.Wants(&b.flow) {
		t.Fatal("no rule can match, yet the flow is wanted")
	}
	if b.Matcher = load(t, `tcp dsize:4; flowbits:isset,seen;`).NewMatcher(b); !b.Wants(&b.flow) {
		t.Fatal("the new rule could match, yet the flow is not wanted")
	}
	if b.send(synth.Server, "more"); !slices.Equal(b.hits, []uint32{1}) {
		t.Error(b.hits)
	}
}

func TestAHandshakeCountsAsMemory(t *testing.T) {
	b := newBench(t, flow.TLS, `tls tls.sni; content:"a";`)
	b.Event(&b.flow, synth.Client, &event.TLS{Certificate: &event.Certificate{Chain: [][]byte{make([]byte, 20000), make([]byte, 30000)}}})
	if held := b.Held(&b.flow); held < 50000 {
		t.Error(held)
	}
}

func TestGivingUpOnARuleIsCounted(t *testing.T) {
	rules := wholeRule(`http http.uri; pcre:"/^\/(\w+\s?)+\1$/";`, 1) + wholeRule(`http http.request_body; content:"a"; content:"a"; within:99; content:"a"; within:99; content:"b"; within:2;`, 2)
	frames := slices.Concat(get("/"+strings.Repeat("c", 100)+"!")(1), post("b"+strings.Repeat("a", 1000))(2))
	if _, report := newSite(t, map[string]string{"test.rules": rules}, frames).weir(1); report.Oddities[string(match.RegexpLimit)] != 1 || report.Oddities[string(match.RetryLimit)] != 1 {
		t.Error(report.Oddities)
	}
}

func TestModelsSettleRules(t *testing.T) {
	sure := finding.Finding{Detector: "payload", Threat: &plugin.Threat{Class: "xss", Sid: 1990002}, Score: 0.99, Threshold: 0.9, Alerts: true}
	doubtful := finding.Finding{Detector: "payload", Threat: &plugin.Threat{Class: "sqli", Sid: 1990001}, Score: 0.6, Threshold: 0.9}
	kin := finding.Finding{Detector: "family", Threat: &plugin.Threat{Class: "executable"}, Family: "Zbot", Score: 0.9, Threshold: 0.5}
	for _, c := range []struct {
		rule     string
		findings []finding.Finding
		want     []uint32
	}{
		{`http ml.score:payload,>0.5;`, []finding.Finding{doubtful}, []uint32{1}},
		{`http ml.score:payload,>0.6;`, []finding.Finding{doubtful}, nil},
		{`http ml.score:codebert,>0.5;`, []finding.Finding{doubtful}, nil},
		{`http ml.score:payload,<0.7;`, []finding.Finding{doubtful, sure}, []uint32{1990002}},
		{`http ml.score:payload,<0.7;`, nil, []uint32{1}},
		{`http http.uri; content:"/other"; ml.score:payload,>0.5;`, []finding.Finding{doubtful}, nil},
		{`http http.uri; content:"/page"; ml.class:sqli,xss;`, []finding.Finding{sure}, []uint32{1990002, 1}},
		{`http ml.class:sqli;`, []finding.Finding{doubtful}, nil},
		{`http ml.class:sqli; ml.score:payload,>=0.6;`, []finding.Finding{doubtful}, []uint32{1}},
		{`http ml.family:zbot;`, []finding.Finding{kin}, []uint32{1}},
		{`http ml.family:emotet;`, []finding.Finding{kin}, nil},
		{`http http.uri; content:"/page";`, []finding.Finding{sure}, []uint32{1990002, 1}},
		{`pass http any any -> any any (http.uri; content:"/page";`, []finding.Finding{sure}, nil},
		{`pass http any any -> any any (ml.class:xss;`, []finding.Finding{sure}, nil},
		{`pass http any any -> any any (ml.class:sqli;`, []finding.Finding{sure}, []uint32{1990002}},
	} {
		b, tx := newBench(t, flow.HTTP, c.rule), &http1.Transaction{Request: subject.Request{Method: []byte("GET"), Target: []byte("/page")}}
		b.Head(&b.flow, synth.Client, tx)
		alerts, _ := match.Settle(b.Request(&b.flow, tx), c.findings, verdict.Decide(c.findings, nil))
		var got []uint32
		for i, alert := range alerts {
			if got = append(got, alert.SID); len(alerts) == 2 && !slices.Equal(alert.Related, []uint32{alerts[1-i].SID}) {
				t.Errorf("%s: %d refers to %v", c.rule, alert.SID, alert.Related)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s gave %v, not %v", c.rule, got, c.want)
		}
	}
}

func TestAMisspeltDetectorOrClassIsPointedOut(t *testing.T) {
	var lines []string
	load(t, `http ml.score:paylod,>0.5; ml.class:sql,XSS;`).CheckDetectors([]string{"payload"}, []string{"sqli", "xss"}, func(line string) { lines = append(lines, line) })
	if len(lines) != 2 || !strings.Contains(lines[0], `"paylod"`) || !strings.Contains(lines[1], `"sql"`) {
		t.Error(lines)
	}
}

func TestThresholdsGovernModelAlertsWithoutRules(t *testing.T) {
	s := newSite(t, map[string]string{"mine": "suppress gen_id 1, sig_id 1990001, track by_src, ip $HOME_NET"}, nil)
	gate, err := match.NewGate(&config.Rules{Thresholds: s.path("mine")}, config.HomeNet{"10.0.0.0/8"}, nil)
	s.must(err)
	home, away, alert := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("192.0.2.1"), &verdict.Alert{SID: 1990001}
	if gate.Admit(alert, home, away, 1, 0) || !gate.Admit(alert, away, home, 1, 0) {
		t.Error("only the alert from home should be kept out")
	}
}

func FuzzRequestHead(f *testing.F) {
	f.Add("http://u@h:1/a/%2e%2e\\%u002f%c0%af?%41#", "Host", "[::1]:80")
	b := newBench(f, flow.HTTP, `http http.uri; content:"/../"; pcre:"/^[^?#]*\/\.\.\//";`, `http http.host; pcre:"/A/";`, `http http.start; content:!"|0d 0a|";`)
	f.Fuzz(func(t *testing.T, target, name, value string) {
		field := subject.Header{Name: []byte(name), Value: []byte(value)}
		tx := &http1.Transaction{Request: subject.Request{Method: []byte("GET"), Target: []byte(target), Headers: []subject.Header{field, field}}}
		b.Head(&b.flow, synth.Client, tx)
		for _, hit := range b.Request(&b.flow, tx) {
			t.Errorf("rule %d shows that a buffer is not in its normal form", hit.Rule.SID)
		}
	})
}

func TestAClosedFlowKeepsItsBitsAndLittleElse(t *testing.T) {
	b := newBench(t, flow.FTP, `tcp content:"one"; flowbits:set,seen; noalert;`, `tcp-pkt content:"late"; flowbits:isset,seen;`)
	b.send(synth.Client, "one"+padding(5000))
	b.flow.State = flow.Closed
	for from := range packet.Side(2) {
		b.Packet(&b.flow, &packet.Packet{Key: b.flow.Key, From: from, Flags: packet.FIN | packet.ACK})
	}
	if held := b.Held(&b.flow); held > 200 {
		t.Errorf("%d bytes are held", held)
	}
	if b.Packet(&b.flow, &packet.Packet{Key: b.flow.Key, Flags: packet.ACK, Payload: []byte("late"), Stamp: packet.Stamp{Serial: 9}}); !slices.Equal(b.hits, []uint32{2}) {
		t.Error(b.hits)
	}
}

func TestAQuietFlowDoesNotKeepReplacedRulesInMemory(t *testing.T) {
	b := newBench(t, flow.HTTP, `tcp content:"a"; dsize:1;`, `tcp content:"a"; content:"never";`)
	b.send(synth.Client, "a")
	if b.latest.Value() == nil {
		t.Fatal("no rule has matched")
	}
	b.Matcher = load(t, `tcp content:"other";`).NewMatcher(b)
	b.Adopt(&b.flow)
	if runtime.GC(); b.latest.Value() != nil {
		t.Error("the old rule is still in memory")
	}
	runtime.KeepAlive(b)
}

func TestAFlowStaysEncryptedOverAReload(t *testing.T) {
	b := newBench(t, flow.TLS, `tcp content:"a";`)
	b.send(synth.Client, "\x17\x03\x03\x01\x00")
	b.Matcher = load(t, `tcp-pkt content:"a";`).NewMatcher(b)
	if b.send(synth.Client, "a"); b.hits != nil {
		t.Error(b.hits)
	}
}

// FuzzConversation holds that a body's alerts do not depend on where it is cut, nor on whether it stands in its stream.
func FuzzConversation(f *testing.F) {
	f.Add([]byte("\x03\x81\x07"), "MZ a rather long lead, x=12;")
	rules := load(f, `http file.data; content:"MZ"; depth:2;`, `http file.data; content:"a rather long lead";`,
		`http file.data; content:"x="; pcre:"/^\d+\;/R";`, `tcp content:"lead,"; content:"other";`)
	b := &bench{}
	b.Matcher = rules.NewMatcher(b)
	alerts := func(cuts []byte, text string) (sids []uint32) {
		b.flow = flow.Flow{Key: packet.Key{Proto: packet.TCP, Version: 4}, App: flow.HTTP, Current: b.flow.Current}
		tx := &http1.Transaction{}
		body := b.Content(&b.flow, synth.Server, tx)
		for _, c := range append(slices.Clip(cuts), 0) {
			size, framing := min(cmp.Or(int(c&127), len(text)), len(text)), strings.Repeat("\r\n", int(c>>7))
			b.send(synth.Server, text[:size]+framing, func(data []byte) { _, _ = body.Write(data[:size]) })
			text = text[size:]
		}
		body.Close()
		for _, hit := range b.File(&b.flow, tx, synth.Server, &subject.File{}) {
			sids = append(sids, hit.Rule.SID)
		}
		b.FlowEnd(&b.flow)
		b.hits = b.hits[:0]
		return sids
	}
	f.Fuzz(func(t *testing.T, cuts []byte, text string) {
		text = text[:min(len(text), 16<<10)]
		if whole, inPieces := alerts(nil, text), alerts(cuts, text); !slices.Equal(whole, inPieces) {
			t.Errorf("%v in one piece, but %v in several", whole, inPieces)
		}
	})
}
