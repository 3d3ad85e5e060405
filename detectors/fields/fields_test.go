package fields_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"weir/detectors/fields"
	"weir/reassembly/subject"
)

const attack = `1' or "a"<b; --`

// request builds a request from its target, its body and "Name: value" lines.
func request(target, body string, headers ...string) *subject.Request {
	r := &subject.Request{Method: []byte("POST"), Target: []byte(target), Body: []byte(body)}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Headers = append(r.Headers, subject.Header{Name: []byte(name), Value: []byte(value)})
	}
	return r
}

type seen struct{ name, value, steps string }

func extract(r *subject.Request) (found []seen, limit string) {
	limit = fields.New(nil, true).Request(r, func(f *fields.Field) bool {
		found = append(found, seen{f.Name(), string(f.Value), strings.Join(f.Steps(), " ")})
		return false
	})
	return found, limit
}

// spelt writes each byte of the attack in the given format.
func spelt(format string) string {
	var out strings.Builder
	for _, c := range []byte(attack) {
		fmt.Fprintf(&out, format, c)
	}
	return out.String()
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestValueIsFoundWithItsNameAndSteps(t *testing.T) {
	escaped, quoted := url.PathEscape(attack), fmt.Sprintf("%q", attack)
	upload := request("/", "")
	upload.Parts = []subject.Part{{Name: []byte("note"), Value: []byte(attack)}, {Name: []byte("photo"), Filename: []byte(attack)}}
	const formType = "Content-Type: Application/X-WWW-Form-URLEncoded; charset=UTF-8"
	padded := `{"p":"` + strings.Repeat("漢", 400) + `","q":` + quoted + `}`
	wide := func(e encoding.Encoding, text string) string {
		encoded, err := e.NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	coded := request("/", "harmless")
	coded.Residue = []byte("a=1&q=" + escaped)
	for _, c := range []struct {
		request     *subject.Request
		name, steps string
	}{
		{request(escaped, ""), "path", "percent"},
		{request("/?a=1&id="+url.QueryEscape(attack), ""), "query:id", "plus percent"},
		{request("/?"+escaped, ""), "query", "percent"},
		{request("/?id="+url.PathEscape(escaped), ""), "query:id", "percent percent"},
		{request("/?id="+spelt("%%u%04x"), ""), "query:id", "percent"},
		{request("/?next="+url.QueryEscape("https://a.example/x?y=1&q="+escaped), ""), "query:next.q", "percent url percent"},
		{request("/?data="+url.PathEscape(`{"a":[1,{"b":`+quoted+`}]}`), ""), "query:data.a.b", "percent json"},
		{request("/?id="+b64(attack), ""), "query:id", "base64"},
		{request("/?id="+base64.RawURLEncoding.EncodeToString([]byte(attack)), ""), "query:id", "base64"},
		{request("/?id=0x"+hex.EncodeToString([]byte(attack)), ""), "query:id", "hex"},
		{request("/view/"+b64(attack)+"/1.html", ""), "path", "base64"},
		{request("/", "page=1&q="+escaped), "body:q", "percent"},
		{request("/", `{"page":1,"filter":{"n":-2.5e+3,"q":`+quoted+`}}`), "body:filter.q", "json"},
		{request("/", `{"a":{"b":1},`+quoted+`:null}`), "body", "json"},
		{request("/", `{"q":"`+spelt(`\u%04x`)+`"}`), "body:q", "json"},
		{request("/", "\xef\xbb\xbf {\"q\":"+quoted+"}", "Content-Type: image/png"), "body:q", "json"},
		{request("/", `{"q":`+quoted[:len(quoted)-1]), "body:q", "json"},
		{request("/", `{a:1,,"q":`+quoted+`]]`), "body:q", "json"},
		{request("/", `{"q":"`+spelt(`\\x%02x`)+`"}`), "body:q", "json backslash"},
		{request("/", `<a><q>1&apos; or &quot;a&#34;&#x00003c;b; --</q></a>`), "body:q", "xml html"},
		{request("/", `<?xml version="1.0"?><a><q><![CDATA[`+attack+`]]>`), "body:q", "xml"},
		{request("/", `<a><item id='`+spelt("&#%d")+`'/></a>`), "body:item", "xml html"},
		{request("/", spelt("%c\x00")), "body", "utf-16"},
		{request("/", "", "Cookie: lang=en; sid="+attack+"; b=2"), "cookie:sid", ""},
		{request("/", "", "Referer: https://a.example/?q="+escaped), "header:referer.q", "url percent"},
		{request("/", "", "User-Agent: "+attack), "header:user-agent", ""},
		{request("/", "", "Host: "+attack), "header:host", ""},
		{request("/", "", attack+": 1"), "header", ""},
		{request("/", "", "Authorization: Basic "+b64(attack)), "header:authorization", "base64"},
		{request("/?my+name="+escaped, ""), "query", "percent"},
		{request("/?"+strings.Repeat("n", 300)+"="+escaped, ""), "query", "percent"},
		{request("/", "flag&q="+escaped, formType), "body:q", "percent"},
		{request("/", "<a>&q="+escaped+"&</a>", formType), "body:q", "percent"},
		{request("/", `{"a":"&q=`+escaped+`&"}`, formType), "body:q", "percent"},
		{request("/", quoted+"\n"), "body", "json"},
		{request("/", `/**/ {/*"*/"q"://"`+"\n"+quoted+`}`), "body:q", "json"},
		{request("/", `{'q':'1\' or "a"<b; --'}`), "body:q", "json"},
		{request("/", wide(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), padded)), "body:q", "utf-16 json"},
		{request("/", wide(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), " "+padded)), "body:q", "utf-16 json"},
		{request("/", wide(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), padded)), "body:q", "utf-16 json"},
		{request("/", `<a><!-- it's --><q>1' o<!---->r<?x?> "a"<![CDATA[<b]]><![CDATA[;]]> --</q></a>`), "body:q", "xml"},
		{request("/?d="+url.PathEscape(b64(`{"é":"éé","q":`+quoted+`}`)), ""), "query:d.q", "base64 json"},
		{request("/", "", "X: "+b64(strings.Repeat("o{s", 6)+"/?q="+escaped)), "header:x.q", "base64 url percent"},
		{request("/", "<a>"+b64(attack)[:4]+"\r\n"+b64(attack)[4:12]+"\n"+b64(attack)[12:]+"</a>"), "body:a", "xml base64"},
		{request("/", "<a>name\n"+b64(attack)+"</a>"), "body:a", "xml base64"},
		{coded, "body:q", "percent"},
		{upload, "body:note", ""},
		{upload, "filename:photo", ""},
	} {
		want := seen{c.name, attack, c.steps}
		if found, limit := extract(c.request); !slices.Contains(found, want) || limit != "" {
			t.Errorf("want %q, found %q with limit %q", want, found, limit)
		}
	}
}

func TestSplittingKeepsAnAttackInOnePiece(t *testing.T) {
	for want, r := range map[string]*subject.Request{
		"<img src=x onerror=f(1)>": request("/?%3Cimg%20src=x%20onerror=f(1)%3E", ""),
		"1&&cat /etc/passwd":       request("/", `{"u":"a=b&c=1&&cat /etc/passwd"}`),
		"1;cat /etc/passwd":        request("/", "", "Cookie: a=1;cat /etc/passwd"),
		`{"a":"x" or 1=1--"}`:      request("/", `{"a":"x" or 1=1--"}`),
		"{{7*7}}":                  request("/", "{{7*7}}"),
		"/../../etc":               request("/%c0%ae%c0%ae/..%c0%afetc", ""),
		`<!DOCTYPE a [<!ENTITY b SYSTEM "file:///c">]><a/>`: request("/", `<!DOCTYPE a [<!ENTITY b SYSTEM "file:///c">]><a/>`),
	} {
		if found, _ := extract(r); !slices.ContainsFunc(found, func(s seen) bool { return s.value == want }) {
			t.Errorf("want %q, found %q", want, found)
		}
	}
}

func TestHostsAndPlainValuesAreLeftOut(t *testing.T) {
	r := request("http://shop.example:8080/a.js?id=42&sort=by-name", `{"n":[1,true,"word"]}`,
		"Host: shop.example", "Origin: https://shop.example", "Referer: https://shop.example/b.html")
	want := []seen{{"path", "/a.js", ""}, {"header:referer", "/b.html", ""}}
	if found, _ := extract(r); !slices.Equal(found, want) {
		t.Errorf("found %q", found)
	}
}

func TestPlainValuesAreVisitedOnRequest(t *testing.T) {
	var values []string
	fields.New(nil, false).Text([]byte("a=1&b=two"), func(f *fields.Field) bool {
		values = append(values, string(f.Value))
		return false
	})
	if !slices.Equal(values, []string{"a", "1", "b", "two"}) {
		t.Errorf("visited %q", values)
	}
}

func TestIsPlain(t *testing.T) {
	for value, want := range map[string]bool{"": true, "a-b_C9-": true, "1--": false, "a b": false, "a.b": false, "é": false} {
		if fields.IsPlain([]byte(value)) != want {
			t.Errorf("IsPlain(%q) is not %v", value, want)
		}
	}
}

func TestPaddingHidesNothing(t *testing.T) {
	long := strings.Repeat(attack+" ", 6)[:95]
	for _, filler := range []string{"lorem ipsum. ", "A", " ", "\x01\x02\xff"} {
		for size := 0; size < 700; size += 13 {
			padding := strings.Repeat(filler, size)[:size]
			found, _ := extract(request("/", "", "X-Note: "+padding+" "+long+" "+padding))
			if !slices.ContainsFunc(found, func(s seen) bool { return strings.Contains(s.value, long) }) {
				t.Fatalf("%d bytes of %q hide the attack: %q", size, filler, found)
			}
		}
	}
}

func TestPaddingInsideAnAttackIsSqueezed(t *testing.T) {
	found, _ := extract(request("/", "", "X-Note: 1 union"+strings.Repeat(" ", 5000)+"/*"+strings.Repeat("x", 5000)+"*/select 2"))
	if want := "1 union /*" + strings.Repeat("x", 40) + "*/select 2"; len(found) < 2 || found[1].value != want {
		t.Errorf("found %q", found)
	}
}

func TestCommentsAndControlsInsideAnAttackCountAsSpaces(t *testing.T) {
	const want = "1 union /*!select*/ 2 -- x"
	for _, size := range []int{1, 100} {
		prose := strings.Repeat("a, b. ", size)
		for _, filler := range []string{
			"/*" + prose + "*/", "/*\xff\x01" + prose + "*/", "--" + prose + "\n", "#" + prose + "\n",
			strings.Repeat("/**/", size), strings.Repeat("\x01\x1f", 3*size),
		} {
			found, _ := extract(request("/?q="+url.PathEscape(strings.Replace(want, " ", filler, 2)), ""))
			if !slices.Contains(found, seen{"query:q", want, "percent filler"}) {
				t.Errorf("%.20q hides the attack", filler)
			}
		}
	}
}

func TestMarkupCommentsAreNoFiller(t *testing.T) {
	if found, _ := extract(request("", "", "X: <!-- a -->\n<p>b</p>\n")); len(found) != 1 {
		t.Errorf("found %q", found)
	}
}

func TestTooManyLayersAreReported(t *testing.T) {
	for layers, want := range map[int]string{16: "", 17: fields.LimitDepth} {
		found, limit := extract(request("/?a=%"+strings.Repeat("25", layers-1)+"27", ""))
		if last := found[len(found)-1]; limit != want || (last.value == "'") != (want == "") {
			t.Errorf("%d layers: limit %q, found %q", layers, limit, last)
		}
	}
}

func TestNameHoldsNoToken(t *testing.T) {
	found, _ := extract(request("/", `{"sk_4eC39HqLyjWDarjtT1zdp7dc":{"passwordConfirmation2":"a b"}}`))
	if last := found[len(found)-1]; last.name != "body:sk_*.passwordConfirmation2" {
		t.Errorf("found %q", last)
	}
}

func TestNameIsBounded(t *testing.T) {
	key := strings.Repeat("é", 500)
	found, _ := extract(request("/", strings.Repeat(`{"`+key+`":`, 100)+`"a b"`))
	if last := found[len(found)-1]; last.value != "a b" || len(last.name) > 140 {
		t.Errorf("found %q", last)
	}
}
