package reassembly_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

const (
	h2Settings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	h2Preface  = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + h2Settings

	endStream, endHeaders, padded = 1, 4, 8
)

func h2Frame(kind, flags uint8, stream uint32, payload string) string {
	header := append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))<<8|uint32(kind)), flags)
	return string(binary.BigEndian.AppendUint32(header, stream)) + payload
}

// h2 keeps both sides' tables of fields.
type h2 struct {
	buffer   bytes.Buffer
	encoders [2]*hpack.Encoder
}

func newH2() *h2 {
	h := &h2{}
	h.encoders = [2]*hpack.Encoder{hpack.NewEncoder(&h.buffer), hpack.NewEncoder(&h.buffer)}
	return h
}

func (h *h2) block(from packet.Side, fields ...string) string {
	h.buffer.Reset()
	for pair := range slices.Chunk(fields, 2) {
		_ = h.encoders[from].WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1]})
	}
	return h.buffer.String()
}

func (h *h2) fields(from packet.Side, stream uint32, flags uint8, fields ...string) string {
	return h2Frame(1, flags|endHeaders, stream, h.block(from, fields...))
}

func (h *h2) get(stream uint32, path string) string {
	return h.fields(synth.Client, stream, endStream, ":method", "GET", ":scheme", "http", ":authority", "a", ":path", path)
}

func (h *h2) ok(stream uint32, fields ...string) string {
	return h.fields(synth.Server, stream, 0, append([]string{":status", "200"}, fields...)...)
}

func TestHTTP2StreamsGiveTheSameHoweverTheyAreCut(t *testing.T) {
	h, first, second := newH2(), noise(1, 3000), noise(2, 500)
	post := h.block(synth.Client, ":method", "POST", ":path", "/form", "cookie", "a=1")
	asks := h2Preface + h2Frame(1, 0x20|padded, 1, "\x02\x00\x00\x00\x00\x10"+post[:5]+"xx") + h2Frame(9, endHeaders, 1, post[5:]) +
		h.get(3, "/zipped") + h2Frame(0, endStream, 1, "q=1") + h.get(5, "/cancelled") + h2Frame(3, 0, 5, "\x00\x00\x00\x08")
	answers := h2Settings + h.fields(synth.Server, 1, 0, ":status", "103") + h.ok(1) + h.ok(3, "content-encoding", "gzip") +
		h2Frame(5, endHeaders, 1, "\x00\x00\x00\x02"+h.block(synth.Server, ":method", "GET", ":path", "/pushed")) +
		h2Frame(0, padded, 1, "\x03"+first[:1000]+"pad") + h2Frame(0, endStream, 3, gzipped(second)) + h2Frame(0xEE, 0, 1, "extension") +
		h2Frame(0, 0, 1, first[1000:]) + h.fields(synth.Server, 1, endStream, "grpc-status", "0") +
		h.ok(5) + h.fields(synth.Server, 2, endStream, ":status", "204")
	for _, size := range []int{1, 2, 7, 100, synth.MSS} {
		b, c := newBench(1<<30), synth.NewConn(1)
		b.add(c.Open()...)
		for side, text := range []string{asks, answers} {
			for piece := range slices.Chunk([]byte(text), size) {
				b.add(c.Segment(packet.Side(side), packet.ACK, piece))
			}
		}
		expect(t, b.requests, "GET /zipped host:a ", "POST /form cookie:a=1 q=1", "GET /cancelled host:a ", "GET /pushed ")
		expect(t, b.transactions, "10.0.0.1 /cancelled 0", "10.0.0.1 /zipped 200", "10.0.0.1 /form 200", "10.0.0.1 /pushed 204")
		if expect(t, b.wholeFiles, whole("q=1"), whole(second), whole(first)); len(b.oddities) > 0 {
			t.Error(b.oddities)
		}
	}
}

func TestUpgradeToHTTP2AnswersTheFirstRequest(t *testing.T) {
	b, h := newBench(1<<30), newH2()
	b.add(synth.NewConn(1).Exchange(request, "HTTP/1.1 101 OK\r\nUpgrade: h2c\r\n\r\n"+h2Settings+h.ok(1)+h2Frame(0, endStream, 1, "text"),
		h2Preface+h.get(3, "/next"), h.fields(synth.Server, 3, endStream, ":status", "404"))...)
	expect(t, b.requests, "GET /page Host:a ", "GET /next host:a ")
	expect(t, b.transactions, "10.0.0.1 /page 101", "10.0.0.1 /page 200", "10.0.0.1 /next 404")
	expect(t, b.wholeFiles, whole("text"))
}

func TestHTTP2GoesOnAfterLostSegments(t *testing.T) {
	h := newH2()
	frames := synth.NewConn(1).Exchange(
		h2Preface+h.get(1, "/1"), h2Settings+h.ok(1)+h2Frame(0, endStream, 1, noise(1, 4000)),
		h.get(3, "/lost"), h.ok(3)+h2Frame(0, endStream, 3, "three"),
		h.get(5, "/5"), h.ok(5)+h2Frame(0, endStream, 5, "five"))
	b := newBench(1 << 30)
	b.add(slices.Concat(frames[:5], frames[6:8], frames[9:])...)
	b.engine.Flush()
	expect(t, b.transactions, "10.0.0.1 /1 200", "10.0.0.1  200", "10.0.0.1 /5 200")
	expect(t, b.wholeFiles, whole("three"), whole("five"))
}

func TestHTTP2TunnelsAreOpened(t *testing.T) {
	b, h := newBench(1<<30), newH2()
	b.add(synth.NewConn(1).Exchange(h2Preface+h.fields(synth.Client, 1, 0, ":method", "CONNECT", ":authority", "a:80"), h2Settings+h.ok(1),
		h2Frame(0, 0, 1, request), h2Frame(0, endStream, 1, response))...)
	expect(t, b.transactions, "10.0.0.1 a:80 200", "10.0.0.1 /page 200")
}

func TestHTTP2LimitsHoldAndAreReported(t *testing.T) {
	var streams, bomb strings.Builder
	h := newH2()
	for id := uint32(1); id < 6000; id += 2 {
		streams.WriteString(h.get(id, "/"))
	}
	bomb.WriteString(newH2().block(synth.Client, ":method", "GET", ":path", "/", "x", strings.Repeat("y", 4000)))
	bomb.WriteString(strings.Repeat("\xbe", 50_000))
	for name, text := range map[oddity.Name]string{
		oddity.TooManyRequests: streams.String(),
		oddity.HeadTooLarge:    h2Frame(1, endHeaders|endStream, 1, bomb.String()),
		oddity.BadFields:       h2Frame(1, endHeaders|endStream, 1, "\x82\x84\xff\x7f"),
		oddity.BadFrame:        h2Frame(0, padded, 1, "\xffa"),
	} {
		b, c := newBench(1<<30), synth.NewConn(1)
		b.add(slices.Concat(c.Open(), c.Send(synth.Client, []byte(h2Preface+text)), c.Send(synth.Client, []byte(newH2().get(7001, "/after"))))...)
		if _, memory := b.engine.Usage(); b.oddities[name] == 0 || memory > 8<<20 || !strings.HasPrefix(b.requests[len(b.requests)-1], "GET /after") {
			t.Errorf("%s: %v, %d bytes", name, b.oddities, memory)
		}
	}
}

func TestHTTP2TableMayBeResizedTwiceAndIsCounted(t *testing.T) {
	b, h := newBench(1<<30), newH2()
	encoder, turn := h.encoders[synth.Client], h2Preface+h.get(1, "/first")
	encoder.SetMaxDynamicTableSizeLimit(1 << 20)
	encoder.SetMaxDynamicTableSize(2048)
	encoder.SetMaxDynamicTableSize(1 << 20)
	turn += h.get(3, "/second")
	for n := range 20_000 {
		turn += h.fields(synth.Client, 0, 0, strconv.Itoa(n), "")
	}
	c := synth.NewConn(1)
	b.add(append(c.Open(), c.Send(synth.Client, []byte(turn))...)...)
	if _, memory := b.engine.Usage(); memory < 2<<20 {
		t.Errorf("%d bytes are counted", memory)
	}
	if len(b.requests) != 2 || !strings.Contains(b.requests[1], "/second") || b.oddities[oddity.BadFields] > 0 {
		t.Errorf("%q, %v", b.requests, b.oddities)
	}
}
