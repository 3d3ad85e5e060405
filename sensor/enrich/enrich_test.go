package enrich

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"testing"

	"weir/sensor/config"
	"weir/sensor/inspect"
)

const (
	head = `{"timestamp":"2027-01-02T10:00:00.000000+0000","flow_id":7,"src_ip":"192.0.2.1","src_port":40000,"dest_ip":"192.0.2.80","dest_port":80,"proto":"TCP",`

	httpLine = head + `"event_type":"http","tx_id":0,"http":{"hostname":"shop.example","url":"/p?id=1","http_method":"GET","protocol":"or 1 HTTP/1.1",` +
		`"request_headers":[{"name":":path","value":"/"},{"name":"Cookie","value":"a=b"}]}}` + "\n"
	alertLine = head + `"event_type":"alert","direction":"to_client","http":{"url":"/","http_request_body":"LS1iDQoNCngNCi0tYi0t",` +
		`"request_headers":[{"name":"Content-Type","value":"multipart/form-data; boundary=b"}]}}` + "\n"
	eicarLine = head + `"event_type":"fileinfo","http":{"url":"/e"},"fileinfo":{"filename":"/e","state":"CLOSED","stored":true,"size":68,` +
		`"sha256":"275a021bbfb6489e54d471899f7db9d1663fc695ec2fe2a2c4538aabf651fd0f"}}` + "\n"
)

// prepared returns a run with no detector, so that only the built-in hash alerts.
func prepared(tb testing.TB, logs string) *Run {
	c := config.Default()
	c.LogDir, c.Detectors, c.Hashes.Database, c.Suppressions = logs, config.Detectors{}, "", filepath.Join(logs, "none")
	r := &Run{Config: c, Events: filepath.Join(tb.TempDir(), "eve.json"), FileStore: tb.TempDir(), Warn: func(string) {}}
	var err error
	if r.Inspector, err = inspect.Open(tb.Context(), c, r.Warn); err == nil {
		err = r.prepare()
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		r.ledger.close()
		r.Inspector.Close()
	})
	return r
}

// Whatever Suricata's log holds, weir's own lines are JSON, and no listed file after it is missed.
func FuzzEvents(f *testing.F) {
	f.Add(httpLine + alertLine)
	f.Add("\x00\x00" + eicarLine + `{"event_type":"fileinfo","fileinfo":{"md5":"00"}}`)
	r := prepared(f, f.TempDir())
	f.Fuzz(func(t *testing.T, lines string) {
		r.ledger.Recent, r.ledger.recent, r.alerts.Text, r.health.Text = nil, map[uint64]bool{}, nil, nil
		if r.judge(t.Context(), decode([]byte(lines+"\n"+eicarLine))); len(r.alerts.Text) == 0 {
			t.Error("the listed file raised no alert")
		}
		for line := range bytes.Lines(append(r.alerts.Text, r.health.Text...)) {
			if !json.Valid(line) {
				t.Errorf("wrote %s", line)
			}
		}
	})
}

func TestOnlyWhatCanBeJudgedIsKeptAndWhatCannotBeReadIsCounted(t *testing.T) {
	s := decode([]byte("\ufeff" + httpLine + head + `"event_type":"flow"}` + "\r\n\n" + "torn\n" + `{"event_type":"http"}{` + "\n" + alertLine))
	if len(s.events) != 2 || s.unreadable != 2 || s.events[0].HTTP.URL != "/p?id=1 or 1" || s.events[0].HTTP.Headers[1].Value != "a=b" {
		t.Errorf("%+v", s)
	}
}
