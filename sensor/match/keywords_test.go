package match_test

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/packet"
)

// example is a rule, with traffic that it matches and traffic that it does not.
//
// A rule is "protocol options", or a whole one without its sid. Several stand on lines of their
// own; the last is the one that counts. NAME stands for a name that no other example uses.
type example struct {
	rule    string
	yes, no traffic
}

var payloadExamples = []example{
	{`tcp content:"a|62 63|\;\"d";`, raw(`xabc;"d`), raw(`xABC;"d`)},
	{`tcp content:"aBc"; nocase;`, raw("xAbC"), raw("xAb")},
	{`tcp content:"ab"; content:!"cd";`, raw("ab"), raw("cd ab")},
	{`tcp content:"ab"; offset:2; depth:3;`, raw("...ab"), raw("....ab")},
	{`tcp content:"ab"; offset:2;`, raw("..ab"), raw(".ab.")},
	{`tcp content:"ab"; startswith;`, raw("ab."), raw(".ab")},
	{`udp content:"ab"; endswith;`, datagram("ab.ab"), datagram("ab.")},
	{`tcp content:"ab"; content:"cd"; distance:1; within:3;`, raw("ab..cd"), raw("ab...cd abcd")},
	{`tcp content:"cd"; content:"ab"; distance:-5; within:2;`, raw("ab.cd"), raw("abcd")},
	{`tcp content:"a"; content:"b"; within:1; content:"c"; within:1;`, raw("a ab ac abc"), raw("a ab ac bc")},
	{`tcp content:"a="; content:!"1"; within:1;`, raw("a=1 a=2"), raw("a=1 a=1")},
	{`tcp content:"long enough"; fast_pattern:only; content:"x"; rawbytes;`, raw("x long enough"), raw("long enough")},
	{`tcp content:"across segments";`, segments("acr", "oss seg", "ments"), segments("acr", "oss  seg", "ments")},
	{`tcp content:"two"; depth:3;`, segments("one", "two"), segments("one", ".two")},
	{`tcp-pkt content:"onetwo";`, segments("onetwo"), segments("one", "two")},
	{`tcp-stream content:"two"; depth:3;`, segments("t", "wo"), segments("one", "two")},
	{`tcp flow:no_stream; content:"onetwo";`, segments("onetwo"), segments("one", "two")},
	{`tcp flow:only_stream; content:"two"; depth:3;`, segments("t", "wo"), segments("one", "two")},
	{`tcp content:"ab"; isdataat:3,relative;`, raw("ab123"), raw("ab12")},
	{`udp content:"ab"; isdataat:!2,relative;`, datagram("ab1"), datagram("ab12")},
	{`udp content:"ab"; isdataat:4;`, datagram("ab123"), datagram("ab12")},
	{`tcp pcre:"/a\d+B/i";`, raw("A12b"), raw("Ab")},
	{`tcp content:"k="; pcre:"/^\d\d$/R";`, raw("k=x k=12"), raw("k=x12")},
	{`tcp content:"k="; pcre:!"/^\d/R";`, raw("k=x"), raw("k=1")},
	{`tcp pcre:"/a\d/"; content:"!"; within:1;`, raw("a1 a2!"), raw("a1 a2 !")},
	{`tcp pcre:"/(?P<q>[\x80-\xff])x(?!y).*(?P=q)/s";`, raw("\xe9xz\n\xe9"), raw("\xe9xy\n\xe9")},
	{`tcp content:"n"; byte_test:2,>,255,1,relative;`, raw("n.\x01\x00"), raw("n.\x00\xff")},
	{`tcp content:"n"; byte_test:2,=,0x0102,1,little;`, raw("n\x02\x01"), raw("n\x01\x02")},
	{`tcp content:"n"; byte_test:1,!&,128,0,relative;`, raw("n\x7f"), raw("n\x80")},
	{`tcp content:"n"; byte_test:3,<=,400,0,relative,string,dec;`, raw("n400"), raw("n401")},
	{`tcp content:"n"; byte_test:1,=,3,0,relative,bitmask 0x30;`, raw("n\xf0"), raw("n\x23")},
	{`tcp content:"n"; byte_jump:1,0,relative; content:"!"; within:1;`, raw("n\x02..!"), raw("n\x01..!")},
	{`tcp content:"n"; byte_jump:1,0,relative,multiplier 3,align,post_offset -1; content:"!"; within:1;`, raw("n\x01...!"), raw("n\x01..!.")},
	{`tcp content:"n"; byte_jump:2,0,relative,string,hex,from_beginning; content:"!"; within:1;`, raw("n0a.......!"), raw("n09.......!")},
	{`tcp content:"n"; byte_extract:1,0,size,relative; content:"!"; distance:size;`, raw("n\x02..!"), raw("n\x03..!.")},
	{`tcp content:"n"; byte_extract:1,0,size,relative; byte_test:1,>,size,0,relative;`, raw("n\x02\x03"), raw("n\x02\x02")},
	{`tcp content:"n"; byte_math:bytes 1,offset 0,oper +,rvalue 2,result sum,relative; byte_test:1,=,sum,2;`, raw("n\x02\x04"), raw("n\x02\x02")},
	{`tcp content:"b="; base64_decode:offset 0,relative; base64_data; content:"hello"; startswith;`, raw("b=aGVsbG8h"), raw("b=IWhlbGxv")},
}

var packetExamples = []example{
	{`udp dsize:3<>5;`, datagram("1234"), datagram("12345")},
	{`tcp dsize:3; content:"ab";`, raw("ab."), raw("ab..")},
	{`tcp flow:to_client,established; content:"ab";`, talk(7777, "x", "ab"), talk(7777, "ab", "x")},
	{`udp flow:not_established,to_server; content:"ab";`, datagram("ab"), datagram("ba")},
	{`udp flow:stateless; content:"ab";`, datagram("ab"), raw("ab")},
	{`tcp flags:S,12;`, lone(packet.SYN|packet.ECE, 0, ""), lone(packet.SYN|packet.PSH, 0, "")},
	{`tcp tcp.flags:FU+;`, lone(packet.FIN|packet.URG|packet.PSH, 0, ""), lone(packet.FIN, 0, "")},
	{`tcp ttl:<5;`, lone(packet.SYN, 8, "\x04"), lone(packet.SYN, 8, "\x05")},
	{`tcp id:258;`, lone(packet.SYN, 4, "\x01\x02"), lone(packet.SYN, 4, "\x02\x01")},
	{`tcp seq:7;`, lone(packet.SYN, 24, "\x00\x00\x00\x07"), lone(packet.SYN, 24, "\x00\x00\x00\x08")},
	{`tcp ack:7;`, lone(packet.ACK, 28, "\x00\x00\x00\x07"), lone(packet.ACK, 28, "\x00\x00\x00\x08")},
	{`tcp window:258;`, lone(packet.SYN, 34, "\x01\x02"), lone(packet.SYN, 34, "\x02\x01")},
	{`tcp sameip;`, func(n uint32) [][]byte { return lone(packet.SYN, 16, string([]byte{10, 0, byte(n >> 8), byte(n)}))(n) }, lone(packet.SYN, 0, "")},
	{`tcp-pkt stream_size:server,<,5; content:"ab";`, talk(7777, "x", "123", "ab"), talk(7777, "x", "1234", "ab")},
	{`tcp flow.age:<1; content:"ab";`, raw("ab"), raw("ba")},
	{`ip ip_proto:253;`, overIP(253, "data"), overIP(254, "data")},
	{`icmp itype:8; icode:0; content:"ab"; depth:2; dsize:3;`, ping("\x00\x01\x00\x02", "abc"), ping("ab\x00\x02", ".ab")},
	{`icmp icmp_id:1; icmp_seq:2;`, ping("\x00\x01\x00\x02", "abc"), ping("\x00\x02\x00\x01", "abc")},
	{`tcp app-layer-protocol:ssh;`, ssh("SSH-2.0-A"), get("/")},
	{`http content:"ab";`, get("/ab"), raw("ab")},
	{`alert ip $HOME_NET any -> [198.18.0.0/24,!198.19.0.0/16] 7777 (`, raw("x"), get("/")},
	{`alert tcp $EXTERNAL_NET !$HTTP_PORTS -> $HOME_NET 1024: (content:"ab";`, talk(81, "x", "ab"), talk(80, "x", "ab")},
	{`alert tcp any 7777 <> any any (content:"ab";`, raw("ab"), talk(7778, "ab")},
	{`drop tcp any any -> any any (content:"to be dropped";`, raw("to be dropped"), raw("x")},
	{"pass http any any -> any any (http.uri; content:\"/trusted\";\nhttp http.method; content:\"GET\";", get("/other"), get("/trusted")},
	{"pass tcp any any -> any any (content:\"/friendly\";\nhttp http.method; content:\"GET\";", get("/other"), get("/friendly")},
	{"pass udp any any -> any any (content:\"friendly\"; dsize:>1;\ndns dns.query; content:\"example\";", query(0, "example.com"), query(0, "friendly.example.com")},
}

var stateExamples = []example{
	{"tcp content:\"one\"; flowbits:set,NAME; flowbits:noalert;\ntcp content:\"two\"; flowbits:isset,NAME;", talk(7777, "one", "two"), talk(7777, "1", "two")},
	{"http http.uri; content:\"one\"; flowbits:set,NAME; noalert;\nhttp file.data; content:\"fine\"; flowbits:isnotset,NAME;", get("/two"), get("/one")},
	{"http http.request_body; content:\"one\"; flowbits:set,NAME;\nhttp http.method; content:\"POST\"; flowbits:isset,none|NAME;", post("one"), post("two")},
	{"http file.data; content:\"one two\"; flowbits:set,NAME;\nhttp flowbits:isset,NAME; file.data; content:\"!\";", download("one two!"), download("two one!")},
	{"tcp-pkt content:\"one\"; flowbits:toggle,NAME;\ntcp-pkt content:\"two\"; flowbits:isset,NAME;", segments("one", "two"), segments("one", "one", "two")},
	{"tcp-pkt content:\"one\"; flowbits:set,NAME;\ntcp-pkt content:\"off\"; flowbits:unset,NAME;\ntcp-pkt content:\"two\"; flowbits:isset,NAME;", segments("one", "two"), segments("one", "off", "two")},
	{"tcp-pkt content:\"one\"; flowint:NAME,+,1;\ntcp-pkt content:\"two\"; flowint:NAME,>,1;", segments("one", "one", "two"), segments("one", "two")},
	{"udp content:\"one\"; xbits:set,NAME,track ip_src,expire 60;\ntcp content:\"two\"; xbits:isset,NAME,track ip_src;", several(datagram("one"), raw("two")), several(raw("two"), datagram("one"))},
	{"udp content:\"one\"; xbits:set,NAME,track ip_pair;\ntcp content:\"two\"; xbits:isnotset,NAME,track ip_pair;", raw("two"), several(datagram("one"), talk(7777, "x", "two"))},
	{"udp content:\"one\"; hostbits:set,NAME;\ntcp content:\"two\"; hostbits:isset,NAME,dst;", several(datagram("one"), talk(7777, "x", "two")), several(datagram("one"), raw("two"))},
	{`http http.host; dataset:isset,NAME,type string,load hosts.lst;`, with("Host: bad.example"), with("Host: bad.example.org")},
	{`http http.host; dataset:isnotset,NAME,type string,load hosts.lst;`, with("Host: good.example"), with("Host: bad.example")},
	{`http http.host; to_md5; dataset:isset,NAME,type md5,load md5.lst;`, with("Host: listed"), with("Host: other")},
	{`http http.user_agent; content:"novel"; dataset:set,NAME,type string;`, agent("novel"), agent("novel")},
	{`udp ip.dst; dataset:isset,NAME,type ipv4,load addresses.lst;`, func(n uint32) [][]byte { return [][]byte{slices.Replace(datagram("x")(n)[0], 30, 34, 192, 0, 2, 1)} }, datagram("x")},
}

var httpExamples = []example{
	{`http http.method; content:"POST";`, post("x"), get("/POST")},
	{`http http.uri; content:"/a/c d?x=A+/../%41"; bsize:18;`, get(`//a/./b/..\%63%20d?x=%41+/../%2541`), get("/a/c%2520d?x=A+/../%2541")},
	{`http http.uri; content:"/a/b.A"; bsize:6;`, get("http://h/a%c0%afb%uff0e%c4%80"), get("/a%c0b.A")},
	{`http http.uri; content:"/a"; bsize:2;`, get("/a/b/../"), get("/a/")},
	{`http http.uri.raw; content:"%41";`, get("/%41"), get("/A")},
	{`http urilen:3;`, get("/%41b"), get("/abc")},
	{`http urilen:>4,raw;`, get("/%41b"), get("/abc")},
	{`http http.request_line; content:"GET /%41 HTTP/1.1"; endswith;`, get("/%41"), get("/A")},
	{`http http.protocol; content:"1.0";`, ask("GET / HTTP/1.0", ""), get("/1.0")},
	{`http http.start; content:"1.1|0d 0a|Cookie: a|0d 0a 0d 0a|";`, with("Cookie:a"), with("Cookie: a", "B: c")},
	{`http http.header; content:"A: 1, 2|0d 0a|B: 3|0d 0a|"; endswith;`, with("A:1", "Cookie: c", "B: 3", "a: 2"), with("A: 1", "B: 3")},
	{`http flow:to_server; http.header.raw; content:"A:1|0d 0a|Cookie";`, with("A:1", "Cookie: c"), with("A: 1", "Cookie: c")},
	{`http http.header_names; content:"|0d 0a|A|0d 0a|B|0d 0a 0d 0a|"; startswith;`, with("A: 1", "B: 2"), with("B: 2", "A: 1")},
	{`http http.request_header; content:"B: 2"; bsize:4;`, with("A: 1", "B:2"), with("A: B: 2")},
	{`http http.host; content:"ex.com"; bsize:6;`, with("Host: EX.com"), with("Host: ex.com.")},
	{`http http.host; content:"ex.com"; bsize:6;`, ask("GET http://ex.com:81/ HTTP/1.1", "", "Host: other"), get("/ex.com")},
	{`http http.host.raw; content:"EX.com:81";`, with("Host: EX.com:81"), with("Host: ex.com:81")},
	{`http http.user_agent; content:!"Mozilla";`, agent("curl"), with("Host: h")},
	{`http http.referer; content:"ab";`, with("Referer: ab"), with("Other: ab")},
	{`http http.accept; content:"ab";`, with("Accept: ab"), with("Accept-Encoding: ab")},
	{`http http.accept_enc; content:"ab";`, with("Accept-Encoding: ab"), with("Accept: ab")},
	{`http http.accept_lang; content:"ab";`, with("Accept-Language: ab"), with("Accept: ab")},
	{`http http.connection; content:"ab";`, with("Connection: ab"), with("Other: ab")},
	{`http http.cookie; content:"ab";`, with("Cookie: ab"), with("Set-Cookie: ab")},
	{`http http.cookie; content:"ab";`, replying("Set-Cookie: ab"), replying("Cookie: ab")},
	{`http http.content_type; content:"ab";`, replying("Content-Type: ab"), replying("Other: ab")},
	{`http flow:to_server; http.content_len; byte_test:0,<=,3,0,string,dec;`, post("123"), post("1234")},
	{`http http.request_body; content:"a=%41";`, post("a=%41"), get("/?a=%2541")},
	{`http http.request_body; content:!"ab";`, post("cd"), get("/")},
	{`http http.stat_code; content:"404";`, answer("HTTP/1.1 404 No", "x"), download("404")},
	{`http http.stat_msg; content:"Very OK";`, answer("HTTP/1.1 200 Very OK", "x"), download("Very OK")},
	{`http http.response_line; content:"1.0 200 OK"; endswith;`, answer("HTTP/1.0 200 OK", "x"), download("x")},
	{`http http.response_header; content:"B: 2"; startswith;`, replying("B: 2"), with("B: 2")},
	{`http http.server; content:"ab";`, replying("Server: ab"), with("Server: ab")},
	{`http http.location; content:"ab";`, replying("Location: ab"), with("Location: ab")},
	{`http http.response_body; content:"secret";`, compressed(padding(99) + "secret"), post("secret")},
	{`http http.uri; content:"/up"; pkt_data; content:"X:  raw";`, ask("GET /up HTTP/1.1", "", "X:  raw"), ask("GET /up HTTP/1.1", "", "X: raw")},
	{`http uricontent:"/ab"; content:"GET"; http_method; content:"h"; http_host; content:"Host"; http_header;`, get("/ab"), get("/b")},
	{`http content:"a"; http_uri; content:"b"; http_uri; within:1; isdataat:!1,relative;`, get("/ab"), get("/abc")},
	{`http content:"%41"; http_raw_uri; content:"Host"; http_raw_header; content:"h"; http_raw_host; flow:to_server;`, get("/%41"), get("/A")},
	{`http content:"u"; http_user_agent; content:"c"; http_cookie;`, with("User-Agent: u", "Cookie: c"), with("User-Agent: c", "Cookie: u")},
	{`http content:"ab"; http_client_body;`, post("ab"), get("/ab")},
	{`http content:"200"; http_stat_code; content:"OK"; http_stat_msg; content:"ab"; http_server_body;`, download("ab"), post("ab")},
	{`http http_request_line; content:"GET"; http_header_names; content:"Accept"; http_accept; content:"a"; http_protocol; content:"1";`, with("Accept: a"), with("Accept: b")},
	{`http pcre:"/^\/A$/U"; pcre:"/%41/I"; pcre:"/^GET$/M"; pcre:"/^h$/W"; pcre:"/^Host/H";`, get("/%41"), get("/A")},
	{`http pcre:"/^u$/V"; pcre:"/^c$/C"; pcre:"/^b$/P";`, ask("POST / HTTP/1.1", "b", "User-Agent: u", "Cookie: c"), post("b")},
	{`http pcre:"/^200$/S"; pcre:"/^OK$/Y"; pcre:"/^b$/Q";`, download("b"), download("bb")},
	{`http http.host; dotprefix; content:".ex.com"; endswith;`, with("Host: ex.com"), with("Host: apex.com")},
	{`http http.user_agent; strip_whitespace; content:"abc";`, agent("a b\tc"), agent("a b-c")},
	{`http http.user_agent; compress_whitespace; content:"a b";`, agent("a  \tb"), agent("ab")},
	{`http http.user_agent; url_decode; content:"a b!";`, agent("a+b%21"), agent("a+b%2521")},
	{`http http.user_agent; to_lowercase; content:"abc";`, agent("AbC"), agent("Ab")},
	{`http http.user_agent; to_uppercase; content:"ABC";`, agent("AbC"), agent("Ab")},
	{`http http.user_agent; xor:"0102"; content:"ABC";`, agent("@@B"), agent("ABC")},
	{`http http.referer; to_sha1; content:"|a9 99 3e 36|"; startswith;`, with("Referer: abc"), with("Referer: abd")},
	{`http http.accept; to_sha256; content:"|ba 78 16 bf|"; startswith;`, with("Accept: abc"), with("Accept: abd")},
	{`http http.header; header_lowercase; content:"x-a: B";`, with("X-A: B"), with("X-A: b")},
	{`http http.header_names; strip_pseudo_headers; content:"X-A";`, with("X-A: B"), with("X-B: A")},
}

var fileExamples = []example{
	{`http file_data; content:"MZ"; startswith;`, download("MZ" + padding(100000)), download(padding(65536-16384) + "MZ" + padding(50000))},
	{`http file.data; content:"far into the file";`, download(padding(65530) + "far into the file"), download(padding(65530) + "far into a file")},
	{`http file.data; content:"in two chunks";`, talk(80, plainRequest, inChunks("in two", " chunks")), talk(80, plainRequest, inChunks("in two", "chunks"))},
	{`http file.data; content:"end"; endswith;`, download(padding(3000) + "end"), download("end" + padding(3000))},
	{`http file.data; content:"uploaded"; startswith;`, upload("uploaded"), upload(".uploaded")},
	{`http flow:to_server; file.data; content:"posted";`, post("posted"), download("posted")},
	{`smtp file.data; content:"hello!";`, mail("aGVsbG8h"), mail("IWhlbGxv")},
	{`http file.name; content:"Bad.exe";`, named("Bad.exe"), named("bad.exe")},
	{`http filename:"Bad";`, named("a-bad.exe"), named("good.exe")},
	{`http fileext:"exe";`, named("a.EXE"), named("aexe")},
	{`http filesize:>1024;`, download(padding(1025)), download(padding(1024))},
	{`http filemd5:md5.lst;`, download("listed"), download("other")},
	{`http filesha1:sha1.lst;`, download("listed"), download("other")},
	{`http filesha256:!sha256.lst;`, download("other"), download("listed")},
	{`http file.data; content:"liste"; filesha256:sha256.lst;`, download("listed"), download("listen")},
	{`http fileext:"keep"; filestore;`, named("a.keep"), named("a.drop")},
}

func eventExamples() []example {
	old, recent := talk(443, handshake("old.example", tls.VersionTLS12, 2000)...), talk(443, handshake("new.example", tls.VersionTLS12, 2020)...)
	latest := talk(443, handshake("new.example", tls.VersionTLS13, 2020)...)
	after := func(record string) traffic {
		return talk(443, append(handshake("new.example", tls.VersionTLS12, 2020), record, record, record+"\x00\x00\x00\x00\x00")...)
	}
	return []example{
		{`dns dns.query; content:"bad.example"; nocase; endswith;`, query(0, "x.BAD.example"), query(0, "bad.example.org")},
		{`dns dns_query; dotprefix; content:".bad.example";`, query(0, "bad.example"), query(0, "notbad.example")},
		{`dns dns.opcode:2;`, query(2, "a.example"), query(0, "a.example")},
		{`tls tls.sni; content:"old.example"; bsize:11;`, old, recent},
		{`tls tls_sni; content:"old";`, old, recent},
		{`tls tls.cert_subject; content:"CN=old.example";`, old, recent},
		{`tls tls_cert_issuer; content:"CN=old.example";`, old, recent},
		{`tls tls.subject:"CN=old"; tls.issuerdn:"CN=old";`, old, recent},
		{`tls tls.cert_serial; content:"07:D0";`, old, recent},
		{`tls tls.cert_fingerprint; pcre:"/^(?:[0-9a-f]{2}:){19}[0-9a-f]{2}$/";`, old, latest},
		{`tls tls.certs; content:"|0b|old.example";`, old, recent},
		{`tls tls_cert_notbefore:<2010-01-01;`, old, recent},
		{`tls tls_cert_notafter:>2020-01-01;`, recent, old},
		{`tls tls_cert_expired;`, old, recent},
		{`tls tls_cert_valid;`, recent, old},
		{`tls flow:to_client; tls.version:1.3;`, latest, old},
		{`tls flow:to_client; ssl_version:tls1.2;`, old, latest},
		{`tls ssl_state:client_hello;`, old, get("/")},
		{`tls ja3.string; content:"771,4"; startswith; content:"4865";`, latest, old},
		{`tls ja3_hash; pcre:"/^[0-9a-f]{32}$/";`, old, get("/")},
		{`tls ja4.hash; content:"t13d"; startswith;`, latest, old},
		{`tls ja3s.string; content:"771,486"; startswith;`, latest, old},
		{`tls ja3s.hash; bsize:32;`, old, get("/")},
		{`tls content:"old.example"; flow:to_client;`, old, recent},
		{`tcp content:"hidden";`, raw("hidden"), after("\x17\x03\x03\x00\x06hidden")},
		{`ssh ssh.software; content:"PuTTY"; startswith;`, ssh("SSH-2.0-PuTTY_1"), ssh("SSH-2.0-OpenSSH")},
		{`ssh ssh_proto; content:"1.99";`, ssh("SSH-1.99-A"), ssh("SSH-2.0-1.99")},
	}
}

// wholeRule completes a line of an example.
func wholeRule(line string, sid int) string {
	if !strings.Contains(line, " any ") && !strings.Contains(line, " -> ") {
		protocol, options, _ := strings.Cut(line, " ")
		line = "alert " + protocol + " any any -> any any (" + options
	}
	return fmt.Sprintf("%s sid:%d;)\n", line, sid)
}

// lists are the files that the examples name.
var lists = map[string]string{
	"hosts.lst": base64.StdEncoding.EncodeToString([]byte("bad.example")) + "\n", "addresses.lst": "192.0.2.1\n",
	"md5.lst":    fmt.Sprintf("%x\n", md5.Sum([]byte("listed"))),
	"sha1.lst":   fmt.Sprintf("%x\n", sha1.Sum([]byte("listed"))),
	"sha256.lst": fmt.Sprintf("%x\n", sha256.Sum256([]byte("listed"))),
}

// results returns the alerts of weir with one worker and with several and, if asked, Suricata's.
func results(s site) map[string]map[sighting]int {
	all := map[string]map[sighting]int{}
	all["weir"], _ = s.weir(1)
	all["weir with 3 workers"], _ = s.weir(3)
	if *askSuricata {
		all["Suricata"] = s.suricata()
	}
	return all
}

func TestEachKeywordMatchesWhatItDoesInSuricata(t *testing.T) {
	examples := slices.Concat(payloadExamples, packetExamples, stateExamples, httpExamples, fileExamples, eventExamples())
	files := maps.Clone(lists)
	var frames [][]byte
	for i, e := range examples {
		lines := strings.Split(strings.ReplaceAll(e.rule, "NAME", fmt.Sprint("name", i)), "\n")
		for j, line := range lines {
			files["test.rules"] += wholeRule(line, 10*(i+1)+len(lines)-1-j)
		}
		frames = slices.Concat(frames, e.yes(uint32(2*i+1)), e.no(uint32(2*i+2)))
	}
	for engine, alerts := range results(newSite(t, files, frames)) {
		for i, e := range examples {
			if yes, no := alerts[sighting{10 * (i + 1), 2*i + 1}], alerts[sighting{10 * (i + 1), 2*i + 2}]; yes == 0 || no > 0 {
				t.Errorf("%s: %s gave %d alerts where it matches, and %d where it does not", engine, e.rule, yes, no)
			}
		}
	}
}

func TestLimitsLetThroughAsManyAlertsAsInSuricata(t *testing.T) {
	const limit = ", track by_src, count 3, seconds 60"
	cases := []struct {
		options, configured string
		want                int
	}{
		{"", "", 7},
		{"threshold: type limit" + limit + ";", "", 3},
		{"threshold: type threshold" + limit + ";", "", 2},
		{"threshold: type both" + limit + ";", "", 1},
		{"threshold: type limit, track by_dst, count 1, seconds 60;", "", 1},
		{"threshold: type limit, track by_both, count 2, seconds 60;", "", 2},
		{"threshold: type limit, track by_rule, count 4, seconds 60;", "", 4},
		{"detection_filter: track by_src, count 3, seconds 60;", "", 4},
		{"threshold: type both" + limit + ";", "threshold gen_id 1, sig_id %d, type limit" + limit, 3},
		{"", "event_filter gen_id 1, sig_id %d, type threshold" + limit, 2},
		{"", "suppress gen_id 1, sig_id %d", 0},
		{"", "suppress gen_id 1, sig_id %d, track by_src, ip $HOME_NET", 0},
		{"", "suppress gen_id 1, sig_id %d, track by_dst, ip [10.0.0.0/8,192.0.2.1]", 7},
		{"", "suppress gen_id 1, sig_id %d, track by_either, ip 198.18.0.0/24", 0},
	}
	files := map[string]string{"test.rules": wholeRule("alert ip 10.0.0.1 any -> any any (", 100)}
	for i, c := range cases {
		files["test.rules"] += wholeRule(`udp content:"x"; `+c.options, i+1)
		if c.configured != "" {
			files["threshold.config"] += fmt.Sprintf(c.configured+"\n", i+1)
		}
	}
	for engine, alerts := range results(newSite(t, files, slices.Repeat(datagram("x")(1), 7))) {
		for i, c := range cases {
			if got := alerts[sighting{i + 1, 1}]; got != c.want {
				t.Errorf("%s: %s%s gave %d alerts, not %d", engine, c.options, c.configured, got, c.want)
			}
		}
		if got := alerts[sighting{100, 1}]; got != 1 {
			t.Errorf("%s: a rule on addresses alone gave %d alerts for one direction", engine, got)
		}
	}
}
