package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http2/hpack"

	"weir/reassembly/synth"
)

const http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

func http2Frame(kind, flags byte, stream uint32, payload []byte) []byte {
	header := append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))<<8|uint32(kind)), flags)
	return append(binary.BigEndian.AppendUint32(header, stream), payload...)
}

// http2Block encodes names and values, which take turns.
func http2Block(fields ...string) []byte {
	var encoded bytes.Buffer
	encoder := hpack.NewEncoder(&encoded)
	for field := range slices.Chunk(fields, 2) {
		_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]})
	}
	return encoded.Bytes()
}

// http2Download is HTTP/2 with prior knowledge, in frames of the default size.
func http2Download(out *synth.Writer, n uint32, content []byte) {
	const (
		data, headers, settings = 0, 1, 4
		endStream, endHeaders   = 1, 4
		frameSize               = 16 << 10
	)
	request := []string{":method", "GET", ":scheme", "http", ":path", fmt.Sprintf("/%d.bin", n)}
	for line := range strings.Lines(browserHeaders) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		request = append(request, strings.Replace(strings.ToLower(name), "host", ":authority", 1), value)
	}
	t, agree := openTalk(out, n, 80), http2Frame(settings, 0, 0, nil)
	t.send(synth.Client, slices.Concat([]byte(http2Preface), agree, http2Frame(headers, endStream|endHeaders, 1, http2Block(request...))))
	t.send(synth.Server, slices.Concat(agree, http2Frame(headers, endHeaders, 1, http2Block(":status", "200", "content-length", strconv.Itoa(len(content))))))
	for ; len(content) > frameSize; content = content[frameSize:] {
		t.send(synth.Server, http2Frame(data, 0, 1, content[:frameSize]))
	}
	t.send(synth.Server, http2Frame(data, endStream, 1, content))
	t.hangUp()
}

// rangedDownload is a download manager's: four connections fetch a quarter each, side by side.
func rangedDownload(out *synth.Writer, n uint32, content []byte) {
	const connections, turn = 4, 64 * synth.MSS
	var talks [connections]talk
	var quarters [connections][]byte
	for i := range connections {
		c := synth.NewConn(n)
		c.Ends[synth.Client] = netip.AddrPortFrom(c.Ends[synth.Client].Addr(), c.Ends[synth.Client].Port()+uint16(i))
		out.Add(c.Open()...)
		start, end := i*len(content)/connections, (i+1)*len(content)/connections
		talks[i], quarters[i] = talk{c, out}, content[start:end]
		talks[i].askForRange(n, start, end, len(content))
	}
	for at := 0; at < len(quarters[connections-1]); at += turn {
		for i, quarter := range quarters {
			talks[i].send(synth.Server, quarter[min(at, len(quarter)):min(at+turn, len(quarter))])
		}
	}
	for _, t := range talks {
		t.hangUp()
	}
}

// steppedDownload is an updater's or a video player's: one connection fetches range after range.
func steppedDownload(out *synth.Writer, n uint32, content []byte) {
	t, step := openTalk(out, n, 80), min(8<<20, len(content)/4)
	for start := 0; start < len(content); start += step {
		end := min(start+step, len(content))
		t.askForRange(n, start, end, len(content))
		t.send(synth.Server, content[start:end])
	}
	t.hangUp()
}

// askForRange sends a request, and the head of its response.
func (t talk) askForRange(n uint32, start, end, size int) {
	t.turns(synth.Client, fmt.Sprintf("GET /%d.bin HTTP/1.1\r\n%sRange: bytes=%d-%d\r\n\r\n", n, browserHeaders, start, end-1),
		fmt.Sprintf("HTTP/1.1 206 Partial Content\r\nContent-Range: bytes %d-%d/%d\r\nContent-Length: %d\r\n\r\n", start, end-1, size, end-start))
}
