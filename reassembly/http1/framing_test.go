package http1_test

import (
	"slices"
	"strings"
	"testing"

	"weir/reassembly/http1"
)

const chunkedHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

func TestFraming(t *testing.T) {
	check(t, map[string]conversation{
		"pipelining": {
			turns: []turn{asks(get("/1") + get("/2")), answers(ok("one") + ok("two"))},
			want:  `request GET /1; request GET /2; file /1 "one"; done /1 200; file /2 "two"; done /2 200`,
		},
		"chunks with extensions and trailers": {
			turns: []turn{asks(get("/") + get("/next")), answers(chunkedHead + "3;x=y\r\nabc\r\nA \r\n0123456789\r\n0\r\nSum: 1\r\n\r\n" + ok(""))},
			want:  `request GET /; request GET /next; file / "abc0123456789"; done / 200; done /next 200`,
		},
		"no body after HEAD, 204 and 304": {
			turns: []turn{
				asks("HEAD /h HTTP/1.1\r\n\r\n" + get("/a") + get("/b") + get("/c")),
				answers(chunkedHead + "HTTP/1.1 204 No\r\n\r\nHTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n" + ok("c")),
			},
			want: `request HEAD /h; request GET /a; request GET /b; request GET /c; done /h 200; done /a 204; done /b 304; file /c "c"; done /c 200`,
		},
		"several interim responses": {
			turns: []turn{
				asks("PUT /p HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"),
				answers("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\n"), asks("hi"), answers("HTTP/1.1 102 Busy\r\n\r\n" + ok("")),
			},
			want: `file /p "hi"; request PUT /p body "hi"; done /p 200`,
		},
		"expectation refused": {
			turns: []turn{asks("PUT /p HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 999\r\n\r\n"), answers(message("HTTP/1.1 307 There", "")), asks(get("/next"))},
			want:  `request PUT /p; done /p 307; request GET /next; done /next 0`,
		},
		"answer before the upload ends": {
			turns: []turn{asks("POST /p HTTP/1.1\r\nContent-Length: 4\r\n\r\nab"), answers(message("HTTP/1.1 413 Big", "")), asks("cd")},
			want:  `file /p "abcd"; request POST /p body "abcd"; done /p 413`,
		},
		"body ended by close": {
			turns: []turn{asks(get("/")), {from: 1, data: "HTTP/1.0 200 OK\r\n\r\nall of it", end: true}},
			want:  `request GET /; file / "all of it"; done / 200`,
		},
		"close never seen": {
			turns: []turn{asks(get("/")), answers("HTTP/1.0 200 OK\r\n\r\nsome")},
			want:  `request GET /; file / "some" file.cut_short; done / 200`,
		},
		"short of its length": {
			turns: []turn{asks(get("/")), {from: 1, data: strings.TrimSuffix(ok("twenty"), "ty"), end: true}},
			want:  `request GET /; file / "twen" file.cut_short; done / 200`,
		},
		"loose syntax": {
			turns: []turn{asks(strings.Repeat("\r\n", 3000) + "get  /a b\thttp/1.1\nHost: a\n\n"), answers("HTTP/1.1 200\nContent-Length:1\n\nx")},
			want:  `request get /a b; file /a b "x"; done /a b 200`,
		},
		"HTTP/0.9": {turns: []turn{asks("GET /old\r\n")}, want: `request GET /old; done /old 0`},
		"chunks win over a length": {
			turns: []turn{asks("POST / HTTP/1.1\r\nContent-Length: 60\r\nTransfer-Encoding: Chunked\r\n\r\n0\r\n\r\n" + get("/smuggled"))},
			want:  `http.ambiguous_length; request POST /; request GET /smuggled; done / 0; done /smuggled 0`,
		},
		"broken chunks": {
			turns: []turn{asks(get("/1") + get("/2")), answers(chunkedHead + "1\r\na\r\nnonsense\r\n" + ok("b"))},
			want:  `request GET /1; request GET /2; http.bad_chunk; file /1 "a" file.cut_short; done /1 200; file /2 "b"; done /2 200`,
		},
		"more body than declared": {
			turns: []turn{asks(get("/1") + get("/2")), answers(ok("a") + "extra" + ok("b"))},
			want:  `request GET /1; request GET /2; file /1 "a"; done /1 200; http.unexpected_data; file /2 "b"; done /2 200`,
		},
		"proxy preamble": {turns: []turn{asks("PROXY TCP4 10.0.0.1 10.0.0.2 1 80\r\n" + get("/"))}, want: `request GET /; done / 0`},
		"a request quoted deep in another protocol": {turns: []turn{asks(strings.Repeat("mail text\r\n", 300) + get("/"))}},
		"plain HTTP in a tunnel": {
			turns: []turn{asks("CONNECT a:80 / HTTP/1.1\r\n\r\n"), answers("HTTP/1.1 200 Open\r\n\r\n"), asks(get("/in")), answers(ok(""))},
			want:  `request CONNECT a:80; http.upgraded; done a:80 200; request GET /in; done /in 200`,
		},
		"upgrade": {
			turns: []turn{asks(get("/ws")), answers("HTTP/1.1 101 Switching\r\n\r\n\x81\x01\n"), asks("\x81\x01\n")},
			want:  `request GET /ws; http.upgraded; done /ws 101`,
		},
		"a range is no whole file": {
			turns: []turn{
				asks(get("/part") + get("/all")),
				answers(message("HTTP/1.1 206 P\r\nContent-Range: bytes 0-1/9", "ab") + message("HTTP/1.1 206 P\r\nContent-Range: bytes 0-1/2", "ab")),
			},
			want: `request GET /part; request GET /all; file /part "ab" file.range; done /part 206; file /all "ab"; done /all 206`,
		},
	})
}

func TestMissingData(t *testing.T) {
	check(t, map[string]conversation{
		"gap within a body": {
			turns: []turn{asks(get("/1") + get("/2")), {from: 1, data: strings.TrimSuffix(ok("abcdef"), "cdef"), gap: 2}, answers("ef" + ok(""))},
			want:  `request GET /1; request GET /2; file /1 "abef" file.gap; done /1 200; done /2 200`,
		},
		"a lost response is not paired with the next": {
			turns: []turn{asks(get("/1")), {from: 1, gap: 50}, asks(get("/2")), answers(message("HTTP/1.1 404 No", ""))},
			want:  `request GET /1; done /1 0; request GET /2; done /2 404`,
		},
		"nor is any after a loss in a pipeline": {
			turns: []turn{asks(get("/1") + get("/2") + get("/3")), {from: 1, gap: 50}, asks(get("/4")), answers(message("HTTP/1.1 202 Two", ""))},
			want:  `request GET /1; request GET /2; request GET /3; done /1 0; done /2 0; done /3 0; request GET /4; done /4 0; http.request_not_seen; done  202`,
		},
		"a head that breaks off is judged": {
			turns: []turn{{data: "GET /1 HTTP/1.1\r\nCookie: a", gap: 9}, asks("b\r\n\r\n" + get("/2"))},
			want:  `http.head_incomplete; request GET /1; request GET /2; done /1 0; done /2 0`,
		},
		"so is a request line": {turns: []turn{asks("GET /?q=<scri")}, want: `http.head_incomplete; request GET /?q=<scri; done /?q=<scri 0`},
		"midstream, with the roles swapped": {
			midstream: true,
			turns:     []turn{{from: 1, data: `end of a body}` + get("/")}, {from: 0, data: "more\r\nbody" + ok("x")}},
			want:      `request GET /; file / "x"; done / 200`,
		},
		"responses alone, one of them to HEAD": {
			turns: []turn{answers("HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n" + ok("HT") + ok("a longer body"))},
			want:  `http.request_not_seen; done  200; http.request_not_seen; file  "HT"; done  200; http.request_not_seen; file  "a longer body"; done  200`,
		},
	})
}

func TestLimits(t *testing.T) {
	padding := strings.Repeat("x", 1<<20)
	check(t, map[string]conversation{
		"endless header": {
			turns: []turn{asks("GET /1 HTTP/1.1\r\nA: " + padding + "\r\n\r\n" + get("/2"))},
			want:  `http.head_too_large; http.head_incomplete; request GET /1; request GET /2; done /1 0; done /2 0`,
		},
		"endless headers": {
			turns: []turn{asks("GET /1 HTTP/1.1\r\n" + strings.Repeat("A: b\r\n", 10_001) + "\r\n")},
			want:  `http.head_too_large; http.head_incomplete; request GET /1; done /1 0`,
		},
		"a large upload is carved whole": {
			turns: []turn{asks(message("PUT / HTTP/1.1", strings.Repeat(padding, 9)))},
			want:  `http.request_body_too_large; file / (9437184 bytes); request PUT / body (8388608 bytes); done / 0`,
		},
	})
	lines := converse("", true, 1448, asks(strings.Repeat(get("/"), 257))).lines
	if !slices.Equal(lines[256:259], []string{"http.too_many_unanswered", "done / 0", "request GET /"}) {
		t.Error(lines[256:259])
	}
}

func TestHeaderFields(t *testing.T) {
	raw := "GET / HTTP/1.1\r\nA:  one \r\n\ttwo\r\nB :x\r\nEmpty:\r\n more\r\nno colon\r\n\r\n"
	var got []string
	for _, h := range converse("", true, 5, asks(raw)).requests[0].Request.Headers {
		got = append(got, string(h.Name)+"="+string(h.Value))
	}
	if want := []string{"A=one two", "B=x", "Empty=more", "=no colon"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHostname(t *testing.T) {
	for _, c := range []struct {
		method, target, host, name string
		port                       int
	}{
		{"GET", "/", "A.Example:8080", "a.example", 8080},
		{"GET", "/", "[::1]", "[::1]", 0},
		{"GET", "http://user:secret@b.example:81/x", "", "b.example", 81},
		{"CONNECT", "c.example:443", "", "c.example", 443},
	} {
		tx := converse("", true, 1448, asks(c.method+" "+c.target+" HTTP/1.1\r\nHost: "+c.host+"\r\n\r\n")).requests[0]
		if string(tx.Hostname) != c.name || tx.Port != c.port {
			t.Errorf("%+v: got %s, %d", c, tx.Hostname, tx.Port)
		}
	}
}

func TestParseStoredIgnoresStaleFraming(t *testing.T) {
	request := http1.ParseStored([]byte("POST /x HTTP/1.1\nContent-Length: 1\nTransfer-Encoding: chunked\nHost: a\n\na=1\n\nb=2"))
	if string(request.Body) != "a=1\n\nb=2" || string(request.Headers[0].Value) != "a" || http1.ParseStored([]byte("prose")) != nil {
		t.Errorf("%q", request)
	}
}

// FuzzConversation checks that the way in which the streams are cut changes nothing.
func FuzzConversation(f *testing.F) {
	f.Add(get("/")+"\x00"+chunkedHead+"1\r\na\r\n0\r\n\r\n", uint8(1), true)
	f.Add(upload(uploadBody)+"\x00HTTP/1.1 100 Go\r\n\r\n\x01"+ok("abc")+"\x02", uint8(2), false)
	f.Add("\x00"+coded("gzip", gzipped("text"))+ok("x")+"\x00CONNECT a:1 HTTP/1.1\nExpect: x\nContent-Length: 3\n\n", uint8(0), true)
	disk := tempDisk(f.TempDir())
	f.Fuzz(func(t *testing.T, script string, piece uint8, fromStart bool) {
		turns := []turn{{}}
		for _, c := range []byte(script) {
			last := &turns[len(turns)-1]
			switch c {
			case 0:
				turns = append(turns, turn{from: last.from.Peer()})
			case 1, 2:
				last.gap, last.end = int64(c%2)*3, c == 2
				turns = append(turns, turn{from: last.from})
			default:
				last.data += string([]byte{c})
			}
		}
		whole, cut := converse(disk, fromStart, 1<<30, turns...).lines, converse(disk, fromStart, 1+int(piece), turns...).lines
		if !slices.Equal(whole, cut) {
			t.Errorf("whole: %q\ncut:   %q", whole, cut)
		}
	})
}
