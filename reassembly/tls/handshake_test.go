package tls_test

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/app/apptest"
	"weir/reassembly/event"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/tls"
)

const request, response = "GET / HTTP/1.1\r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n"

func TestAHandshakeIsDescribed(t *testing.T) {
	got := read(t, nil, record(t, gcm).handshake...).handshake(t)
	c := got.Certificate
	if string(got.Hello.SNI) != "shop.example" || string(got.Hello.ALPN[0]) != "h2" || !strings.HasPrefix(string(got.Hello.JA3), "771,49195,0-") ||
		got.Version != event.TLS12 || got.Resumed || got.State != event.SawClientHello|event.SawServerHello|event.SawServerKeyExchange ||
		string(c.Issuer) != "C=NL, CN=shop.example" || string(c.Serial) != "00:80:01" || c.NotBefore.Unix() != 1_700_000_000 || c.NotAfter.Unix() != 4_000_000_000 ||
		strings.ReplaceAll(string(c.Fingerprint), ":", "") != fmt.Sprintf("%x", sha1.Sum(c.Chain[0])) {
		t.Errorf("%+v\n%+v\n%+v", got, got.Hello, c)
	}
	if read(t, nil, record(t, gcm).handshake...).handshake(t).Certificate != c {
		t.Error("the certificate was parsed again")
	}
}

func inRecords(content string, size int) (records string) {
	for piece := range slices.Chunk([]byte(content), size) {
		records += "\x16\x03\x01" + string([]byte{byte(len(piece) >> 8), byte(len(piece))}) + string(piece)
	}
	return records
}

func TestAHelloIsHandedOverAtOnceHoweverItIsSplit(t *testing.T) {
	hello := inRecords(record(t, tls13).handshake[0].Text[5:], 1)
	stream, out := open(t, nil)
	if apptest.Play(stream, nil, C(hello)); !apptest.Recognises(t, tls.Protocol(nil), hello[:6], "") || string(out.Events[0].(*event.ClientHello).SNI) != "shop.example" {
		t.Errorf("%+v", out.Events)
	}
}

func TestFingerprintsLeaveOutGREASE(t *testing.T) {
	body := "\x03\x03" + strings.Repeat("r", 32) + "\x00" + "\x00\x04\x1A\x1A\x13\x01" + "\x01\x00" +
		"\x00\x17" + "\x2A\x2A\x00\x00" + "\x00\x0A\x00\x06\x00\x04\x3A\x3A\x00\x1D" + "\x00\x2B\x00\x05\x04\x4A\x4A\x03\x04"
	got := read(t, nil, C(inRecords("\x01\x00\x00"+string(rune(len(body)))+body, 999))).handshake(t).Hello
	if string(got.JA3) != "771,4865,10-43,29," || !strings.HasPrefix(string(got.JA4), "t13i010200_") {
		t.Errorf("%s %s", got.JA3, got.JA4)
	}
}

func TestAHelloInTheFormOfSSL2IsRead(t *testing.T) {
	hello := "\x80\x1C\x01\x03\x01\x00\x03\x00\x00\x00\x10\x00\x00\x2F" + strings.Repeat("r", 16)
	if got := read(t, nil, C(hello), record(t, gcm).handshake[1]).handshake(t); !apptest.Recognises(t, tls.Protocol(nil), hello, "") || got.Hello.Version != event.TLS10 || got.Certificate == nil {
		t.Errorf("%+v", got)
	}
}

func TestWhatOnlyBeginsLikeTLSIsPassedOn(t *testing.T) {
	r := record(t, gcm)
	for name, turns := range map[string][]apptest.Turn{
		"a proxy's copy":       {r.handshake[0], C(request), S(response)},
		"both hellos":          {r.handshake[0], r.handshake[1], C(request), S(response)},
		"a record that lies":   {C("\x16\x03\x01\x10\x00\x01" + request), S(response)},
		"a hello that is none": {C(inRecords("\x01\x00\x00\x01x", 99) + request), S(response)},
		"a hello without end":  {C(inRecords("\x01\x00\x10\x00"+request, 99)), S(response)},
	} {
		out := read(t, nil, turns...)
		if !strings.HasSuffix(out.told.String(), request+"<S>"+response) || !slices.Equal(out.Oddities, []oddity.Name{oddity.TLSPlaintext}) {
			t.Errorf("%s: %q, %v", name, out.told.String(), out.Oddities)
		}
	}
	if got := read(t, nil, C("\x16\x03\x01\x10\x00\x01"+request)).told.String(); !strings.HasSuffix(got, request) {
		t.Errorf("unanswered: %q", got)
	}
}

func TestAConnectionIsPickedUpMidstream(t *testing.T) {
	r := record(t, tls13, C("ask"), S("one"), S("two"), S("three"), C("more"))
	_, out := open(t, nil)
	out.Flow().Midstream = true
	stream := tls.Protocol(nil).Open(client, out)
	r.data[1].Text = r.data[1].Text[9:]
	apptest.Play(stream, nil, r.data...)
	if done := stream.Done(); !done || out.Events != nil || out.Oddities != nil || out.told.Len() > 0 {
		t.Errorf("done %v, %v, %v", done, out.Events, out.Oddities)
	}
}

func TestMessagesOutOfPlaceChangeNothing(t *testing.T) {
	if out := read(t, nil, C("\x14\x03\x01\x00\x01\x01\x80\x1C\x01\x03\x01"+strings.Repeat("\x00", 25))); out.Events != nil {
		t.Errorf("a hello after the change of cipher gave %+v", out.Events)
	}
	r := record(t, cbc, C("ask"))
	out := read(t, r.secrets, slices.Concat(r.handshake[:3], record(t, tls13).handshake[1:2], r.data)...)
	if !strings.HasPrefix(out.told.String(), "<C>ask") || !slices.Contains(out.Oddities, oddity.TLSMalformed) {
		t.Errorf("a second server hello gave %q, %v", out.told.String(), out.Oddities)
	}
}

// TestRecordsInAnyOrder reaches states that changing bytes seldom does.
func TestRecordsInAnyOrder(t *testing.T) {
	keys, random := &secrets{tls.Growing, map[tls.Name][]byte{}}, rand.New(rand.NewPCG(1, 1))
	var connections [][]apptest.Turn
	for _, c := range []cipher{tls13, gcm, cbc} {
		r := record(t, c, C(request), S(response), C(request), S(response))
		maps.Copy(keys.known, r.secrets.known)
		var records []apptest.Turn
		for _, turn := range r.all() {
			for rest := turn.Text; rest != ""; rest = rest[len(records[len(records)-1].Text):] {
				records = append(records, apptest.Turn{From: turn.From, Text: rest[:5+int(rest[3])<<8+int(rest[4])]})
			}
		}
		connections = append(connections, records)
	}
	for round := range 600 {
		turns, other := slices.Clone(connections[round%3]), connections[random.IntN(3)]
		for range 3 {
			turns = slices.Insert(turns, random.IntN(len(turns)), other[random.IntN(len(other))])
			turn := &turns[random.IntN(len(turns))]
			turn.Lost = random.IntN(2) == 0
			turn.From ^= packet.Side(random.IntN(4) / 3)
		}
		stream, out := open(t, keys)
		apptest.Play(stream, nil, turns...)
		stream.End(client)
		stream.Close()
		if slices.Contains(out.Oddities, oddity.TLSPlaintext) || strings.Count(out.told.String(), request) > 2 {
			t.Fatalf("round %d: %q, %v", round, out.told.String(), out.Oddities)
		}
	}
}

func TestOtherProtocolsAreNotTakenForTLS(t *testing.T) {
	for _, start := range []string{request, "\x16\x03\x01\xFF\xFF\x01", "SSH-2.0-x", "\x80\x00\x00\x28\x00\x00"} {
		if apptest.Recognises(t, tls.Protocol(nil), start, "") {
			t.Errorf("%q was", start)
		}
	}
}

func FuzzConversation(f *testing.F) {
	keys := &secrets{tls.Growing, map[tls.Name][]byte{}}
	var seeds [][]apptest.Turn
	for _, c := range []cipher{tls13, gcm, cbc} {
		r := record(f, c, C(request), S("lost"), S(response))
		r.data[1].Lost = true
		seeds = append(seeds, r.all())
		for name, secret := range r.secrets.known {
			keys.known[tls.Name{Label: name.Label}] = secret
		}
	}
	apptest.Fuzz(f, func(t *testing.T, turns []apptest.Turn) {
		read(t, nil, turns...)
		read(t, anyConnection{keys}, turns...)
	}, seeds...)
}

// anyConnection has the same secrets for every connection.
type anyConnection struct{ *secrets }

func (a anyConnection) Find(name tls.Name, _ uint64) []byte {
	return a.known[tls.Name{Label: name.Label}]
}

func BenchmarkHandshake(b *testing.B) {
	for _, c := range []cipher{tls13, gcm} {
		b.Run(c.String(), func(b *testing.B) { apptest.Benchmark(b, tls.Protocol(nil), record(b, c).handshake...) })
	}
}
