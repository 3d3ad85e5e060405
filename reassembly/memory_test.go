package reassembly_test

import (
	"fmt"
	"maps"
	"runtime"
	"strings"
	"testing"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/smb/smbtest"
	"weir/reassembly/synth"
)

func liveHeap() int {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// numbered repeats a text that has a verb for its number.
func numbered(format string, times int) string {
	var text strings.Builder
	for i := range times {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// hoards are conversations that break off where a parser holds much.
func hoards() map[string][]string {
	const (
		form     = "POST / HTTP/1.1\r\nContent-Length: 999999\r\nContent-Type: multipart/form-data; boundary=b\r\n\r\n"
		download = "HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n"
		mail     = "MAIL FROM:<a@b>\r\n"
	)
	streams, table := h2Preface, newH2()
	for stream := range uint32(100) {
		streams += table.fields(synth.Client, 1+2*stream, 0, ":method", "POST", ":path", "/", fmt.Sprint("x", stream), "y")
	}
	opens := []string{smbtest.Message(smbtest.Negotiate()), smbtest.Message(smbtest.Negotiated())}
	for id := range uint64(50) {
		opens = append(opens, smbtest.Message(smbtest.Create(2*id+1, "a.exe")), smbtest.Message(smbtest.Created(2*id+1, id, 0)))
		opens = append(opens, smbtest.Message(smbtest.Write(2*id+2, id, int(id%2), "MZ")), "")
	}
	hello := "\x03\x03" + strings.Repeat("r", 32) + "\x00\x40\x00" + strings.Repeat("\xc0\x2f", 0x2000) + "\x01\x00"
	return map[string][]string{
		"handshake":     nil,
		"kept alive":    {request, response},
		"unknown":       {"\x01\x02", "\x03", "\x04"},
		"long line":     {"GET /" + strings.Repeat("a", 50_000)},
		"long fields":   {"GET / HTTP/1.1\r\n" + numbered("X: %0500d\r\n", 200)},
		"short fields":  {"GET / HTTP/1.1\r\n" + strings.Repeat("a:\r\n", 3000)},
		"folded field":  {"GET / HTTP/1.1\r\nX: a\r\n" + numbered(" %0100d\r\n", 500)},
		"unanswered":    {strings.Repeat(request, 200)},
		"form fields":   {form + numbered("--b\r\nContent-Disposition: form-data; name=n%d\r\n\r\nv\r\n", 500)},
		"form field":    {form + "--b\r\nContent-Disposition: form-data; name=n\r\n\r\n" + strings.Repeat("v", 70_000)},
		"download":      {request, download + "\r\nMZ"},
		"coded":         {request, download + "Content-Encoding: gzip\r\n\r\n" + strings.Repeat("z", 70_000)},
		"range":         {request, rangeOf(strings.Repeat("r", 9000), 100, 9000)[:5000]},
		"websocket":     {request, "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n", socketFrame(0x41, "abcd", "x"), socketFrame(2, "", "MZ")},
		"http2 streams": {streams},
		"http2 idle":    {h2Preface + newH2().fields(synth.Client, 1, 1, ":method", "GET", ":path", "/"), newH2().fields(synth.Server, 1, 1, ":status", "204")},
		"tls hello":     {"\x16\x03\x01\x40\x2b\x01\x00\x40\x27" + hello},
		"recipients":    {"", "220 a ESMTP\r\n", "EHLO a\r\n" + mail + numbered("RCPT TO:<customer.%d@shop.example>\r\n", 300)},
		"nested mail": {
			"", "220 a ESMTP\r\n", "EHLO a\r\n", "250 ok\r\n", mail + "RCPT TO:<a@b>\r\nDATA\r\n", "250 ok\r\n250 ok\r\n354 go\r\n",
			numbered("Content-Type: multipart/mixed; boundary=%[1]d.\r\n\r\n--%[1]d.\r\n", 8),
		},
		"ftp commands": {"", "220 FTP\r\n", "USER a\r\n" + numbered("RETR %0100d\r\n", 150)},
		"smb files":    opens,
		"imap":         {"", "* OK IMAP4\r\n", numbered("a%d UID FETCH 1 BODY[]\r\n", 20)},
		"pop3":         {"", "+OK POP3\r\n", "USER a\r\n" + numbered("RETR %d\r\n", 50)},
	}
}

// The budget bounds the process only as far as flows are charged with what they really hold.
func TestFlowsAreChargedWithWhatTheyHold(t *testing.T) {
	const enough = 1 << 20
	for name, turns := range hoards() {
		b := newBench(1 << 30)
		before, charged := liveHeap(), 0
		for n := uint32(1); charged < enough; n++ {
			c := synth.NewConn(n)
			b.add(c.Open()...)
			for i, turn := range turns {
				b.add(c.Send(packet.Side(i%2), []byte(turn))...)
			}
			b.add(c.Segment(synth.Server, packet.ACK, nil))
			_, charged = b.engine.Usage()
		}
		b.requests, b.transactions, b.wholeFiles = nil, nil, nil
		taken := liveHeap() - before
		flows, _ := b.engine.Usage()
		if taken > charged+charged/6 {
			t.Errorf("%s: each flow takes %d bytes, and is charged with %d", name, taken/flows, charged/flows)
		}
	}
}

func TestCodedBodyIsHashedWithoutADisk(t *testing.T) {
	content := noise(7, 3<<19)
	for body, want := range map[string]map[oddity.Name]int{gzipped(content): {}, content: {oddity.WrongCoding: 1}} {
		b := newBench(1 << 30)
		b.add(synth.NewConn(1).Exchange(request, "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"+body)...)
		if expect(t, b.wholeFiles, whole(content)); !maps.Equal(b.oddities, want) {
			t.Errorf("got %v, want %v", b.oddities, want)
		}
	}
}
