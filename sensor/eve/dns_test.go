package eve

import (
	"testing"
	"time"

	"weir/reassembly/event"
)

func TestDNSAnswersAreListedAndGrouped(t *testing.T) {
	name := func(kind uint16) event.Question { return event.Question{Name: []byte("a\xff"), Type: kind} }
	service := event.Record{Question: name(typeSRV), SRV: &event.SRV{Port: 443}}
	var e Encoder
	e.dns(&event.DNS{ID: 7, Flags: 0x8583, Questions: []event.Question{name(1)}, Authorities: []event.Record{service}, Answers: []event.Record{
		{Question: name(1), TTL: 60, Data: []byte("192.0.2.1")}, {Question: name(999)}, service,
	}})
	const named, srv = `"rrname":"a\\xff","rrtype":`, `{"priority":0,"weight":0,"port":443,"name":""}`
	const want = `,"dns":{"version":2,"id":7,"opcode":0,` + named + `"A","type":"answer","flags":"8583","qr":true,"aa":true,"rd":true,"ra":true,"rcode":"NXDOMAIN",` +
		`"answers":[{` + named + `"A","ttl":60,"rdata":"192.0.2.1"},{` + named + `"999","ttl":0},{` + named + `"SRV","ttl":0,"srv":` + srv + `}],` +
		`"grouped":{"A":["192.0.2.1"],"SRV":[` + srv + `]},"authorities":[{` + named + `"SRV","ttl":0}]}`
	if string(e.Text) != want {
		t.Errorf("got  %s\nwant %s", e.Text, want)
	}
}

func TestCertificateDatesStayWithinTheSchema(t *testing.T) {
	var e Encoder
	e.tls(&event.TLS{Certificate: &event.Certificate{NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}})
	if want := `,"tls":{"notafter":"2999-12-31T23:59:59","version":"UNDETERMINED"}`; string(e.Text) != want {
		t.Errorf("got %s", e.Text)
	}
}
