package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

func downloadHeads(n uint32, size int) (request, response []byte) {
	return fmt.Appendf(nil, "GET /%d.bin HTTP/1.1\r\n%s\r\n", n, browserHeaders), fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", size)
}

// vxlanDownload is HTTP as a cloud's mirror delivers it.
func vxlanDownload(out *synth.Writer, n uint32, content []byte) {
	mirror, sensor := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	add := func(frames [][]byte) {
		for _, frame := range frames {
			datagram := []byte{0xC0, byte(n), 0x12, 0xB5, 0, 0, 0, 0, 8, 0, 0, 0, 0, 0, 7, 0}
			binary.BigEndian.PutUint16(datagram[4:], uint16(len(datagram)+len(frame)))
			out.Add(synth.IPFrame(mirror, sensor, packet.UDP, append(datagram, frame...)))
		}
	}
	c := synth.NewConn(n)
	request, response := downloadHeads(n, len(content))
	add(slices.Concat(c.Open(), c.Send(synth.Client, request), c.Send(synth.Server, response)))
	for piece := range slices.Chunk(content, 64*synth.MSS) {
		add(c.Send(synth.Server, piece))
	}
	add(c.Close())
}

// tlsEnd writes into a capture what one end of a connection sends.
type tlsEnd struct {
	net.Conn
	talk talk
	side packet.Side
	// unheard is set once the peer no longer reads.
	unheard bool
}

func (e *tlsEnd) Write(data []byte) (int, error) {
	if e.talk.send(e.side, data); e.unheard {
		return len(data), nil
	}
	return e.Conn.Write(data)
}

// generateTLSTransfers is generateTransfers for HTTP in TLS 1.3. It returns the engines that
// decrypt it: weir, and tshark if it is installed.
func generateTLSTransfers(weir, path string, count, size int) ([]engine, error) {
	public, private, _ := ed25519.GenerateKey(nil)
	certificate, failure := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	var secrets bytes.Buffer
	server := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}, SessionTicketsDisabled: true}
	client := &tls.Config{ServerName: "shop.example", InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}, KeyLogWriter: &secrets}
	err := generateTransfers(path, func(out *synth.Writer, n uint32, content []byte) {
		if failure == nil {
			failure = tlsDownload(openTalk(out, n, 443), client, server, n, content)
		}
	}, count, size)

	keyLog := filepath.Join(filepath.Dir(path), fmt.Sprintf("tls-%d.keys", count))
	engines := []engine{{"weir", func(capture, logs string) *exec.Cmd {
		return exec.Command(weir, "replay", capture, "--keylog", keyLog, "-l", logs)
	}}}
	if _, missing := exec.LookPath("tshark"); missing == nil {
		// It has less to do than weir: it neither joins nor hashes the bodies. Its responses stand in for files.
		const script = `tshark -n -r "$0" -o "tls.keylog_file:$1" -o http.desegment_body:FALSE -Y http.response -T fields -e http.response.code >"$2/codes" &&
			sed 's/.*/{"event_type":"fileinfo"}/' "$2/codes" >"$2/eve.json"`
		engines = append(engines, engine{"tshark", func(capture, logs string) *exec.Cmd { return exec.Command("sh", "-c", script, capture, keyLog, logs) }})
	}
	return engines, errors.Join(failure, err, os.WriteFile(keyLog, secrets.Bytes(), 0o600))
}

func tlsDownload(t talk, clientConfig, serverConfig *tls.Config, n uint32, content []byte) error {
	a, b := net.Pipe()
	near, far := &tlsEnd{Conn: a, talk: t, side: synth.Client}, &tlsEnd{Conn: b, talk: t, side: synth.Server}
	client, server, served := tls.Client(near, clientConfig), tls.Server(far, serverConfig), make(chan error)
	go func() { served <- errors.Join(server.Handshake(), b.Close()) }()
	if err := errors.Join(client.Handshake(), a.Close(), <-served); err != nil {
		return err
	}
	near.unheard, far.unheard = true, true
	request, response := downloadHeads(n, len(content))
	// Nothing is left that could fail.
	_, _ = client.Write(request)
	_, _ = server.Write(response)
	_, _ = server.Write(content)
	t.hangUp()
	return nil
}
