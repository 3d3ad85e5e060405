package reassembly_test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

func noise(seed uint64, size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(content)
	return string(content)
}

func whole(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func gzipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(content))
	w.Close()
	return out.String()
}

// sameClient returns the nth connection between one pair of hosts.
func sameClient(n uint16) *synth.Conn {
	c := synth.NewConn(1)
	c.Ends[synth.Client] = netip.AddrPortFrom(c.Ends[synth.Client].Addr(), 40000+n)
	return c
}

func rangeOf(content string, start, end int, headers ...string) string {
	return fmt.Sprintf("HTTP/1.1 206 Partial\r\n%sContent-Range: bytes %d-%d/%d\r\nContent-Length: %d\r\n\r\n%s",
		strings.Join(headers, ""), start, end-1, len(content), end-start, content[start:end])
}

func TestRangesAreJoinedInAnyOrder(t *testing.T) {
	content := noise(1, 20_000)
	for seed := range uint64(20) {
		b, random := newBench(1<<30), rand.New(rand.NewPCG(seed, 0))
		for n, i := range random.Perm(5) {
			b.add(sameClient(uint16(n)).Exchange(request, rangeOf(content, i*4000, min(i*4000+4000+random.IntN(900), len(content))))...)
		}
		expect(t, b.wholeFiles, whole(content))
	}
}

func TestRangesOfOtherDownloadsAreNotJoined(t *testing.T) {
	content := noise(1, 2000)
	first, second := rangeOf(content, 0, 1000, "ETag: a\r\n"), rangeOf(content, 1000, 2000)
	for name, frames := range map[string][][]byte{
		"client":  synth.NewConn(2).Exchange(request, second),
		"query":   sameClient(1).Exchange(strings.Replace(request, "/page", "/page?v=2", 1), second),
		"size":    sameClient(1).Exchange(request, rangeOf(content[:1999], 1000, 1999)),
		"version": sameClient(1).Exchange(request, rangeOf(content, 1000, 2000, "ETag: b\r\n")),
	} {
		b := newBench(1 << 30)
		b.add(sameClient(0).Exchange(request, first)...)
		if b.add(frames...); len(b.wholeFiles) > 0 || b.shared.Close() != 2 {
			t.Errorf("another %s: %q", name, b.wholeFiles)
		}
	}
}

func TestBrokenDownloadIsJoinedWithItsResumption(t *testing.T) {
	content := noise(2, 9000)
	for _, coding := range []string{"", "Content-Encoding: gzip\r\n"} {
		sent := content
		if coding != "" {
			sent = gzipped(content)
		}
		for _, ending := range []uint8{packet.RST, packet.FIN | packet.ACK} {
			b, c := newBench(1<<30), sameClient(0)
			b.add(slices.Concat(c.Open(), c.Send(synth.Client, []byte(request)))...)
			b.add(c.Send(synth.Server, fmt.Appendf(nil, "HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n%s", coding, len(sent), sent[:5000]))...)
			b.add(c.Segment(synth.Server, ending, nil))
			b.add(sameClient(1).Exchange(request, rangeOf(sent, 4000, len(sent), coding))...)
			expect(t, b.wholeFiles, whole(content))
		}
	}
}

func TestStalledDownloadIsJoinedWithItsResumption(t *testing.T) {
	b, c, content := newBench(1<<30), sameClient(0), noise(2, 9000)
	b.add(slices.Concat(c.Open(), c.Send(synth.Client, []byte(request)), c.Send(synth.Server, []byte("HTTP/1.1 200 OK\r\nContent-Length: 9000\r\n\r\n")))...)
	for _, part := range []string{content[:2000], content[2000:5000]} {
		b.add(c.Send(synth.Server, []byte(part))...)
		b.wait(6 * time.Second)
	}
	b.add(sameClient(1).Exchange(request, rangeOf(content, 5000, len(content)))...)
	expect(t, b.wholeFiles, whole(content))
	expect(t, b.flows)
}

func TestSeveralRangesInOneResponseAreJoined(t *testing.T) {
	b, content := newBench(1<<30), noise(3, 3000)
	body := "--B\r\nContent-Range: bytes 2000-2999/3000\r\n\r\n" + content[2000:] +
		"\r\n--B\r\nContent-Type: a/b\r\nContent-Range: bytes 0-1999/3000\r\n\r\n" + content[:2000] + "\r\n--B--\r\n"
	b.add(synth.NewConn(1).Exchange(request,
		fmt.Sprintf("HTTP/1.1 206 Partial\r\nContent-Type: multipart/byteranges; boundary=B\r\nContent-Length: %d\r\n\r\n%s", len(body), body))...)
	expect(t, b.wholeFiles, whole(content))
}

const (
	connect     = "CONNECT a:80 HTTP/1.1\r\n\r\n"
	established = "HTTP/1.1 200 OK\r\n\r\n"
	challenge   = "HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n"
)

func TestRequestsInsideTunnelsAreRead(t *testing.T) {
	var nested []string
	for range 9 {
		nested = append(nested, connect, established)
	}
	for name, turns := range map[string][]string{
		"plain":         {connect, established, request, response},
		"challenged":    {connect, challenge, connect, established, request, response},
		"impatient":     {connect + request, established + response},
		"refused":       {connect + request, challenge + response},
		"too deep":      append(nested, request, response),
		"false upgrade": {request, "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n", request, response},
	} {
		b := newBench(1 << 30)
		b.add(synth.NewConn(1).Exchange(turns...)...)
		if last := len(b.transactions) - 1; last < 1 || b.transactions[last] != "10.0.0.1 /page 200" {
			t.Errorf("%s: %q", name, b.transactions)
		}
	}
}

func socketFrame(first byte, mask, payload string) string {
	frame := []byte{first, 126, byte(len(payload) >> 8), byte(len(payload))}
	if mask != "" {
		frame[1] |= 0x80
	}
	frame = append(frame, mask...)
	for i := range len(payload) {
		if frame = append(frame, payload[i]); mask != "" {
			frame[len(frame)-1] ^= mask[i%4]
		}
	}
	return string(frame)
}

func TestWebSocketsGiveTheirFilesAndWhatTheyTunnel(t *testing.T) {
	const final, text, binary, ping = 0x80, 1, 2, 9
	b, program := newBench(1<<30), "MZ"+noise(4, 7001)
	upload := socketFrame(binary, "abcd", program[:3]) + socketFrame(final|ping, "abcd", "hi") + socketFrame(final, "wxyz", program[3:])
	b.add(synth.NewConn(1).Exchange(request, "HTTP/1.1 101 OK\r\nUpgrade: WebSocket\r\n\r\n",
		upload+socketFrame(final|text, "1234", "GET /inner HTTP/1.1\r\n\r\n"), socketFrame(final|binary, "", response))...)
	expect(t, b.wholeFiles, whole(program))
	expect(t, b.transactions, "10.0.0.1 /page 101", "10.0.0.1 /inner 200")
}

func TestCompressedMessagesMayReferToEarlierOnes(t *testing.T) {
	const compressed, upgraded = 0xC2, "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n"
	var stream bytes.Buffer
	w, _ := flate.NewWriter(&stream, flate.BestCompression)
	message := func(content string) string {
		stream.Reset()
		_, _ = w.Write([]byte(content))
		w.Flush()
		return socketFrame(compressed, "", stream.String()[:stream.Len()-4])
	}
	large := "MZ" + strings.Repeat(noise(5, 9000), 20)
	small := "MZ" + large[len(large)-5000:]
	first, second := message(large), message(small)

	b := newBench(1 << 30)
	b.add(synth.NewConn(1).Exchange(request, upgraded+first+socketFrame(0x81, "", "plain")+socketFrame(compressed, "", "")+second)...)
	expect(t, b.wholeFiles, whole(large), whole(small))

	b = newBench(1 << 30)
	b.add(slices.Delete(synth.NewConn(1).Exchange(request, upgraded+first+second), 5, 6)...)
	if b.engine.Flush(); len(b.wholeFiles) > 0 || b.oddities[oddity.CompressedMessage] != 2 {
		t.Errorf("after a loss: %q, %v", b.wholeFiles, b.oddities)
	}
}

func FuzzConversation(f *testing.F) {
	f.Add(request, "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n", socketFrame(0xC2, "abcd", "\xf2\x8d\x02\x00"), socketFrame(0x41, "", "\x00"), uint8(99))
	f.Add(connect, established+"\x16\x03\x01", request, rangeOf("abcd", 0, 2), uint8(0))
	f.Add(request, "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n", socketFrame(0x82, "abcd", "MZ"), socketFrame(1, "", "x"), uint8(135))
	h := newH2()
	f.Add(h2Preface+h.fields(synth.Client, 1, 0, ":method", "POST", ":path", "/"), h.fields(synth.Server, 1, 0, ":status", "200"), h2Frame(0, 1, 1, "a"), h2Frame(0, 9, 1, "\x01ab"), uint8(5))
	f.Fuzz(func(t *testing.T, a, b, c, d string, lost uint8) {
		bench, frames := newBench(1<<30), synth.NewConn(1).Exchange(a, b, c, d, a, b)
		if lost >= 128 {
			bench, lost = newInlineBench(), lost-128
		}
		if int(lost) < len(frames) {
			frames = slices.Delete(frames, int(lost), int(lost)+1)
		}
		bench.add(frames[:len(frames)/2]...)
		bench.wait(6 * time.Second)
		bench.add(frames[len(frames)/2:]...)
		bench.engine.Flush()
		if flows, memory := bench.engine.Usage(); flows != 0 || memory != 0 {
			t.Fatalf("%d flows and %d bytes are left", flows, memory)
		}
	})
}
