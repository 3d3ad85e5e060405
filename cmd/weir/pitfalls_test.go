package main

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"weir/detectors/pe/petest"
	"weir/reassembly/packet"
	"weir/reassembly/synth"
	"weir/sensor/scan"
)

// These are cases that other sensors and scanners have been reported to get wrong.

func TestOddButOrdinaryDownloadsAreCarvedAndMatched(t *testing.T) {
	program := string(petest.Image{Overlay: make([]byte, 60_000)}.Build())
	request := func(name string) string { return "GET /" + name + " HTTP/1.1\r\nHost: a\r\n\r\n" }
	response := func(fields, body string) string {
		return fmt.Sprintf("HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n%s", fields, len(body), body)
	}
	const checksumAt, lengthAt = 50, 16
	tiny, plain := strings.Repeat("x", 69), response("", program)

	unsummed := synth.NewConn(1).Exchange(request("checksums"), plain)
	for _, frame := range unsummed {
		copy(frame[checksumAt:], "\xde\xad")
	}
	c := synth.NewConn(2)
	offloaded := append(c.Open(), c.Segment(synth.Client, packet.ACK, []byte(request("offloaded"))), c.Segment(synth.Server, packet.ACK, []byte(plain)))
	copy(offloaded[len(offloaded)-1][lengthAt:], "\x00\x00")
	c = synth.NewConn(3)
	fast := [][]byte{c.Segment(synth.Client, packet.SYN, []byte(request("fast-open"))), c.Segment(synth.Server, packet.SYN|packet.ACK, nil)}
	fast = append(fast, c.Send(synth.Server, []byte(plain))...)
	frames := slices.Concat(unsummed, offloaded, fast,
		synth.NewConn(4).Exchange(request("lost-syn"), plain)[1:],
		synth.NewConn(5).Exchange(request("as-mail"), response("Content-Type: message/rfc822\r\n", program)),
		synth.NewConn(6).Exchange(request("tiny"), response("", tiny)))

	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(program)))
	list := saveFile(t, "listed.txt", fmt.Appendf(nil, "%s\n%x\n", hash, sha256.Sum256([]byte(tiny))))
	rules := saveFile(t, "local.rules", []byte(`alert tcp any any -> any 80 (msg:"On SYN"; flow:to_server; content:"/fast-open"; sid:1;)`))
	logs, _ := replayWithoutModels(t, saveFile(t, "a.pcap", pcapOf(t, frames...)), "--hashes", list, "-S", rules)
	if got := pathsServing(t, logs, hash); !slices.Equal(got, []string{"/checksums", "/offloaded", "/fast-open", "/lost-syn", "/as-mail"}) {
		t.Errorf("the program came from %v", got)
	}
	alerts := map[any]int{}
	for _, e := range eventsIn(t, logs, "alert") {
		alerts[e.at("alert.signature_id")]++
	}
	if alerts[1.0] != 1 || alerts[1990900.0] != 6 {
		t.Errorf("alerts by SID: %v", alerts)
	}
}

func TestTrackingCookiesSessionIDsAndPolicyLinksRaiseNoAlert(t *testing.T) {
	var frames [][]byte
	for i, head := range []string{
		"GET / HTTP/1.1\r\nCookie: _ga=GA1.2.1764093122.1700000000; _ga_7QX2KD91LM=GS2.1.s1747391234$o12$g1$t1747391301$j53$l0$h0",
		"GET / HTTP/1.1\r\nCookie: __utmz=1.1700000000.1.1.utmcsr=(direct)|utmccn=(direct)|utmcmd=(none); sbjs_current=typ%3Dtypein%7C%7C%7Csrc%3D%28direct%29",
		"GET / HTTP/1.1\r\nCookie: session=q0Zk3xB+7hVn/onXw9TcyLs2Rg==; sid=Uk9x/or+1AbQ0xFF--k2onload==",
		"GET /account?state=dGhpcyBpcyBhIHNlc3Npb24gSUQ/Pz4+%2Bon0x1F%3D%3D HTTP/1.1",
		"GET /go?to=https%3A%2F%2Fshop.example%2Flegal%2Fprivacy-policy HTTP/1.1\r\nReferer: https://shop.example/privacy-policy/",
		"GET /consent?text=%3Ca+href%3D%22%2Fprivacy-policy%22+target%3D%22_blank%22%3EPrivacy+Policy%3C%2Fa%3E HTTP/1.1",
	} {
		frames = append(frames, synth.NewConn(uint32(i)).Exchange(head+"\r\nHost: shop.example\r\n\r\n")...)
	}
	logs := t.TempDir()
	result := runWeir(t, nil, "replay", saveFile(t, "a.pcap", pcapOf(t, frames...)), "-l", logs)
	if len(eventsIn(t, logs, "http")) != 6 || eventsIn(t, logs, "alert") != nil {
		t.Errorf("%+v", result)
	}
}

func TestAVerdictDoesNotDependOnTheFilesBefore(t *testing.T) {
	cases, _, _ := fileCases()
	var paths []string
	for _, name := range []string{"nested.tgz", "half.zip", "form.pdf", "both.zip", "library.dll"} {
		paths = append(paths, saveFile(t, name, cases[name].content))
	}
	verdicts := func() map[string]scan.Result {
		byPath := map[string]scan.Result{}
		for _, result := range scanned(t, paths...) {
			byPath[result.Path] = result
		}
		return byPath
	}
	forwards := verdicts()
	slices.Reverse(paths)
	if backwards := verdicts(); len(forwards) != len(paths) || !reflect.DeepEqual(forwards, backwards) {
		t.Errorf("%+v\nagainst\n%+v", forwards, backwards)
	}
}
