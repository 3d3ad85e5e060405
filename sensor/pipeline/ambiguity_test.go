package pipeline_test

import (
	"crypto/md5"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

// outcomes holds scripts by what each must give: an alert, or else the name of an oddity.
type outcomes map[string]map[string]func(*scene)

func (o outcomes) check(t *testing.T) {
	t.Helper()
	var st stage
	want := map[*scene]string{}
	for _, outcome := range slices.Sorted(maps.Keys(o)) {
		for _, name := range slices.Sorted(maps.Keys(o[outcome])) {
			s := st.add(name)
			o[outcome][name](s)
			want[s] = outcome
		}
	}
	found, _ := st.play(newSensor(t, listOf(t, parcel)))
	for _, s := range st {
		if !slices.Contains(found[s], want[s]) {
			t.Errorf("%s: got %q, want %s", s.name, found[s], want[s])
		}
	}
}

var midMarker = strings.Index(probe, marker) + 4

// interrupted returns a script that plays a trick in the middle of an attack.
func interrupted(trick func(l *leg)) func(*scene) {
	return func(s *scene) {
		l := s.dial(80).say(asker, probe[:midMarker])
		trick(l)
		l.turns(asker, probe[midMarker:], noReply).hangUp()
	}
}

// inDownload returns a script that plays a trick in the middle of the parcel.
func inDownload(trick func(l *leg)) func(*scene) {
	return func(s *scene) {
		l := s.dial(80).turns(asker, get, okHead+"\r\n\r\n"+parcel[:9])
		trick(l)
		l.say(answerer, parcel[9:]).hangUp()
	}
}

// decoy sends a segment at a side's next sequence number, without moving that.
func decoy(from packet.Side, flags uint8, text string, spoil func([]byte) []byte) func(*leg) {
	return func(l *leg) {
		l.scene.frames = append(l.scene.frames, spoil(l.SegmentAt(from, l.Next[from], flags, []byte(text))))
	}
}

func TestSegmentsThatNeverArriveHideNothing(t *testing.T) {
	const ack, fin = packet.ACK, packet.ACK | packet.FIN
	alerts := map[string]func(*scene){
		"chaff from the server": inDownload(decoy(answerer, ack, "junk", shortLived)),
		"no ACK flag":           interrupted(decoy(asker, 0, "junk", sealed)),
		"a SYN with data":       interrupted(decoy(asker, packet.SYN, "junk", sealed)),
		"a decoy request":       func(s *scene) { l := s.dial(80); decoy(asker, ack, get, sealed)(l); l.turns(asker, probe, noReply) },
		"an urgent byte": interrupted(func(l *leg) {
			frame := l.Segment(asker, ack|packet.URG, []byte("x"))
			frame[len(frame)-2] = 1
			l.emit(frame)
		}),
		"data on the SYN": func(s *scene) {
			l := s.prepare(80)
			l.emit(l.Segment(asker, packet.SYN, []byte(probe[:midMarker])), l.Segment(answerer, packet.SYN|ack, nil))
			l.turns(asker, probe[midMarker:], noReply)
		},
		"refused data on the SYN": func(s *scene) {
			l := s.prepare(80)
			decoy(asker, packet.SYN, get, sealed)(l)
			l.emit(l.Open()[1:]...)
			l.turns(asker, probe, noReply)
		},
		"a second SYN": func(s *scene) {
			l := s.prepare(80)
			handshake := l.Open()
			l.emit(handshake[0], l.SegmentAt(asker, l.Next[asker]+uint32(midMarker), packet.SYN, nil), handshake[1], handshake[2])
			l.turns(asker, probe, noReply)
		},
	}
	for name, spoil := range spoilers {
		maps.Copy(alerts, map[string]func(*scene){
			name + " in a request":      interrupted(decoy(asker, ack, "junk", spoil)),
			name + " past the request":  interrupted(decoy(asker, ack, strings.Repeat("junk", 99), spoil)),
			name + " on a FIN":          interrupted(decoy(asker, fin, "", spoil)),
			name + " on a server's FIN": inDownload(decoy(answerer, fin, "", spoil)),
			name + " on an urgent copy": func(s *scene) {
				l := s.dial(80)
				frame := l.SegmentAt(asker, l.Next[asker], ack|packet.URG, []byte(probe))
				frame[len(frame)-len(probe)-1] = byte(midMarker)
				s.frames = append(s.frames, spoil(frame))
				l.turns(asker, probe, noReply)
			},
			name + " after the real bytes": func(s *scene) {
				l := s.dial(80)
				l.emit(l.Segment(asker, ack, []byte(probe[:midMarker])))
				s.frames = append(s.frames, spoil(l.SegmentAt(asker, l.Next[asker]-4, ack, []byte("junk"))))
				l.turns(asker, probe[midMarker:], noReply)
			},
			name + " on a reset, and a new start": interrupted(func(l *leg) {
				decoy(asker, packet.RST, "", spoil)(l)
				l.emit(l.SegmentAt(asker, l.Next[asker]+1<<30, packet.SYN, nil))
			}),
		})
	}
	// Nothing tells these from sound segments, as if a stale time stamp had made the receiver discard them.
	outcomes{
		alerted:                alerts,
		"tcp.resent_unchecked": {"a server's decoy": inDownload(decoy(answerer, ack, "junk", sealed))},
		"tcp.out_of_window":    {"a FIN in an upload": ftpTransfer("220 Ready\r\n", "STOR", func(l *leg) { decoy(asker, fin, "", sealed)(l.say(asker, parcel[:9])); l.say(asker, parcel[9:]) })},
		"tcp.overlap_conflict": {
			"a client's decoy": interrupted(decoy(asker, ack, "junk", sealed)),
			"a server's second decoy": inDownload(func(l *leg) {
				l.emit(l.SegmentAt(answerer, l.Next[answerer]-2, ack, []byte(parcel[7:9])))
				decoy(answerer, ack, "junk", sealed)(l)
			}),
		},
	}.check(t)
}

func TestAResetThatWasNotExactEndsNoRequest(t *testing.T) {
	s := newSensor(t)
	for _, offset := range []uint32{5000, 1 << 30} {
		s.replay(saveScript(t, func(w *synth.Writer) {
			c := synth.NewConn(1)
			w.Add(slices.Concat(c.Open(), c.Send(asker, []byte(probe[:midMarker])))...)
			w.Add(c.SegmentAt(asker, c.Next[asker]+offset, packet.RST, nil))
			for n := range uint32(60) {
				w.Now = w.Now.Add(time.Second)
				w.Add(synth.NewConn(2 + n).Open()[0])
			}
			w.Add(slices.Concat(c.Send(asker, []byte(probe[midMarker:])), c.Send(answerer, []byte(noReply)))...)
		}))
		if len(s.content("alert")) != 1 {
			t.Errorf("a reset %d bytes ahead hid the attack", offset)
		}
	}
}

func TestAFragmentThatContradictsAnotherIsNamed(t *testing.T) {
	var st stage
	for range 2 {
		l := st.add("").dial(80)
		_, _, _, segment := ipPacket(sealed(l.Segment(asker, packet.ACK, []byte(probe)))).split()
		hosts := l.scene.hosts
		l.scene.frames = append(l.scene.frames, synth.Fragment(hosts[0], hosts[1], 1, 24, make([]byte, len(segment)-24), false),
			synth.Fragment(hosts[0], hosts[1], 1, 24, segment[24:], false), synth.Fragment(hosts[0], hosts[1], 1, 0, segment[:24], true))
	}
	if _, counted := st.play(newSensor(t)); counted["fragment.overlap"] != 2 {
		t.Error(counted)
	}
}

func TestOddHTTPHidesNothing(t *testing.T) {
	query := func(line string) func(*scene) { return web(fmt.Sprintf(line, "/?"+form)+"\r\n\r\n", noReply) }
	coded := func(names, body string) func(*scene) {
		return web(get, sized(okHead+"\r\nContent-Encoding: "+names, body))
	}
	otherBoundary := strings.ReplaceAll(formPart("name=f; filename=a", "\r\n"+strings.ReplaceAll(formPart("name=q", marker), "--B", "--C")), "--B--\r\n", "")
	badTrailer := zipped(parcel)[:len(zipped(parcel))-8] + "trailer!"
	outcomes{
		alerted: {
			"blank lines":             query(strings.Repeat("\r\n", 3000) + "GET %s HTTP/1.1"),
			"lines of white space":    query(strings.Repeat("\r\r\r \n", 999) + "GET %s HTTP/1.1"),
			"a leading return":        query("\r\rFOO %s HTTP/1.1"),
			"tabs and blanks":         query(" GET\t  %s \tHTTP/1.1 "),
			"other white space":       query("GET\v%s\fHTTP/1.1\r"),
			"a blank in the target":   query("GET %s x HTTP/1.1"),
			"lower case":              query("get %s http/1.1"),
			"a long version":          query("GET %s HTTP/0001.0001"),
			"HTTP/0.9":                query("GET %s"),
			"bare line feeds":         web(strings.ReplaceAll(sized(postHead, form), "\r", ""), noReply),
			"a long header":           web(sized(postHead+"\r\nX: "+strings.Repeat("x", 60000), form), noReply),
			"a folded length":         web(strings.Replace(sized(postHead, form), "Length: ", "Length:\r\n 00", 1), noReply),
			"a length and chunks":     web(inChunks(postHead+"\r\nContent-Length: 3", form, 5, ""), noReply),
			"a request in the chunks": web(postHead+"\r\nContent-Length: 99\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"+probe, noReply),
			"chunk extensions":        web(inChunks(postHead, form, 1, ` ; a="0;\"" ;b`), noReply),
			"a trailer":               web(strings.TrimSuffix(inChunks(postHead, "a=1", 9, ""), "\r\n")+"Cookie: "+form+"\r\n\r\n", noReply),
			"a false request coding":  web(sized(postHead+"\r\nContent-Encoding: gzip", form), noReply),
			"two boundaries":          web(sized(formHead+"; boundary=C", otherBoundary), noReply),
			"an interim response":     web(get, "HTTP/1.1 103 Hints\r\nContent-Length: 9\r\n\r\n"+sized(okHead, parcel)),
			"junk before a response":  web(get, "\r\nab"+sized(okHead, parcel)),
			"a length too long":       web(get, okHead+"\r\nContent-Length: 999\r\n\r\n"+parcel),
			"no last chunk":           web(get, chunked+"\r\n"+chunk(parcel)),
			"a range of nothing":      web(get, sized("HTTP/1.1 206 Part\r\nContent-Range: bytes 5-9/*", parcel)),
			"stacked codings":         coded("deflate, identity\r\nContent-Encoding: X-GZIP", zipped(deflated(parcel)+"\x03\x00")),
			"a transfer coding":       web(get, inChunks(okHead+"\r\nTransfer-Encoding: gzip", zipped(parcel), 9, "")),
			"gzip called deflate":     coded("deflate", zipped(parcel)),
			"no coding at all":        coded("gzip", parcel),
			"two members, padded":     coded("gzip", zipped(parcel[:9])+zipped(parcel[9:])+"\x00\x00"),
			"a download in a WebSocket": web(get, upgraded, socketMessage(2, get),
				socketMessage(2, strings.TrimSuffix(sized(okHead, parcel), parcel))+socketMessage(2, parcel[:20])+socketMessage(2, parcel[20:])),
			"a wrong gzip trailer":  coded("gzip", badTrailer),
			"an unfinished deflate": coded("deflate", deflated(parcel)),
		},
		"http.ambiguous_length": {"two lengths": web(sized(postHead+"\r\nContent-Length: 1", form), noReply)},
		"http.bad_chunk":        {"no chunks after all": web(get, chunked+"\r\n"+parcel)},
		"http.unexpected_data":  {"a response without a head": web(get, parcel+"\r\n")},
		"http.malformed_header": {"a bare return": web(get, sized(okHead+"\r\nX: a\rContent-Encoding: deflate", deflated(parcel)))},
		"file.wrong_coding":     {"a coding too many": coded("gzip, gzip", zipped(parcel))},
		"file.unknown_coding": {
			"four codings":    coded("gzip,gzip,gzip,gzip", zipped(zipped(zipped(zipped(parcel))))),
			"an encoded part": web(sized(formHead, formPart("name=f; filename=a\r\n"+inBase64, encodedParcel)), noReply),
		},
	}.check(t)
}

func TestAFileDeclaredLongerIsFoundByItsMD5(t *testing.T) {
	list := filepath.Join(t.TempDir(), "list.txt")
	if err := os.WriteFile(list, fmt.Appendf(nil, "%x\n", md5.Sum([]byte(parcel))), 0o600); err != nil {
		t.Fatal(err)
	}
	var st stage
	web(get, okHead+"\r\nContent-Length: 999\r\n\r\n"+parcel)(st.add(""))
	if found, _ := st.play(newSensor(t, list)); !slices.Contains(found[st[0]], alerted) {
		t.Error(found[st[0]])
	}
}

func TestOddFileTransfersHideNothing(t *testing.T) {
	const ready, hello = "220 Ready\r\n", "EHLO a\r\n"
	banner := strings.Repeat("220-Welcome to this server\r\n", 200) + ready
	bytewise := func(script func(*scene)) func(*scene) {
		return func(s *scene) {
			s.cut = func(size int) []stretch { return every(1+size/1000*100, 1)(size) }
			script(s)
		}
	}
	fetched := func(turns ...string) func(*scene) {
		return func(s *scene) {
			s.dial(21).turns(answerer, append([]string{ready}, turns...)...)
			s.dial(5000).say(answerer, parcel).hangUp()
		}
	}
	const user, welcome, passive, mail, what = "USER a\r\n", "230 Welcome\r\n", "229 Passive (|||5000|)\r\n", "MAIL FROM:<a@b>\r\n", "500 What\r\n"
	outcomes{
		alerted: {
			"a sender after the login":   fetched(user, welcome, mail, what, "EPSV\r\n", passive, "RETR a\r\n"),
			"a sender before the login":  fetched(mail, what, user, welcome, "EPSV\r\n", passive, "RETR a\r\n"),
			"a hello behind EPSV":        fetched(user+"EPSV\r\n"+hello+"RETR a\r\n", welcome+passive+what),
			"many hellos in FTP":         fetched(user, welcome, strings.Repeat(hello+user, 9)+"EPSV\r\n", passive, "RETR a\r\n"),
			"many logins in SMTP":        greeted(ready, hello, "250 Hello\r\n", strings.Repeat(user+hello, 9)+envelope+"DATA\r\n"+letter+".\r\n"),
			"a login before the message": greeted(ready, hello+envelope+user+"DATA\r\n"+letter+".\r\n"),
			"a command before the hello": posted(ready, "NOOP\r\n"+hello, letter),
			"blanks before the hello":    posted(ready, "\r\n  "+hello, letter),
			"much before the hello":      bytewise(posted(ready, strings.Repeat("NOOP "+strings.Repeat("x", 99)+"\r\n", 99)+hello, letter)),
			"FTP before the hello":       posted(ready, "USER a\r\n"+hello, letter),
			"a hello to an FTP server":   fetched(hello, what, "EPSV\r\n", passive, "RETR a\r\n"),
			"a long SMTP banner":         bytewise(posted(banner, hello, letter)),
			"a long FTP banner":          bytewise(ftpTransfer(banner, "RETR", func(l *leg) { l.say(answerer, parcel) })),
			"white space around BDAT":    greeted(ready, hello+envelope+fmt.Sprintf(" bdat  %d\tLAST\r\n%s", len(letter), letter)),
			"comments in MIME":           posted(ready, hello, mailOf(`(a) multipart/mixed; (b;) boundary=B (c\))`, "Content-Transfer-Encoding: (d (e)) base64")),
			"a padded boundary":          posted(ready, hello, strings.Replace(letter, "--B\r\n", "--B \t \r\n", 1)),
			"an odd IMAP tag":            greeted("* OK Ready\r\n", fmt.Sprintf("#%s~ APPEND a {%d+}\r\n%s\r\n", strings.Repeat("a", 40), len(letter), letter)),
			"keep-alives before SMB":     smbRead(strings.Repeat("\x85\x00\x00\x00", 3)),
			"an appended whole":          ftpTransfer(ready, "APPE", func(l *leg) { l.say(asker, parcel) }),
		},
		"mail.ambiguous_header": {
			"two encodings":        posted(ready, hello, mailOf(mixed, "Content-Transfer-Encoding: 7bit\r\n"+inBase64)),
			"two types":            posted(ready, hello, mailOf("text/plain\r\nContent-Type: "+mixed, inBase64)),
			"two boundaries":       posted(ready, hello, mailOf("multipart/mixed; boundary=A; boundary=B", inBase64)),
			"an encoded multipart": posted(ready, hello, mailOf(mixed+"\r\n"+inBase64, inBase64)),
		},
		"tftp.block_conflict": {"a decoy block": func(s *scene) {
			s.cut = func(count int) []stretch { s.tftpBlock(2, "8 x junk"); return []stretch{{0, count}} }
			tftpRead(s)
		}},
	}.check(t)
}

func TestAnAttackAtTheEndOfAnOversizedBodyAlerts(t *testing.T) {
	padding := strings.Repeat("a", 8<<20+200_000)
	post := func(contentType, body string) func(*scene) {
		return func(s *scene) {
			l := s.dial(80)
			for piece := range slices.Chunk(fmt.Appendf(nil, "POST / HTTP/1.1\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", contentType, len(body), body), 60_000) {
				l.say(asker, string(piece))
			}
		}
	}
	const field = "--B\r\nContent-Disposition: form-data; name=q\r\n\r\n"
	outcomes{alerted: {
		"a form": post("application/x-www-form-urlencoded", "p="+padding+"&q="+marker),
		"parts":  post("multipart/form-data; boundary=B", field+padding+"\r\n"+field+marker+"\r\n--B--\r\n"),
	}}.check(t)
}
