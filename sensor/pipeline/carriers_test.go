package pipeline_test

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"

	"weir/reassembly/packet"
	"weir/reassembly/smb/smbtest"
	"weir/reassembly/synth"
)

const (
	// parcel is harmless and listed. It holds what looks like the framing of its carriers.
	parcel = "%PDF-1.4 listed\r\n.\r\n--B \x00\xff\r\n0\r\n\r\n="
	form   = "a=1&q=" + marker

	asker, answerer = synth.Client, synth.Server

	okHead   = "HTTP/1.1 200 OK"
	noReply  = "HTTP/1.1 204 Done\r\n\r\n"
	postHead = "POST /f HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded"
	formHead = "POST /f HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=B"
)

// web returns a script of one connection to port 80.
func web(turns ...string) func(*scene) {
	return func(s *scene) { s.dial(80).turns(asker, turns...).hangUp() }
}

// greeted returns a script of one connection on which the server speaks first.
func greeted(turns ...string) func(*scene) {
	return func(s *scene) { s.dial(2000).turns(answerer, turns...).hangUp() }
}

// inChunks returns a message whose body comes in chunks of a size, each with an extension.
func inChunks(head, body string, size int, extension string) string {
	text := head + "\r\nTransfer-Encoding: chunked\r\n\r\n"
	for piece := range slices.Chunk([]byte(body), size) {
		text += fmt.Sprintf("%x%s\r\n%s\r\n", len(piece), extension, piece)
	}
	return text + "0\r\n\r\n"
}

func deflated(content string) string {
	var out bytes.Buffer
	w, _ := flate.NewWriter(&out, flate.BestSpeed)
	_, _ = w.Write([]byte(content))
	w.Flush()
	return out.String()
}

func formPart(parameters, content string) string {
	return "--B\r\nContent-Disposition: form-data; " + parameters + "\r\n\r\n" + content + "\r\n--B--\r\n"
}

func h2Frame(kind, flags uint8, payload string) string {
	return string(append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))<<8|uint32(kind)), flags, 0, 0, 0, 1)) + payload
}

// h2Message returns padded frames of stream 1, with the fields and the body both in two pieces.
func h2Message(body string, fields ...string) string {
	const data, headers, continuation, endStream, endHeaders, padded = 0, 1, 9, 1, 4, 8
	var block bytes.Buffer
	for pair := range slices.Chunk(fields, 2) {
		_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1]})
	}
	return h2Frame(headers, padded, "\x01"+string(block.Next(block.Len()/2))+"\x00") + h2Frame(continuation, endHeaders, block.String()) +
		h2Frame(data, padded, "\x02"+body[:len(body)/2]+"\x00\x00") + h2Frame(data, endStream, body[len(body)/2:])
}

const (
	h2Answer = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	h2Start  = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + h2Answer
	upgraded = "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n"
)

// socketMessage returns a masked message in two frames, with a ping between them.
func socketMessage(first byte, payload string) string {
	frame := func(first byte, payload string) string {
		masked := []byte(payload)
		for i := range masked {
			masked[i] ^= "mask"[i%4]
		}
		return string([]byte{first, 0x80 | byte(len(masked))}) + "mask" + string(masked)
	}
	return frame(first, payload[:3]) + frame(0x89, "hi") + frame(0x80, payload[3:])
}

var encodedParcel = base64.StdEncoding.EncodeToString([]byte(parcel))

// mailOf returns a message with the parcel attached.
func mailOf(contentType, encodingFields string) string {
	return "Content-Type: " + contentType + "\r\n\r\n--B\r\nContent-Type: a/b\r\n" + encodingFields + "\r\n\r\n" + encodedParcel + "\r\n--B--\r\n"
}

const (
	mixed, inBase64 = "multipart/mixed; boundary=B", "Content-Transfer-Encoding: base64"
	envelope        = "MAIL FROM:<a@b>\r\nRCPT TO:<c@d>\r\n"
)

var letter = mailOf(mixed, inBase64)

// posted returns a script that sends a message by SMTP, after a greeting and a hello.
func posted(greeting, hello, message string) func(*scene) {
	return greeted(greeting, hello, "250 Hello\r\n", envelope+"DATA\r\n", "250 OK\r\n250 OK\r\n354 Go\r\n", message+".\r\n", "250 OK\r\n")
}

func ftpTransfer(greeting, command string, data func(*leg)) func(*scene) {
	return func(s *scene) {
		control := s.dial(21).turns(answerer, greeting, "USER a\r\n", "230 Welcome\r\n", "EPSV\r\n", "229 Passive (|||5000|)\r\n")
		l := s.dial(5000)
		control.turns(asker, command+" a\r\n", "150 Go\r\n")
		data(l)
		l.hangUp()
		control.say(answerer, "226 Done\r\n").hangUp()
	}
}

// tftpBlock sends a block of a transfer that tftpRead began.
func (s *scene) tftpBlock(number int, data string) {
	s.frames = append(s.frames, synth.Datagram(s.end(answerer, 5000), s.end(asker, s.port), append([]byte{0, 3, 0, byte(number)}, data...)))
}

const tftpBlockSize = 8

// tftpRead asks for the parcel. Its blocks follow in the order in which the scene cuts a turn.
func tftpRead(s *scene) {
	const options = "blksize\x008\x00windowsize\x009\x00"
	s.frames = append(s.frames, synth.Datagram(s.end(asker, s.port), s.end(answerer, 69), []byte("\x00\x01a\x00octet\x00"+options)),
		synth.Datagram(s.end(answerer, 5000), s.end(asker, s.port), []byte("\x00\x06"+options)))
	count := len(parcel)/tftpBlockSize + 1
	stretches := []stretch{{0, count}}
	if s.cut != nil {
		stretches = s.cut(count)
	}
	for _, blocks := range stretches {
		for i := blocks.start; i < blocks.end; i++ {
			s.tftpBlock(1+i, parcel[i*tftpBlockSize:min((i+1)*tftpBlockSize, len(parcel))])
		}
	}
}

// smbRead reads the parcel's end before its start.
func smbRead(before string) func(*scene) {
	m := smbtest.Message
	return func(s *scene) {
		s.dial(445).turns(asker, before+m(smbtest.Create(1, "a")), m(smbtest.Created(1, 7, len(parcel))),
			m(smbtest.Read(2, 7, 9, len(parcel)-9), smbtest.Read(3, 7, 0, 9)), m(smbtest.Data(2, parcel[9:]))+m(smbtest.Data(3, parcel[:9]))).hangUp()
	}
}

// carriers each bring one web attack or one listed file.
var carriers = map[string]func(*scene){
	"a query":           web(probe, noReply),
	"a pipelined query": web(sized(postHead, "a=1")+get+probe, noReply+noReply+noReply),
	"a chunked form":    web(inChunks(postHead, form, 3, ""), noReply),
	"a compressed form": web(sized(postHead+"\r\nContent-Encoding: gzip", zipped(form)), noReply),
	"a multipart form":  web(sized(formHead, formPart("name=q", marker)), noReply),
	"an upload":         web(inChunks(formHead, formPart("name=f; filename=a", parcel), 40, ""), noReply),
	"a download":        web(get+get, sized(okHead, "first")+okHead+"\r\n\r\n"+parcel),
	"a coded download":  web(get, inChunks(okHead+"\r\nContent-Encoding: gzip", zipped(parcel), 20, "")),
	"ranges": func(s *scene) {
		web(get, part(parcel, 20, len(parcel)))(s)
		web(get+get, part(parcel, 0, 9)+part(parcel, 5, 22))(s)
	},
	"an HTTP/2 query":    web(h2Start+h2Message("", ":method", "GET", ":path", "/?"+form), h2Answer+h2Message("", ":status", "200")),
	"an HTTP/2 form":     web(h2Start+h2Message(form, ":method", "POST", ":path", "/"), h2Answer+h2Message("", ":status", "200")),
	"an HTTP/2 download": web(h2Start+h2Message("", ":method", "GET", ":path", "/"), h2Answer+h2Message(parcel, ":status", "200")),
	"a WebSocket file":   web(get, upgraded, socketMessage(2, parcel)),
	"a WebSocket tunnel": web(get, upgraded, socketMessage(0x42, strings.TrimSuffix(deflated(probe), "\x00\x00\xff\xff"))),
	"an FTP download":    ftpTransfer("220 Ready\r\n", "RETR", func(l *leg) { l.say(answerer, parcel) }),
	"an FTP upload":      ftpTransfer("220 Ready\r\n", "STOR", func(l *leg) { l.say(asker, parcel) }),
	"TFTP":               tftpRead,
	"SMTP":               posted("220 Ready\r\n", "EHLO a\r\n", letter),
	"SMTP in chunks":     greeted("220 Ready\r\n", "EHLO a\r\n", "250 Hello\r\n", envelope+fmt.Sprintf("BDAT 99\r\n%sBDAT %d LAST\r\n%s", letter[:99], len(letter)-99, letter[99:])),
	"POP3":               greeted("+OK Ready\r\n", "RETR 1\r\n", "+OK\r\n"+letter+".\r\n"),
	"an IMAP fetch":      greeted("* OK Ready\r\n", "1 FETCH 1 BODY[]\r\n", fmt.Sprintf("* 1 FETCH (BODY[] {%d}\r\n%s)\r\n1 OK\r\n", len(letter), letter)),
	"an IMAP append":     greeted("* OK Ready\r\n", fmt.Sprintf("1 APPEND a {%d}\r\n", len(letter)), "+ Go\r\n", letter+"\r\n"),
	"an SMB read":        smbRead(""),
	"an SMB write": web(smbtest.Message(smbtest.Create(1, "a")), smbtest.Message(smbtest.Created(1, 7, 0)),
		smbtest.Message(smbtest.Write(2, 7, 5, "junk"+parcel[9:]), smbtest.Write(3, 7, 0, parcel[:9]), smbtest.Close(4, 7))),
}

// everyCarrier adds a scene for each carrier, as style sets it up.
func (st *stage) everyCarrier(name string, style func(*scene)) (added []*scene) {
	for _, carrier := range slices.Sorted(maps.Keys(carriers)) {
		s := st.add(carrier + ", " + name)
		style(s)
		carriers[carrier](s)
		added = append(added, s)
	}
	return added
}

func (st stage) expectAlerts(t *testing.T) (counted map[string]uint64) {
	t.Helper()
	found, counted := st.play(newSensor(t, listOf(t, parcel)))
	for _, s := range st {
		if !slices.Contains(found[s], alerted) {
			t.Errorf("%s: no alert, but %q", s.name, found[s])
		}
	}
	return counted
}

// every cuts at an offset, and at intervals after it.
func every(interval, first int) func(int) []stretch {
	return func(size int) (stretches []stretch) {
		for start, end := 0, first; start < size; start, end = end, end+interval {
			stretches = append(stretches, stretch{start, min(end, size)})
		}
		return stretches
	}
}

func TestEveryCarrierAlertsWhenSplitAtAnyByte(t *testing.T) {
	const interval = 19
	var st stage
	for first := 1; first <= interval; first++ {
		st.everyCarrier(fmt.Sprint("split at ", first), func(s *scene) { s.cut = every(interval, first) })
	}
	st.everyCarrier("byte by byte", func(s *scene) { s.cut = every(1, 1) })
	st.everyCarrier("whole", func(*scene) {})
	st.expectAlerts(t)
}

// shuffled cuts turns into stretches that overlap, repeat and come in any order.
func shuffled(s *scene) {
	s.cut = func(size int) (stretches []stretch) {
		for at, largest := 0, 2<<s.random.IntN(7); at < size; {
			next := stretch{max(at-s.random.IntN(4), 0), min(at+1+s.random.IntN(largest), size)}
			stretches, at = append(stretches, slices.Repeat([]stretch{next}, 1+s.random.IntN(5)/4)...), next.end
		}
		s.random.Shuffle(len(stretches), func(i, j int) { stretches[i], stretches[j] = stretches[j], stretches[i] })
		return stretches
	}
}

func TestEveryCarrierAlertsWhenReorderedOverlappedAndFragmented(t *testing.T) {
	var st stage
	for round := range 6 {
		for _, s := range st.everyCarrier(fmt.Sprint("round ", round), shuffled) {
			var frames [][]byte
			for id, frame := range s.frames {
				if s.random.IntN(5) < round {
					frames = append(frames, fragmented(s.random, frame, uint16(id))...)
				} else {
					frames = append(frames, append(frame, "a trailer"...))
				}
			}
			s.frames = frames
		}
	}
	st.expectAlerts(t)
}

func TestEveryCarrierAlertsAmongChaffWithAShortTTL(t *testing.T) {
	var st stage
	for round := range 2 {
		st.everyCarrier(fmt.Sprint("round ", round), func(s *scene) {
			shuffled(s)
			s.chaff = func(l *leg, from packet.Side, seq uint32, size int) {
				s.frames = append(s.frames, shortLived(l.SegmentAt(from, seq, packet.ACK, bytes.Repeat([]byte("x"), size))))
			}
		})
	}
	st.expectAlerts(t)
}

// Offloading spoils the checksums of all packets or only of data, and a route may grow longer.
func TestEveryCarrierAlertsWhenSoundPacketsLookLikeChaff(t *testing.T) {
	var st stage
	for name, spoil := range spoilers {
		for _, spared := range []uint8{0, packet.SYN} {
			for _, s := range st.everyCarrier(name, shuffled) {
				for _, frame := range s.frames {
					if proto, _, _, segment := ipPacket(frame).split(); frame[proto] == packet.TCP && segment[13]&spared == 0 {
						spoil(frame)
					}
				}
			}
		}
	}
	const connections = 26
	if counted := st.expectAlerts(t); counted["packet.bad_checksum"] != 2*connections || counted["tcp.gap"]+counted["tcp.overlap_conflict"] > 0 {
		t.Error(counted)
	}
}
