package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

// stress is hostile or extreme traffic, in units.
type stress struct {
	name  string
	units int
	// begin returns what writes the units, which count from 1.
	begin func(t *trouble) (unit func(n uint32))
	// says is what health.json must count, if anything.
	says string
	// keepsAll is set if the default budget must hold every flow, and all processes fit in a gigabyte.
	keepsAll bool
}

// trouble is a stress being written.
type trouble struct {
	out   *synth.Writer
	units uint32
	// logged is text that eve.json must hold, if any.
	logged string
}

var stresses = []stress{
	{name: "syn", units: 2e6, begin: synFlood, says: "flow.evicted"},
	{name: "established", units: 1e6, begin: idleFlows(80), says: "flow.evicted"},
	{name: "kept-alive", units: 500e3, begin: idleFlows(80, tinyRequest, tinyResponse), says: "flow.evicted"},
	{name: "dns", units: 1e6, begin: dnsFlood, says: "flow.evicted"},
	{name: "fragments4", units: 500e3, begin: fragmentFlood(netip.MustParseAddr("198.18.0.1")), says: "fragment.incomplete"},
	{name: "fragments6", units: 500e3, begin: fragmentFlood(netip.MustParseAddr("2001:db8::1")), says: "fragment.incomplete"},
	{name: "holes", units: 20e3, begin: holes, says: "tcp.gap"},
	{name: "headers", units: 20e3, begin: endless(200, "GET / HTTP/1.1\r\n", "X-Filler: "+strings.Repeat("a", 490)+"\r\n"), says: "http.head_too_large"},
	{name: "chunks", units: 10e3, begin: endless(500, "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", "10\r\nsixteen letters.\r\n"), says: "file.cut_short"},
	{name: "pipelined", units: 1000, begin: endless(1, "", "GET / HTTP/1.1\r\nHost: a\r\n\r\n"), says: "http.too_many_unanswered"},
	{name: "gzip-bombs", units: 64, begin: bombs("gzip, gzip", gzipped, gzipped), says: "file.decompression_limit"},
	{name: "brotli-bombs", units: 64, begin: bombs("br", func(w io.Writer) io.WriteCloser { return brotli.NewWriterLevel(w, 5) }), says: "file.decompression_limit"},
	{name: "zstd-bombs", units: 64, begin: bombs("zstd", zstandard), says: "file.decompression_limit"},
	{name: "deep-json", units: 100, begin: deepJSON},
	{name: "wide-forms", units: 20, begin: wideForms},
	{name: "attacks", units: 100e3, begin: attacks, says: "flow.evicted"},
	{name: "http2-streams", units: 1000, begin: http2Streams, says: "http.too_many_unanswered"},
	{name: "download", units: 10e3, begin: longDownload("identity")},
	{name: "gzip-download", units: 10e3, begin: longDownload("gzip")},
	{name: "huge-flow", units: 1e6, begin: hugeFlow},
	{name: "tiny-flows", units: 1e6, begin: tinyFlows},
	{name: "open-bare", units: 1e6, begin: idleFlows(80), keepsAll: true},
	{name: "open-http", units: 1e6, begin: idleFlows(80, tinyRequest, tinyResponse), keepsAll: true},
	{name: "open-tls", units: 1e6, begin: idleFlows(443, tinyTLS()...), keepsAll: true},
}

const (
	tinyRequest  = "GET /status HTTP/1.1\r\nHost: shop.example\r\n\r\n"
	tinyResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
)

// tinyTLS is a handshake and a short record each way.
func tinyTLS() []string {
	const changeCipher, record = "\x14\x03\x03\x00\x01\x01", "\x17\x03\x03\x00\x10sixteen letters."
	turns, _ := encrypted(rand.New(rand.NewPCG(1, 1)))
	return append(turns[:2], changeCipher+record, record)
}

func synFlood(t *trouble) func(uint32) {
	return func(n uint32) { t.out.Add(synth.NewConn(n).Segment(synth.Client, packet.SYN, nil)) }
}

// idleFlows opens connections that fall silent after some turns, and never close.
func idleFlows(port uint16, turns ...string) func(*trouble) func(uint32) {
	return func(t *trouble) func(uint32) {
		return func(n uint32) { openTalk(t.out, n, port).turns(synth.Client, turns...) }
	}
}

func tinyFlows(t *trouble) func(uint32) {
	return func(n uint32) { t.out.Add(synth.NewConn(n).Exchange(tinyRequest, tinyResponse)...) }
}

func hugeFlow(t *trouble) func(uint32) {
	c := openTalk(t.out, 1, 80)
	return func(uint32) { c.turns(synth.Client, tinyRequest, tinyResponse) }
}

// dnsFlood asks for names that do not repeat, from addresses that do not either.
func dnsFlood(t *trouble) func(uint32) {
	return func(n uint32) {
		ends := synth.NewConn(n).Ends
		query := fmt.Appendf(nil, "id\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x08%08x\x07example\x00\x00\x01\x00\x01", n)
		t.out.Add(synth.Datagram(ends[synth.Client], netip.AddrPortFrom(ends[synth.Server].Addr(), 53), query))
	}
}

// fragmentFlood sends the middles of datagrams, large and small in turn.
func fragmentFlood(victim netip.Addr) func(*trouble) func(uint32) {
	return func(t *trouble) func(uint32) {
		piece := make([]byte, 1200)
		return func(n uint32) {
			address := victim.AsSlice()
			binary.BigEndian.PutUint32(address[len(address)-4:], 10<<24+n)
			source, _ := netip.AddrFromSlice(address)
			t.out.Add(synth.Fragment(source, victim, uint16(n), 8+int(n%8000)*8, piece[:max(n%2*1200, 8)], true))
		}
	}
}

// holes leaves out every second segment of a connection.
func holes(t *trouble) func(uint32) {
	segment := make([]byte, 1000)
	return func(n uint32) {
		c := openTalk(t.out, n, 80)
		for range 20 {
			c.Next[synth.Client] += uint32(len(segment))
			t.out.Add(c.SegmentAt(synth.Client, c.Next[synth.Client], packet.ACK, segment))
			c.Next[synth.Client] += uint32(len(segment))
		}
	}
}

// endless opens a connection for every so many units. It begins with start, and each unit adds 16 KiB
// of a repeated text to the latest connection and to the first. None closes.
func endless(unitsEach uint32, start, repeated string) func(*trouble) func(uint32) {
	return func(t *trouble) func(uint32) {
		more := bytes.Repeat([]byte(repeated), (16<<10)/len(repeated))
		var first, latest talk
		return func(n uint32) {
			if (n-1)%unitsEach == 0 {
				latest = openTalk(t.out, n, 80)
				if latest.send(synth.Client, []byte(start)); n == 1 {
					first = latest
				}
			}
			first.send(synth.Client, more)
			latest.send(synth.Client, more)
		}
	}
}

func gzipped(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }

func zstandard(w io.Writer) io.WriteCloser {
	encoder, _ := zstd.NewWriter(w) // Only options can fail.
	return encoder
}

// bombs sends zeros that pass for a program, as uploads and as downloads.
func bombs(coding string, layers ...func(io.Writer) io.WriteCloser) func(*trouble) func(uint32) {
	return func(t *trouble) func(uint32) {
		// A small run has small bombs, which still pass the limit.
		bomb := make([]byte, min(4*t.units, 256)<<20)
		copy(bomb, "MZ")
		for _, layer := range layers {
			var coded bytes.Buffer
			bomb = encoded(&coded, layer(&coded), bomb)
		}
		coded := func(start string) string {
			return message(start+"\r\nContent-Encoding: "+coding+"\r\n", "application/octet-stream", string(bomb))
		}
		return func(n uint32) {
			t.out.Add(synth.NewConn(n).Exchange(coded("POST / HTTP/1.1"), coded("HTTP/1.1 200 OK"))...)
		}
	}
}

// deepJSON posts arrays or objects that nest for 2 MB, each time around another value.
func deepJSON(t *trouble) func(uint32) {
	return func(n uint32) {
		open, shut := [...]string{"[", `{"a":`}[n%2], [...]string{"]", "}"}[n%2]
		depth := 2e6 / len(open+shut)
		body := fmt.Sprintf(`%s"it's %d"%s`, strings.Repeat(open, depth), n, strings.Repeat(shut, depth))
		t.out.Add(synth.NewConn(n).Exchange(message("POST / HTTP/1.1\r\n", "application/json", body), tinyResponse)...)
	}
}

// wideForms posts 8 MB of short fields, no two of them alike.
func wideForms(t *trouble) func(uint32) {
	return func(n uint32) {
		var form []byte
		for field := 0; len(form) < min(int(t.units)*400e3, 8e6); field++ {
			form = fmt.Appendf(form, "f%d=(%d,%d)&", field, n, field)
		}
		t.out.Add(synth.NewConn(n).Exchange(message("POST / HTTP/1.1\r\n", "application/x-www-form-urlencoded", string(form)), tinyResponse)...)
	}
}

// attacks are injections that differ, from addresses that do too, and that are never answered.
func attacks(t *trouble) func(uint32) {
	return func(n uint32) {
		openTalk(t.out, n, 80).turns(synth.Client, strings.Replace(injection, "7", fmt.Sprint(n), 1))
	}
}

// http2Streams opens 1,100 streams on each connection. Half of the connections reset each stream at once.
func http2Streams(t *trouble) func(uint32) {
	const headers, reset, endHeaders, streams = 1, 3, 4, 1100
	request := http2Block(":method", "POST", ":scheme", "http", ":path", "/")
	return func(n uint32) {
		frames := []byte(http2Preface)
		for stream := uint32(1); stream < 2*streams; stream += 2 {
			if frames = append(frames, http2Frame(headers, endHeaders, stream, request)...); n%2 == 0 {
				frames = append(frames, http2Frame(reset, 0, stream, make([]byte, 4))...)
			}
		}
		openTalk(t.out, n, 80).send(synth.Client, frames)
	}
}

// longDownload is one file of a megabyte for each unit, which ends with its connection. If it is
// gzipped, it is so without shrinking.
func longDownload(coding string) func(*trouble) func(uint32) {
	return func(t *trouble) func(uint32) {
		megabyte, sum, c := slices.Repeat([]byte("ten bytes."), 1e5), sha256.New(), openTalk(t.out, 1, 80)
		c.turns(synth.Client, tinyRequest, "HTTP/1.1 200 OK\r\nContent-Encoding: "+coding+"\r\n\r\n")
		var member bytes.Buffer
		return func(n uint32) {
			binary.BigEndian.PutUint32(megabyte[100:], n)
			sum.Write(megabyte)
			if member.Reset(); coding == "gzip" {
				encoder, _ := gzip.NewWriterLevel(&member, gzip.NoCompression) // The level is valid.
				c.send(synth.Server, encoded(&member, encoder, megabyte))
			} else {
				c.send(synth.Server, megabyte)
			}
			if n == t.units {
				c.hangUp()
				t.logged = fmt.Sprintf(`"sha256":"%x"`, sum.Sum(nil))
			}
		}
	}
}

// encoded returns what an encoder that writes to out makes of content.
func encoded(out *bytes.Buffer, encoder io.WriteCloser, content []byte) []byte {
	_, _ = encoder.Write(content) // A Buffer never fails.
	encoder.Close()
	return out.Bytes()
}
