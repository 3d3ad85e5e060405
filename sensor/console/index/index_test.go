package index

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"weir/rules/suppress"
	"weir/sensor/follow"
)

// stream is a source that is not a file.
type stream struct {
	blocks    []string
	forgotten int
}

func (s *stream) Next(buffer []byte) (follow.Block, error) {
	if len(s.blocks) == 0 {
		return follow.Block{}, io.EOF
	}
	text := s.blocks[0]
	s.blocks = s.blocks[1:]
	return follow.Block{Text: append(buffer[:0], text...), From: strings.NewReader(text)}, nil
}

func (s *stream) Forget(io.ReaderAt) { s.forgotten++ }
func (*stream) Close()               {}

func indexOf(tb testing.TB, blocks ...string) *Index {
	x := New(&stream{blocks: blocks})
	if err := x.Update(tb.Context()); err != nil {
		tb.Fatal(err)
	}
	return x
}

func eventLine(eventType string, flow int, rest string) string {
	return fmt.Sprintf(`{"timestamp":"2027-01-02T10:00:00.000000+0100","flow_id":%d,"event_type":%q,"src_ip":"2001:0db8:0000:0000:0000:0000:0000:0001",`+
		`"src_port":4000,"dest_ip":"192.0.2.80","dest_port":80,"proto":"TCP",%s}`+"\n", flow, eventType, rest)
}

const (
	ours = `"alert":{"action":"allowed","signature_id":1990001,"signature":"WEIR SQL injection in HTTP request","severity":2,` +
		`"metadata":{"basis":["ml"],"score":["0.990"]},"context":{"findings":[{"detector":"payload","class":"sqli","score":0.99,"threshold":0.55,` +
		`"field":"query:id","excerpt":"' OR 1=1","value":"7' OR 1=1","span":[1,9],"steps":["percent"],"reasons":["OR"]}]}},` +
		`"http":{"hostname":"shop.example","url":"/product?id=7%27+OR+1=1","http_user_agent":"curl/8","status":200}`
	theirs = `"host":"sensor-1","alert":{"action":"allowed","signature_id":2013028,"signature":"ET POLICY curl","severity":3,` +
		`"metadata":{"created_at":["2011_06_14"]}},"flow":{"bytes_toserver":9,"src_ip":"198.51.100.1"}`
)

func samples(x *Index, limit int) (alerts []*Alert) {
	x.Samples(limit, func(a *Alert) bool {
		alerts = append(alerts, a)
		return true
	})
	return alerts
}

func TestAnAlertThatCameDespiteItsSuppressionStaysInView(t *testing.T) {
	added, store := time.Now().Add(-time.Hour), filepath.Join(t.TempDir(), "suppressions.json")
	text := fmt.Sprintf(`{"format":1,"suppressions":[{"site":"shop.example","path":"/product","field":"query:id","class":"sqli","added":%q}]}`, added.Format(time.RFC3339))
	if err := os.WriteFile(store, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := suppress.Store(store).Load()
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	// The last is from a capture whose clock was ahead.
	for _, after := range []time.Duration{-time.Minute, time.Minute, 24 * time.Hour} {
		lines = append(lines, strings.Replace(eventLine("alert", 7, ours), "2027-01-02T10:00:00.000000+0100", added.Add(after).Format(time.RFC3339), 1))
	}
	if bits := indexOf(t, lines...).Dismissed(set); !bytes.Equal(bits, []byte{0b101}) {
		t.Errorf("%b", bits)
	}
}

func TestAnAlertIsNotHiddenByTheStartOfItsPath(t *testing.T) {
	store := suppress.Store(filepath.Join(t.TempDir(), "suppressions.json"))
	_, _, added := store.Add([]suppress.Scope{{Site: "shop.example", Path: "/product/**", Pattern: true, Field: "query:id", Class: "sqli"}}, "", nil)
	set, err := store.Load()
	if added != nil || err != nil {
		t.Fatal(added, err)
	}
	at := func(path string) string { return eventLine("alert", 7, strings.Replace(ours, "/product", path, 1)) }
	if bits := indexOf(t, at("/product/a"), at("/product/"+strings.Repeat("a", maxWord)+"/../../admin")).Dismissed(set); !bytes.Equal(bits, []byte{0b01}) {
		t.Errorf("%b", bits)
	}
}

func TestAFileWithoutItsSHA256CannotBeMarkedFalse(t *testing.T) {
	x := indexOf(t, eventLine("alert", 7, `"alert":{"signature_id":1990100,"metadata":{"basis":["hash"]}},"files":[{"filename":"a.exe","md5":"00"}]`))
	if a := samples(x, 1)[0]; a.Refusal == nil {
		t.Errorf("it would silence %v", a.Sighting.Scopes(false))
	}
}

func TestBothSensorsEventsAreJoinedByFlow(t *testing.T) {
	x := indexOf(t,
		"\ufeff"+eventLine("alert", 7, ours)+`{"timestamp":"2027-01-02T10:00`+"\n\r\n",
		eventLine("alert", 7, theirs)+eventLine("anomaly", 7, `"anomaly":{"type":"applayer"}`)+eventLine("http", 8, `"http":{}`)+
			eventLine("flow", 7, `"flow":{"bytes_toserver":100,"bytes_toclient":900}`)+
			`{"timestamp":"2027-01-02T10:00:00.000000+0100","host":"2001:db8::1","status":"learning"}`+"\n")
	if o := x.Overview(); o.Events != 5 || o.Alerts != 2 || o.Unreadable != 1 || o.First != 1798880400000 {
		t.Errorf("%+v", o)
	}
	alerts := samples(x, 9)
	if a := alerts[0]; a.Refusal == nil {
		t.Errorf("Suricata's alert may be suppressed: %s", a.Event)
	}
	a, err := x.Alert(alerts[1].ID)
	if err != nil || a.Refusal != nil || len(a.Related) != 3 || a.Sighting.Scopes(false)[0].String() != "sqli in query:id at shop.example/product" ||
		a.Filter != "ipv6.addr == 2001:db8::1 && ip.addr == 192.0.2.80 && tcp.port == 4000 && tcp.port == 80" {
		t.Errorf("%+v, %v", a, err)
	}
	var host *Host
	x.Hosts([]string{"2001:db8::1"}, func(_ string, h *Host) bool { host = h; return true })
	if host.Flows != 1 || host.Sent[0] != 100 || host.Received[0] != 900 || len(host.Usage) != 1 || x.Statuses()["2001:db8::1"] != "learning" {
		t.Errorf("%+v", host)
	}
}

func TestWiresharkFilterHoldsNoTextFromTheLog(t *testing.T) {
	e := event{Source: `fe80::1%" || frame contains "x`, Destination: "192.0.2.1 || 1", Protocol: "TCP || udp", SourcePort: 1}
	if got := e.wiresharkFilter(); got != "ipv6.addr == fe80::1" {
		t.Error(got)
	}
}

func TestCountersAreSummedOverRunsAndNotOverIntervals(t *testing.T) {
	line := func(eventType, rest string) string {
		return fmt.Sprintf(`{"timestamp":"2027-01-02T10:00:00Z","event_type":%q,%s}`+"\n", eventType, rest)
	}
	totals := func(started string, n int) string {
		return line("health_totals", fmt.Sprintf(`"started":%q,"counts":{"tcp.gap":%d},"packets":{"seen":%[2]d}`, started, n))
	}
	stats := func(uptime, n int) string {
		return line("stats", fmt.Sprintf(`"stats":{"uptime":%d,"decoder":{"pkts":%d},"capture":{"kernel_drops":%[2]d}}`, uptime, n))
	}
	c := indexOf(t, totals("", 1)+totals("", 1)+totals("a", 5)+totals("b", 50)+totals("a", 10)+totals("b", 100)+stats(1, 7)+line("health_interval", `"interval":{"drop_rate":0.4}`)).Overview().Coverage
	if c.Totals["packets.seen"] != 112 || c.WorstDrops != 0.4 || c.Oddities[0].Count != 112 || c.Oddities[0].Meaning == "" {
		t.Errorf("%+v", c)
	}
	if c := indexOf(t, stats(8, 5)+stats(16, 10)+stats(8, 100)).Overview().Coverage; c.Totals["packets.dropped"] != 110 {
		t.Errorf("%+v", c)
	}
}

func TestSamplesTakeInTheRareAlert(t *testing.T) {
	x := indexOf(t, eventLine("alert", 1, theirs)+strings.Repeat(eventLine("alert", 2, ours), 100))
	if got := samples(x, 2); len(got) != 2 || got[1].Signature != "ET POLICY curl" || len(got[0].Related) != maxRelated || got[0].Unlisted != 99-maxRelated {
		t.Errorf("%+v", got)
	}
}

func TestTrimLetsTheOldestGo(t *testing.T) {
	last := eventLine("alert", 3, ours)
	x, fresh := indexOf(t, eventLine("alert", 1, theirs), eventLine("http", 2, `"http":{}`), last), indexOf(t, last)
	before := x.Overview()
	x.trim(1, 2)
	x.release()
	if o := x.Overview(); o.Events != 1 || o.Forgotten != 2 || o.Epoch == before.Epoch || x.sources[0].(*stream).forgotten != 2 {
		t.Errorf("%+v", o)
	}
	if fresh.epoch = x.epoch; !bytes.Equal(x.Table(Cursor{Epoch: before.Epoch, Rows: 1}), fresh.Table(Cursor{})) || !reflect.DeepEqual(samples(x, 9), samples(fresh, 9)) {
		t.Error("what is left differs from an index of it alone")
	}
}

func FuzzLines(f *testing.F) {
	f.Add(eventLine("alert", 1, ours) + eventLine("alert", 1, theirs) + eventLine("flow", 1, `"flow":{}`))
	f.Add(`{"timestamp":"0001-01-01T00:00:00Z","event_type":"flow"}` + "\n" + `{"timestamp":"9999-01-01T00:00:00Z","event_type":"health_totals","counts":{"a":1e308}}`)
	f.Fuzz(func(t *testing.T, text string) {
		x := indexOf(t, text)
		if o := x.Overview(); len(samples(x, 1<<20)) != o.Alerts || len(x.Table(Cursor{}))%4 != 0 {
			t.Errorf("%+v", o)
		}
		x.Hosts(append(x.Notable(9), ""), func(string, *Host) bool { return true })
	})
}

func BenchmarkAlerts(b *testing.B) {
	block := strings.Repeat(eventLine("alert", 1, ours), 1000)
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		indexOf(b, block)
	}
}
