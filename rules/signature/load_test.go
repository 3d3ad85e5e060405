package signature

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"weir/rules/signature/netset"
)

func save(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func homeLists(t testing.TB) *netset.Parser {
	t.Helper()
	lists, err := netset.NewParser("10.0.0.0/8", nil)
	if err != nil {
		t.Fatal(err)
	}
	return lists
}

func loadText(t testing.TB, text string) *Set {
	t.Helper()
	set, err := Load(Sources{Paths: []string{save(t, filepath.Join(t.TempDir(), "a.rules"), text)}, Lists: homeLists(t)})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestARuleThatCannotWorkIsLeftOutWithItsKeyword(t *testing.T) {
	for options, keyword := range map[string]string{
		`lua:script.lua;`: "lua", `tag:session,5,packets;`: "tag", `nocase;`: "nocase", `content:abc;`: "content", `content:"";`: "content",
		`content:"|4|";`: "content", `content:"|41";`: "content", `content:"a" nocase;`: "content", `content:“a”;`: "content",
		`content:"abc"; depth:2;`: "depth", `content:"a"; depth:2; distance:0;`: "distance", `content:"a"; within:size;`: "within",
		`pcre:"/(a/";`: "pcre", `pcre:"/(?R)/";`: "pcre", `pcre:"/a/X";`: "pcre", `http.uri;`: "rule", `http.uri; http.host; content:"a";`: "http.host",
		`http.uri; content:"a"; http.stat_code; content:"2";`: "http.stat_code", `http.uri; content:"a"; tls.sni; content:"a";`: "tls.sni",
		`http.uri; content:"a"; dsize:1;`: "rule", `dotprefix; content:"a";`: "dotprefix", `bsize:1;`: "bsize", `dsize:5<>6;`: "dsize",
		`byte_test:4,>,1,0,dce;`: "byte_test", `byte_jump:9,0;`: "byte_jump", `base64_data; content:"a";`: "base64_data", `base64_decode;`: "rule",
		`flow:sideways;`: "flow", `flow:to_server,to_client;`: "flow", `flags:X;`: "flags", `flowbits:set;`: "flowbits", `xbits:set,a;`: "xbits",
		`threshold:type limit, count 1;`: "threshold", `filemd5:none.lst;`: "filemd5", `filestore:both,ssn;`: "filestore",
		`http.host; dataset:isset,unknown;`: "dataset", `http.host; dataset:set,a,type string,save a.lst;`: "dataset",
		`ml.score:payload,>80;`: "ml.score", `ml.score:>0.8;`: "ml.score", `ml.class:;`: "ml.class", `ml.class:xss; flowbits:set,a;`: "rule",
		`http.host; content:"Example.com";`: "rule", `flowbits:isset,a&b;`: "flowbits",
		`dns.query; content:"a"; ml.class:xss;`: "rule", `sid:1990001;`: "sid", `sid:2;`: "sid",
	} {
		set := loadText(t, "# first line\nalert tcp any any -> any any ("+options+" sid:1;)")
		if set.Len() != 0 || set.Problems[0].Keyword != keyword || set.Problems[0].Line != 2 {
			t.Errorf("%s: %d loaded, with %+v", options, set.Len(), set.Problems)
		}
	}
	for _, rule := range []string{
		"log tcp any any -> any any (sid:1;)", "alert nfs any any -> any any (sid:1;)", "alert tcp $NONE any -> any any (sid:1;)",
		"alert tcp any any <- any any (sid:1;)", "alert tcp any -> any any (sid:1;)", "alert tcp any any -> any any (sid:1;", "<html>",
	} {
		if set := loadText(t, rule); set.Len() != 0 || set.Problems[0].Keyword != "header" {
			t.Errorf("%s: %d loaded, with %+v", rule, set.Len(), set.Problems)
		}
	}
}

func TestRulesAreReadHoweverTheyWereSaved(t *testing.T) {
	const clean = "# note\nalert tcp [10.0.0.1,10.0.0.2] any -> any 80 (msg:\"a\\; b\"; content:\"x\"; sid:1;)\n\nalert udp any any -> any any (sid:2;)\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"), "BOM": "\ufeff" + clean, "UTF-16": wide,
		"joined":       strings.Replace(clean, "alert udp", "\ufeffalert udp", 1),
		"continued":    strings.ReplaceAll(clean, `"; `, "\"; \\ \r\n\t"),
		"spaced":       strings.NewReplacer(",", ", ", "alert ", "  ALERT\t", ":", " : ", ";)", " ) ").Replace(clean),
		"commented":    strings.ReplaceAll(clean, ";)", ";)  # mine; (new)"),
		"no last line": strings.TrimSpace(clean),
	} {
		if set := loadText(t, text); set.Len() != 2 || set.rules[0].Message != "a; b" || set.rules[0].lead.Text != "x" {
			t.Errorf("%s: %d loaded, with %+v", name, set.Len(), set.Problems)
		}
	}
}

func TestTheHighestRevisionOfASIDIsKept(t *testing.T) {
	set := loadText(t, "alert ip any any -> any any (sid:1; rev:1;)\nalert ip any any -> any any (sid:1; rev:3;)\nalert ip any any -> any any (sid:1; rev:3;)")
	if set.Len() != 1 || set.rules[0].Rev != 3 || set.Problems[0].Line != 1 || set.Problems[1].Line != 3 {
		t.Errorf("%d loaded, with %+v", set.Len(), set.Problems)
	}
}

func TestAFolderGivesItsRulesTheirClassesAndDetails(t *testing.T) {
	folder := t.TempDir()
	save(t, filepath.Join(folder, "sub", "a.RULES"), `alert ip any any -> any any (classtype:mine; reference:cve,2024-1; metadata:tag a b, tag c; sid:1;)`)
	save(t, filepath.Join(folder, "b.rules"), `alert ip any any -> any any (classtype:trojan-activity; sid:2;)`)
	save(t, filepath.Join(folder, "._b.rules"), "\x00\x05")
	classes := save(t, filepath.Join(folder, "classification.config"), "config classification: mine,Mine, all mine, 4")
	set, err := Load(Sources{Paths: []string{folder}, Classification: classes, Lists: homeLists(t)})
	if err != nil || set.Len() != 2 || set.Problems != nil {
		t.Fatal(set, err)
	}
	usual, own := set.rules[0], set.rules[1]
	metadata, references := own.Details()
	if usual.Priority != 1 || own.Priority != 4 || own.Category != "Mine, all mine" || references[0] != "cve,2024-1" || !reflect.DeepEqual(metadata["tag"], []string{"a b", "c"}) {
		t.Errorf("%+v\n%+v", usual, own)
	}
}

func TestAFaultyThresholdLineIsNamed(t *testing.T) {
	for _, text := range []string{
		"rate_filter gen_id 1, sig_id 1", "suppress gen_id 1", "suppress sig_id 1, track by_src", "suppress sig_id 1, ip 1.1.1.1",
		"suppress sig_id 1, track by_src, ip nowhere", "threshold sig_id 1, type limit, count 1", "suppress gen_id 0, sig_id 1",
	} {
		path := save(t, filepath.Join(t.TempDir(), "threshold.config"), "\n"+text)
		if _, err := NewLimiter(path, homeLists(t), nil); err == nil || !strings.HasPrefix(err.Error(), path+":2: ") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestALimitForAllBeginsAgainAfterItsWindow(t *testing.T) {
	path := save(t, filepath.Join(t.TempDir(), "threshold.config"), "threshold gen_id 0, sig_id 0, type limit, track by_src, count 1, seconds 10 # all")
	limiter, err := NewLimiter(path, homeLists(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		sid    uint32
		second time.Duration
		want   bool
	}{{1, 100, true}, {1, 110, false}, {2, 110, true}, {1, 111, true}, {1, 5, true}} {
		if limiter.Admit(&Occurrence{ID: ID{1, c.sid}, Time: int64(c.second * time.Second)}) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

// sameEverywhere is a Subject whose every buffer holds the same bytes.
type sameEverywhere []byte

func (s sameEverywhere) Buffer(_ Buffer, n int) ([]byte, bool) { return s, n == 0 }
func (s sameEverywhere) Number(Field) (int64, bool)            { return int64(len(s)), true }

const sampleOptions = `http.uri; url_decode; content:"a"; nocase; byte_extract:1,0,n,relative; content:!"|00|"; distance:n; within:4; ` +
	`pcre:"/^.{0,3}b/Rs"; byte_jump:1,-1,relative,post_offset -90; isdataat:1,relative; base64_decode:relative; base64_data; byte_test:0,<,9,0,string,dec;`

func setOf(lists *netset.Parser, rule string) *Set {
	l, entries := newLoader(lists, nil), []entry{{text: rule}}
	entries[0].read(l)
	return newSet(l, entries)
}

// namesFiles is true for the rules that a fuzzer must leave alone, since they open files.
func namesFiles(rule string) bool {
	lower := strings.ToLower(rule)
	return strings.Contains(lower, "filemd5") || strings.Contains(lower, "filesha") || strings.Contains(lower, "dataset")
}

// FuzzRule also holds that the prefilter changes no result.
func FuzzRule(f *testing.F) {
	f.Add(sampleOptions, []byte("/A%01xbMTIz"))
	f.Add(`http.host; content:"example"; offset:1; content:"."; within:1; endswith; flowbits:set,a; xbits:set,b,track ip_src;`, []byte("-example."))
	lists := homeLists(f)
	f.Fuzz(func(t *testing.T, options string, data []byte) {
		if namesFiles(options) {
			return
		}
		set := setOf(lists, "alert http any any -> any any ("+options+" sid:1;)")
		if set.Len() == 0 || set.rules[0].phases&Head == 0 {
			return
		}
		e := set.NewEngine(func(change func()) { change() })
		e.Context = Context{Scope: &Scope{Proto: protoTCP, App: http1, ToServer: true}, Subject: sameEverywhere(data), Memory: &Memory{}}
		e.Prepare(e.Scope)
		var stream Window
		groups, head := e.Groups(Payload, e.Scope), Outline{Shape: []byte("-"), Sent: AsSent * BufferSet(len(data)%2), Stream: &stream}
		e.Append(&stream, &groups, data, nil)
		e.InspectHead(Head, e.Survey(nil, &head), &stream, nil)
		if len(e.Hits) == 0 && set.rules[0].shared == nil && e.evaluate(set.rules[0]) {
			t.Error("the prefilter hid a match")
		}
	})
}

func FuzzRuleHeader(f *testing.F) {
	f.Add(`drop tcp-pkt [$HOME_NET, !10.1.0.0/16] 1024: <> any ![80,443] (msg:"a\;b"; sid:1;) # note`)
	f.Fuzz(func(t *testing.T, text string) {
		if namesFiles(text) {
			return
		}
		if set := setOf(homeLists(t), text); set.Len() == 1 {
			set.rules[0].Details()
		} else if set.Problems[0].Keyword == "" && !strings.Contains(text, ":") {
			t.Errorf("no keyword is named in: %s", &set.Problems[0])
		}
	})
}

func FuzzThresholdLine(f *testing.F) {
	f.Add("suppress gen_id 1, sig_id 7, track by_either, ip [10.1.2.3, $HOME_NET] # note")
	f.Add("event_filter gen_id 0, sig_id 0, type both, track by_src, count 2, seconds 60")
	f.Fuzz(func(t *testing.T, line string) {
		limiter, _ := NewLimiter("", nil, nil)
		if limiter.configure(line, homeLists(t)) != nil {
			return
		}
		for id := range limiter.configured {
			limiter.Admit(&Occurrence{ID: id})
		}
		if len(limiter.configured)+len(limiter.suppressions) != 1 {
			t.Error("the line was accepted, and had no effect")
		}
	})
}

func BenchmarkParse(b *testing.B) {
	l := newLoader(homeLists(b), nil)
	for b.Loop() {
		if _, _, err := l.parse("alert http $HOME_NET any -> any any ("+sampleOptions+" sid:1;)", ""); err != nil {
			b.Fatal(err)
		}
	}
}
