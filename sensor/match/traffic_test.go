package match_test

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

// traffic returns the frames of the nth client.
type traffic func(n uint32) [][]byte

func connTo(n uint32, port uint16) *synth.Conn {
	c := synth.NewConn(n)
	c.Ends[synth.Server] = netip.AddrPortFrom(c.Ends[synth.Server].Addr(), port)
	return c
}

// talk is a connection in which the client and the server take turns.
func talk(port uint16, turns ...string) traffic {
	return func(n uint32) [][]byte { return connTo(n, port).Exchange(turns...) }
}

func raw(data string) traffic { return talk(7777, data) }

// segments is a connection in which the client sends each piece by itself.
func segments(pieces ...string) traffic {
	return func(n uint32) [][]byte {
		c := connTo(n, 7777)
		frames := c.Open()
		for _, piece := range pieces {
			frames = append(frames, c.Segment(synth.Client, packet.ACK|packet.PSH, []byte(piece)))
		}
		return append(append(frames, c.Segment(synth.Server, packet.ACK, nil)), c.Close()...)
	}
}

// several is one client's traffic on one port after another.
func several(all ...traffic) traffic {
	return func(n uint32) (frames [][]byte) {
		for _, one := range all {
			frames = append(frames, one(n)...)
		}
		return frames
	}
}

func message(start, body string, fields ...string) string {
	if body != "" {
		fields = append(fields, fmt.Sprint("Content-Length: ", len(body)))
	}
	return strings.Join(slices.Concat([]string{start}, fields, []string{"", body}), "\r\n")
}

var (
	plainRequest = message("GET /file.txt HTTP/1.1", "", "Host: h")
	plainReply   = message("HTTP/1.1 200 OK", "fine")
)

func ask(start, body string, fields ...string) traffic {
	return talk(80, message(start, body, fields...), plainReply)
}

func get(target string) traffic     { return ask("GET "+target+" HTTP/1.1", "", "Host: h") }
func with(fields ...string) traffic { return ask("GET / HTTP/1.1", "", fields...) }
func post(body string) traffic      { return ask("POST / HTTP/1.1", body, "Host: h") }
func download(body string) traffic  { return answer("HTTP/1.1 200 OK", body) }
func replying(field string) traffic { return answer("HTTP/1.1 200 OK", "fine", field) }
func agent(value string) traffic    { return with("Host: h", "User-Agent: "+value) }
func named(filename string) traffic {
	return replying("Content-Disposition: attachment; filename=" + filename)
}
func datagram(data string) traffic   { return udp(7777, data) }
func padding(size int) string        { return strings.Repeat("-", size) }
func ping(rest, data string) traffic { return overIP(packet.ICMP, "\x08\x00\x00\x00"+rest+data) }

func answer(start, body string, fields ...string) traffic {
	return talk(80, plainRequest, message(start, body, fields...))
}

func compressed(body string) traffic { return talk(80, plainRequest, gzipped(body)) }

func gzipped(body string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(body))
	w.Close()
	return message("HTTP/1.1 200 OK", packed.String(), "Content-Encoding: gzip")
}

func inChunks(chunks ...string) string {
	text := message("HTTP/1.1 200 OK", "", "Transfer-Encoding: chunked")
	for _, chunk := range append(chunks, "") {
		text += fmt.Sprintf("%x\r\n%s\r\n", len(chunk), chunk)
	}
	return text
}

func upload(content string) traffic {
	body := "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.txt\"\r\n\r\n" + content + "\r\n--b--\r\n"
	return ask("POST / HTTP/1.1", body, "Host: h", "Content-Type: multipart/form-data; boundary=b")
}

func mail(base64 string) traffic {
	const head = "From: a@example.com\r\nMIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\nContent-Type: application/octet-stream\r\n" +
		"Content-Disposition: attachment; filename=\"a.bin\"\r\nContent-Transfer-Encoding: base64\r\n\r\n"
	const ok = "250 ok\r\n"
	return talk(25, "", "220 mail ESMTP\r\n", "EHLO me\r\n", ok, "MAIL FROM:<a@example.com>\r\n", ok, "RCPT TO:<b@example.com>\r\n", ok,
		"DATA\r\n", "354 go\r\n", head+base64+"\r\n--b--\r\n.\r\n", ok, "QUIT\r\n", "221 bye\r\n")
}

func overIP(proto uint8, payload string) traffic {
	return func(n uint32) [][]byte {
		ends := synth.NewConn(n).Ends
		return [][]byte{synth.IPFrame(ends[0].Addr(), ends[1].Addr(), proto, []byte(payload))}
	}
}

func udp(port uint16, data string) traffic {
	header := binary.BigEndian.AppendUint16([]byte{0x9c, 0x40}, port)
	return overIP(packet.UDP, string(binary.BigEndian.AppendUint16(header, uint16(8+len(data))))+"\x00\x00"+data)
}

func query(opcode byte, name string) traffic {
	text := "\x00\x01" + string([]byte{opcode<<3 | 1}) + "\x00\x00\x01\x00\x00\x00\x00\x00\x00"
	for label := range strings.SplitSeq(name, ".") {
		text += string([]byte{byte(len(label))}) + label
	}
	return udp(53, text+"\x00\x00\x01\x00\x01")
}

// lone is one TCP packet, with bytes of its frame replaced from an offset in the IP header on.
func lone(flags uint8, offset int, patch string) traffic {
	return func(n uint32) [][]byte {
		frame := connTo(n, 7777).Segment(synth.Client, flags, nil)
		copy(frame[14+offset:], patch)
		return [][]byte{frame}
	}
}

func ssh(client string) traffic { return talk(22, client+"\r\n", "SSH-2.0-Server\r\n") }

// recording notes what is written to either end of a pipe.
type recording struct {
	net.Conn
	side  int
	turns *[]string
	mutex *sync.Mutex
}

func (r recording) Write(data []byte) (int, error) {
	r.mutex.Lock()
	if len(*r.turns)%2 == r.side {
		*r.turns = append(*r.turns, "")
	}
	(*r.turns)[len(*r.turns)-1] += string(data)
	r.mutex.Unlock()
	return r.Conn.Write(data)
}

// handshake returns the turns of a TLS handshake with a server whose certificate is for name, and for ten years from one on.
func handshake(name string, version uint16, year int) []string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	from := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
	template := &x509.Certificate{SerialNumber: big.NewInt(int64(year)), Subject: pkix.Name{CommonName: name}, NotBefore: from, NotAfter: from.AddDate(10, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	var turns []string
	var mutex sync.Mutex
	var group sync.WaitGroup
	near, far := net.Pipe()
	group.Go(func() {
		_ = tls.Server(recording{far, 1, &turns, &mutex}, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, SessionTicketsDisabled: true}).Handshake()
	})
	if err := tls.Client(recording{near, 0, &turns, &mutex}, &tls.Config{ServerName: name, InsecureSkipVerify: true, MaxVersion: version}).Handshake(); err != nil {
		panic(err)
	}
	group.Wait()
	return turns
}
