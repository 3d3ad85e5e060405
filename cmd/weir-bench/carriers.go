package main

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"weir/reassembly/packet"
	"weir/reassembly/smb/smbtest"
	"weir/reassembly/synth"
)

var carriers = map[string]carrier{
	"http": httpDownload, "http2": http2Download, "ranges": rangedDownload, "ranges-in-turn": steppedDownload, "vxlan": vxlanDownload,
	"ftp": ftpDownload, "tftp": tftpRead, "smtp": smtpSend, "imap": imapFetch, "pop3": pop3Retrieve,
	"smb-read": smbTransfer(false), "smb-write": smbTransfer(true),
}

// talk is a TCP connection that is written as it goes, so that a large file needs no copy.
type talk struct {
	*synth.Conn
	out *synth.Writer
}

func openTalk(out *synth.Writer, n uint32, port uint16) talk {
	c := synth.NewConn(n)
	c.Ends[synth.Server] = netip.AddrPortFrom(c.Ends[synth.Server].Addr(), port)
	out.Add(c.Open()...)
	return talk{c, out}
}

func (t talk) send(from packet.Side, data []byte) {
	for piece := range slices.Chunk(data, 64*synth.MSS) {
		t.out.Add(t.Send(from, piece)...)
	}
}

// turns alternates between the sides.
func (t talk) turns(first packet.Side, texts ...string) {
	for i, text := range texts {
		t.send(first^packet.Side(i%2), []byte(text))
	}
}

func (t talk) hangUp() { t.out.Add(t.Close()...) }

func httpDownload(out *synth.Writer, n uint32, content []byte) {
	t := openTalk(out, n, 80)
	request, response := downloadHeads(n, len(content))
	t.turns(synth.Client, string(request), string(response))
	t.send(synth.Server, content)
	t.hangUp()
}

func ftpDownload(out *synth.Writer, n uint32, content []byte) {
	control, port := openTalk(out, n, 21), uint16(30000+n%30000)
	address := strings.ReplaceAll(control.Ends[synth.Server].Addr().String(), ".", ",")
	control.turns(synth.Server, "220 FTP server ready.\r\n", "USER anonymous\r\n", "331 Please specify the password.\r\n", "PASS guest@example.org\r\n",
		"230 Login successful.\r\n", "TYPE I\r\n", "200 Switching to Binary mode.\r\n", "PASV\r\n",
		fmt.Sprintf("227 Entering Passive Mode (%s,%d,%d).\r\n", address, port>>8, port&0xFF))
	out.Add(control.Segment(synth.Client, packet.ACK, nil))
	data := openTalk(out, n, port)
	control.turns(synth.Client, fmt.Sprintf("RETR %d.bin\r\n", n), fmt.Sprintf("150 Opening BINARY mode data connection for %d.bin (%d bytes).\r\n", n, len(content)))
	data.send(synth.Server, content)
	data.hangUp()
	control.turns(synth.Server, "226 Transfer complete.\r\n", "QUIT\r\n", "221 Goodbye.\r\n")
	control.hangUp()
}

func tftpRead(out *synth.Writer, n uint32, content []byte) {
	const blockSize, options = 1428, "blksize\x001428\x00"
	be, ends := binary.BigEndian, synth.NewConn(n).Ends
	send := func(from packet.Side, serverPort uint16, head string, data []byte) {
		ends[synth.Server] = netip.AddrPortFrom(ends[synth.Server].Addr(), serverPort)
		out.Add(synth.Datagram(ends[from], ends[from.Peer()], append([]byte(head), data...)))
	}
	port := uint16(30000 + n%30000)
	send(synth.Client, 69, fmt.Sprintf("\x00\x01%d.bin\x00octet\x00%s", n, options), nil)
	send(synth.Server, port, "\x00\x06"+options, nil)
	send(synth.Client, port, "\x00\x04\x00\x00", nil)
	for at := 0; at <= len(content); at += blockSize {
		number := string(be.AppendUint16(nil, uint16(at/blockSize+1)))
		send(synth.Server, port, "\x00\x03"+number, content[at:min(at+blockSize, len(content))])
		send(synth.Client, port, "\x00\x04"+number, nil)
	}
}

// letter returns a mail with content as its attachment.
func letter(n uint32, content []byte) []byte {
	const bytesPerLine, boundary = 57, "----=_Part_4711_1700000000"
	text := fmt.Appendf(make([]byte, 0, 1024+len(content)/bytesPerLine*78),
		"From: Ann <ann@example.org>\r\nTo: bob@example.org\r\nSubject: Figures\r\nMessage-ID: <%d@example.org>\r\nMIME-Version: 1.0\r\n"+
			"Content-Type: multipart/mixed; boundary=\"%s\"\r\n\r\n--%[2]s\r\nContent-Type: text/plain\r\n\r\nHere they are.\r\n\r\n--%[2]s\r\n"+
			"Content-Type: application/octet-stream\r\nContent-Disposition: attachment; filename=\"%[1]d.bin\"\r\nContent-Transfer-Encoding: base64\r\n\r\n",
		n, boundary)
	for line := range slices.Chunk(content, bytesPerLine) {
		text = append(base64.StdEncoding.AppendEncode(text, line), "\r\n"...)
	}
	return append(text, "\r\n--"+boundary+"--\r\n"...)
}

func smtpSend(out *synth.Writer, n uint32, content []byte) {
	t := openTalk(out, n, 25)
	t.turns(synth.Server, "220 mail.example.org ESMTP\r\n", "EHLO client.example.org\r\n", "250-mail.example.org\r\n250 8BITMIME\r\n",
		"MAIL FROM:<ann@example.org>\r\n", "250 OK\r\n", "RCPT TO:<bob@example.org>\r\n", "250 OK\r\n", "DATA\r\n", "354 Go ahead\r\n")
	t.send(synth.Client, letter(n, content))
	t.turns(synth.Client, ".\r\n", "250 Queued\r\n", "QUIT\r\n", "221 Bye\r\n")
	t.hangUp()
}

func imapFetch(out *synth.Writer, n uint32, content []byte) {
	t, text := openTalk(out, n, 143), letter(n, content)
	t.turns(synth.Server, "* OK ready\r\n", "a1 LOGIN bob secret\r\n", "a1 OK done\r\n", "a2 SELECT INBOX\r\n", "* 1 EXISTS\r\na2 OK done\r\n",
		"a3 FETCH 1 BODY[]\r\n", fmt.Sprintf("* 1 FETCH (BODY[] {%d}\r\n", len(text)))
	t.send(synth.Server, text)
	t.turns(synth.Server, ")\r\na3 OK done\r\n", "a4 LOGOUT\r\n", "* BYE\r\na4 OK done\r\n")
	t.hangUp()
}

func pop3Retrieve(out *synth.Writer, n uint32, content []byte) {
	t := openTalk(out, n, 110)
	t.turns(synth.Server, "+OK ready\r\n", "USER bob\r\n", "+OK\r\n", "PASS secret\r\n", "+OK\r\n", "RETR 1\r\n", "+OK follows\r\n")
	t.send(synth.Server, letter(n, content))
	t.turns(synth.Server, ".\r\n", "QUIT\r\n", "+OK\r\n")
	t.hangUp()
}

func smbTransfer(write bool) carrier {
	const pieceSize, file = 1 << 20, 7
	return func(out *synth.Writer, n uint32, content []byte) {
		t, size, id := openTalk(out, n, 445), len(content), uint64(3)
		exchange := func(request, response smbtest.Command) {
			t.turns(synth.Client, smbtest.Message(request), smbtest.Message(response))
		}
		if write {
			size = 0
		}
		exchange(smbtest.Negotiate(), smbtest.Negotiated())
		exchange(smbtest.Connect(1, `\\files\share`), smbtest.Connected(1, 1))
		exchange(smbtest.Create(2, fmt.Sprintf("%d.bin", n)), smbtest.Created(2, file, size))
		for at := 0; at < len(content); at, id = at+pieceSize, id+1 {
			if piece := string(content[at:min(at+pieceSize, len(content))]); write {
				exchange(smbtest.Write(id, file, at, piece), smbtest.Written(id, len(piece)))
			} else {
				exchange(smbtest.Read(id, file, at, len(piece)), smbtest.Data(id, piece))
			}
		}
		exchange(smbtest.Close(id, file), smbtest.Closed(id))
		t.hangUp()
	}
}
