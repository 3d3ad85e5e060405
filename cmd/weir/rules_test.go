package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/reassembly/synth"
)

func TestRulesCheckNamesFileLineAndKeyword(t *testing.T) {
	const good = "alert tcp any any -> any any (content:\"a\"; sid:1;)\n"
	path := saveFile(t, "local.rules", []byte(good+"\nalert tcp any any -> any any (lua:a.lua; sid:2;)\n"))
	if got := runWeir(t, nil, "rules", "check", path); got.status != 1 || got.stdout != path+":3: lua: this keyword is not supported\nRules loaded: 1. Left out: 1.\n" {
		t.Errorf("%+v", got)
	}
	if got := runWeir(t, nil, "rules", "check", "-S", saveFile(t, "good.rules", []byte(good))); got.status != 0 {
		t.Errorf("%+v", got)
	}
}

func TestRulesUseTheModelsScoresAndStoreFiles(t *testing.T) {
	rules := saveFile(t, "local.rules", []byte(`
alert http $EXTERNAL_NET any -> $HOME_NET any (msg:"Shop"; http.uri; content:"/shop"; ml.score:payload,>0.5; ml.class:sqli; sid:1;)
alert http any any -> any any (file.data; content:"keep me"; filestore; noalert; sid:2;)
alert tcp any any -> any any (lua:a.lua; sid:3;)`))
	frames := append(synth.NewConn(1).Exchange("GET /shop?id=1%27+UNION+SELECT+password+FROM+users--+ HTTP/1.1\r\n\r\n"),
		synth.NewConn(2).Exchange("GET /shop?id=1 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nkeep me")...)
	logs := t.TempDir()
	got := runWeir(t, nil, "replay", saveFile(t, "a.pcap", pcapOf(t, frames...)), "-l", logs, "-S", rules, "--home-net", "198.18.0.0/15")
	if got.status != 0 || !strings.Contains(got.stderr, "1 of 3 rules were left out") {
		t.Fatalf("%+v", got)
	}
	var alerts []string
	for _, alert := range eventsIn(t, logs, "alert") {
		alerts = append(alerts, fmt.Sprint(alert.at("alert.signature"), " ", alert.at("alert.metadata.related_sid")))
	}
	if want := "WEIR SQL injection in HTTP request [1], Shop [1990001]"; strings.Join(alerts, ", ") != want {
		t.Errorf("%q, not %q", alerts, want)
	}
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("keep me")))
	if _, err := os.Stat(filepath.Join(logs, "filestore", sum[:2], sum)); err != nil {
		t.Error(err)
	}
}
