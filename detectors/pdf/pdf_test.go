package pdf

import (
	"bytes"
	"encoding/ascii85"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/lzw"

	"weir/detectors/archive"
	"weir/detectors/pdf/pdftest"
)

const hidden = pdftest.ObfuscatedScript

func defaultModel(t testing.TB) *Model {
	t.Helper()
	m, err := Load(Embedded())
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// alerting returns the names of the findings that alert.
func alerting(d *Document) (names []string) {
	for _, f := range d.Findings() {
		if f.Alerts {
			names = append(names, f.Name)
		}
	}
	return names
}

func wantObfuscation(t *testing.T, what string, data []byte) {
	t.Helper()
	if d := Read(data); !slices.Contains(alerting(d), ObfuscatedScript) {
		t.Errorf("%s: no obfuscated script among %v (skipped %v)", what, d.Findings(), d.Skipped())
	}
}

func feature(d *Document, name string) float64 { return d.Features()[slices.Index(Columns(), name)] }

// disguises returns a document written plainly, with escaped names, packed, and both.
func disguises(f pdftest.File) map[string][]byte {
	all := map[string][]byte{}
	for _, f.EscapeNames = range []bool{false, true} {
		for _, f.ObjectStream = range []bool{false, true} {
			all[fmt.Sprintf("escaped %v, packed %v", f.EscapeNames, f.ObjectStream)] = f.Build()
		}
	}
	return all
}

func xfa(xml string) pdftest.File {
	return pdftest.File{
		Catalog: "/AcroForm << /XFA [(a) 5 0 R (b) 6 0 R] >>",
		Objects: []string{pdftest.Compressed("", []byte(xml[:len(xml)/2])), pdftest.Compressed("", []byte(xml[len(xml)/2:]))},
	}
}

func TestEveryTriggerAlertsInEveryDisguise(t *testing.T) {
	script, plain := pdftest.Script(hidden), "<< /S /Named /N /FirstPage /Next "
	for name, f := range map[string]pdftest.File{
		"open action":    pdftest.OnOpen(hidden),
		"direct":         {Catalog: "/OpenAction " + script},
		"page":           {Page: "/AA << /O 5 0 R >>", Objects: []string{script}},
		"page closes":    {Page: "/AA 5 0 R", Objects: []string{"<< /C " + script + " >>"}},
		"document":       {Catalog: "/AA << /WC " + script + " >>"},
		"annotation":     {Page: "/Annots [<< /Subtype /Screen /AA << /PV " + script + " >> >>]"},
		"field":          {Page: "/Annots [<< /FT /Tx /AA << /F " + script + " >> >>]"},
		"name tree":      {Catalog: "/Names << /JavaScript 5 0 R >>", Objects: []string{"<< /Kids [5 0 R 6 0 R] >>", "<< /Names [(a) 7 0 R] >>", script}},
		"next":           {Catalog: "/OpenAction 5 0 R", Objects: []string{plain + "[5 0 R 6 0 R] >>", plain + "7 0 R >>", script}},
		"indirect":       {Catalog: "/OpenAction 5 0 R", Objects: []string{"6 0 R", "<< /JS 7 0 R /S 8 0 R >>", pdftest.String(hidden), "/JavaScript"}},
		"two roles":      {Catalog: "/OpenAction [6 0 R 5 0 R]", Objects: []string{"<< /S /JavaScript /JS 6 0 R >>", pdftest.Stream("", []byte(hidden))}},
		"split":          {Catalog: "/OpenAction << /S /JavaScript /JS (s = unescape\\(t\\)) /Next " + pdftest.Script("eval(s)") + " >>"},
		"in the trailer": {Trailer: "/Root << /Pages 2 0 R /OpenAction " + script + " >>"},
		"xfa":            xfa(`<template><event activity="initialize"><x:script a=">">&#101;val(<![CDATA[unescape(s)]]>)</x:script></event></template>`),
	} {
		for how, data := range disguises(f) {
			wantObfuscation(t, name+", "+how, data)
		}
	}
}

func TestKindsOfObfuscation(t *testing.T) {
	for _, script := range []string{
		`eval(String.fromCharCode(97,112,112))`,
		`var s = String.fromCharCode(0x61, 0x70, 0x70, 0x2e, 0x61); app.setTimeOut(s, 1)`,
		`app["\x61\x6c\x65\x72\x74"](1)`,
		`app.alert("\u0068\u0065\u006c\u006c\u006f")`,
		`app.alert("\150\145\154\154\157")`,
		`\u0065val("app.alert(1)")`,
		`this["ev" + "al"]("app.alert(1)")`,
		`var a = "ev", b = "al"; this[a + b]("app.alert(1)")`,
		`var e = this["lave".split("").reverse().join("")]; e("app.alert(1)")`,
		`var e = "eXvXaXl".replace(/X/g, "")`,
		`var s = "aQpQp.alert(1)"; eval(s.replace(/Q/g, ""))`,
		`var n = unescape("%u9090%u9090"); while (n.length < 64) n += n`,
		`var n = unescape("%u0c0c")`,
		`var c = [97,112,112,46,97,108,101,114,116], s = ""; for (i in c) s += String.fromCharCode(c[i]); app.alert(s)`,
		`for (i = 0; i < d.length; i++) s += chr(d.charCodeAt(i) ^ 7); new Function(s)()`,
		`eval(function(p,a,c,k,e,d){while(c--)p=p.replace(new RegExp(c,'g'),k[c]);return p}('0.1(2)',3,3,'app|alert|1'.split('|')))`,
		`var _0x1a = ["alert"]; var _0x2b = _0x1a[0]; app[_0x2b](1)`,
		`[][(![]+[])[+[]]+(![]+[])[!+[]+!+[]]+(![]+[])[+!+[]]+(!![]+[])[+[]]]`,
		`eval(this.info.subject)`,
		`app.setTimeOut(")1(trela.ppa".split("").reverse().join(""), 1)`,
		`eval(decode("` + strings.Repeat("YXBwLmFsZXJ0KDEp", 8) + `"))`,
		`app.setTimeOut("eval(unescape(s))", 1)`,
		`s = "a"+"p"+"p"+"."+"al"+"e"+"rt"`,
		`x = /'/; i++ / 2; eval /*` + strings.Repeat("padding ", 2000) + `*/ (unescape(s))`,
	} {
		// A form is the harder case, since its scripts get more benefit of the doubt.
		f := pdftest.Form()
		f.Catalog += " /OpenAction " + pdftest.Script(script)
		wantObfuscation(t, script[:min(60, len(script))], f.Build())
	}
	for _, script := range []string{`eval(s)`, `app.alert(String.fromCharCode(72, 105))`} {
		wantObfuscation(t, script, pdftest.OnOpen(script).Build())
	}
}

func TestOrdinaryDocumentsAreClean(t *testing.T) {
	m := defaultModel(t)
	files := map[string]pdftest.File{
		"bare":        {},
		"form":        pdftest.Form(),
		"prints":      pdftest.OnOpen("this.print(true);"),
		"greets":      pdftest.OnOpen(`app.alert("Caf\u00e9: eval is " + "not called"); // eval(unescape(s))`),
		"destination": {Catalog: "/OpenAction [3 0 R /Fit]"},
		"invoice":     pdftest.WithAttachment("invoice.xml", []byte("<Invoice/>")),
	}
	for name, f := range files {
		for _, f.ObjectStream = range []bool{false, true} {
			if row := m.Describe(name, f.Build()); row.Alerts || len(row.Skipped) > 0 {
				t.Errorf("%s: score %v, findings %v, skipped %v", name, row.Score, row.Findings, row.Skipped)
			}
		}
	}
	for _, script := range []string{
		`event.value = eval(this.getField("a").value.replace(",", ""))`,
		`var r = new RegExp("[\\u0041-\\u005a\u0061-\u007a]"); s = String.fromCharCode(13, 10) + String.fromCharCode(65 + i)`,
		`event.value = util.printf("%2d%4d", a, b) + unescape("%20%e9") + "\n" + "\n" + "-" + "\n" + "-" + "\n"`,
		`this.getIcon("logo"); this["calculateNow"]()`,
	} {
		f := pdftest.Form()
		f.Objects[1] = pdftest.Script(script)
		if row := m.Describe("", f.Build()); row.Alerts || len(row.Findings) > 0 {
			t.Errorf("%s: score %v, findings %v", script, row.Score, row.Findings)
		}
	}
}

func TestOtherFindings(t *testing.T) {
	link := func(action string) pdftest.File { return pdftest.File{Page: "/Annots [<< /A " + action + " >>]"} }
	open := func(action string) pdftest.File { return pdftest.File{Catalog: "/OpenAction " + action} }
	program := append([]byte("MZ"), make([]byte, 200)...)
	for _, c := range []struct {
		file   pdftest.File
		name   string
		alerts bool
	}{
		{open("<< /S /Launch /Win << /F (calc.exe) >> >>"), LaunchOnOpen, true},
		{open("<< /S /Launch /F (chapter2.pdf) >>"), LaunchOnOpen, false},
		{link("<< /F (cmd.exe) /S /Launch >>"), Launch, true},
		{link("<< /S /Launch /F (film.avi) >>"), Launch, false},
		{link(pdftest.Script(hidden)), ObfuscatedScript, false},
		{xfa(`<event activity="click"><script>` + hidden + `</script></event>`), ObfuscatedScript, false},
		{open(`<< /S /GoToR /F (\\\\host.invalid\\a) >>`), RemoteOnOpen, true},
		{open("<< /S /URI /URI (https://example.com/) >>"), RemoteOnOpen, false},
		{pdftest.OnOpen("app.alert(1)"), ScriptOnOpen, false},
		{pdftest.OnOpen(`this.exportDataObject({cName: "a", nLaunch: 2})`), DangerousScript, true},
		{pdftest.OnOpen(`Collab.getIcon("a")`), DangerousScript, true},
		{pdftest.WithAttachment("notes.txt", program), EmbeddedExecutable, true},
		{pdftest.WithAttachment("Run.VBS. ", []byte("' nothing")), EmbeddedExecutable, true},
		{open("<< /S /JavaScript /#4aS (app.alert\\(1\\)) >>"), EscapedNames, true},
	} {
		found := Read(c.file.Build()).Findings()
		if !slices.ContainsFunc(found, func(f Finding) bool { return f.Name == c.name && f.Alerts == c.alerts }) {
			t.Errorf("want %s with alerts %v, got %v", c.name, c.alerts, found)
		}
	}
}

func TestStringsAndFilters(t *testing.T) {
	source := []byte(hidden)
	var octal, wide string
	for _, c := range source {
		octal, wide = octal+fmt.Sprintf("\\%o\\\n", c), wide+fmt.Sprintf("00%02x ", c)
	}
	a85 := func(data []byte) []byte {
		out := make([]byte, ascii85.MaxEncodedLen(len(data)))
		return append(out[:ascii85.Encode(out, data)], "~>"...)
	}
	var packed bytes.Buffer
	w := lzw.NewWriter(&packed, lzw.MSB, 8)
	_, _ = w.Write(source)
	w.Close()
	differences := slices.Clone(source)
	for i := 1; i < len(source); i++ {
		differences[i] -= source[i-1]
	}
	deflated := pdftest.Deflate(source)
	for name, object := range map[string]string{
		"hex":          "<" + hex.EncodeToString(source) + ">",
		"octal":        "(" + octal + ")",
		"UTF-16":       "<feff" + wide + ">",
		"chain":        pdftest.Stream("/Filter [/AHx /A85 /Fl]", []byte(hex.EncodeToString(a85(deflated))+">")),
		"LZW":          pdftest.Stream("/F /LZW /DP << /EarlyChange 0 >>", packed.Bytes()),
		"run length":   pdftest.Stream("/Filter /RunLengthDecode", slices.Concat([]byte{250, ' ', byte(len(source) - 1)}, source, []byte{128})),
		"TIFF":         pdftest.Compressed("/DecodeParms << /Predictor 2 /Columns 500 >>", differences),
		"PNG":          pdftest.Compressed("/DecodeParms << /Predictor 15 /Columns 500 >>", append([]byte{4}, differences...)),
		"no checksum":  pdftest.Stream("/Filter /FlateDecode", deflated[:len(deflated)-4]),
		"wrong length": "<< /Length 3 >>\nstream\r\n" + hidden + "\nendstream",
		"false end":    pdftest.Stream("", []byte("// endstream endobj\n"+hidden)),
	} {
		f := pdftest.File{Catalog: "/OpenAction << /S /JavaScript /JS 5 0 R >>", Objects: []string{object}}
		wantObfuscation(t, name, f.Build())
	}
}

func TestDamageHidesNothing(t *testing.T) {
	whole := string(pdftest.OnOpen(hidden).Build())
	packed := pdftest.OnOpen(hidden)
	packed.ObjectStream = true
	for name, data := range map[string]string{
		"junk first":        strings.Repeat("x", 1000) + whole,
		"cut short":         whole[:strings.Index(whole, "xref")-12],
		"no endobj":         strings.ReplaceAll(whole, "endobj", ""),
		"wrong offsets":     strings.Replace(whole, "\n", "\n%moved\n", 1),
		"comment in header": strings.Replace(whole, "5 0 obj\n<< /S", "5%\n0 obj<</S ", 1),
		"shadowed":          whole + "5 0 obj null endobj 1 0 obj << /Type /Catalog >> endobj",
		"shadowing":         string(pdftest.OnOpen("1").Build()) + "5 0 obj" + pdftest.Script(hidden),
		"stray brackets":    strings.Replace(whole, "/OpenAction", "] ) 1 /OpenAction", 1),
		"packed, no xref":   strings.Replace(string(packed.Build()), "startxref", "", 1),
	} {
		if !Is([]byte(data)) {
			t.Errorf("%s: not taken for a PDF", name)
		}
		wantObfuscation(t, name, []byte(data))
	}
}

func TestUpdateChoosesTheListedVersion(t *testing.T) {
	data := pdftest.File{Trailer: "/Info 5 0 R", Objects: []string{"<< /Title (a) >>"}}.Build()
	previous, listed := bytes.Index(data, []byte("xref")), len(data)
	data = append(data, "5 0 obj << /Title <feff00e900e9> >> endobj\n5 0 obj << /Title (unlisted) >> endobj\n"...)
	data = fmt.Appendf(data, "xref\n5 1\n%010d 00000 n \ntrailer << /Prev %d >>\nstartxref\n%d\n%%%%EOF", listed, previous, len(data))
	d := Read(data)
	for name, want := range map[string]float64{
		"rit_title_chars": 2, "rit_metadata_size": 184, "rit_xref_length": 6, "rit_pages": 1, "rit_pdf_ver": 1.7, "rit_obj": 7,
		"rit_xref": 2, "cic_page_kw": 1, "parsed_shadowed_objects": 2, "parsed_repaired": 0,
	} {
		if got := feature(d, name); got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}

func TestEachGroupSeesItsOwnDepth(t *testing.T) {
	for how, data := range disguises(pdftest.OnOpen("1")) {
		d, packed := Read(data), strings.HasSuffix(how, "true")
		got := [...]float64{feature(d, "rit_javascript"), feature(d, "cic_javascript"), feature(d, "parsed_javascript")}
		if want := [...]float64{float64(count(!strings.Contains(how, "true"))), float64(count(!packed)), 1}; got != want {
			t.Errorf("%s: got %v, want %v", how, got, want)
		}
	}
}

// The files in testdata are pdftest.WithAttachment, with the script on opening, as qpdf encrypts it.
func TestEncryption(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.pdf")
	if len(paths) != 7 {
		t.Fatalf("found %v", paths)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		d := Read(data)
		if strings.Contains(path, "password") {
			if !slices.Equal(d.Skipped(), []archive.Reason{Encrypted}) || feature(d, "rit_pages") != -1 {
				t.Errorf("%s: skipped %v", path, d.Skipped())
			}
			continue
		}
		wantObfuscation(t, path, data)
		if got := attachmentsOf(d); got != "a.txt=attached;" || len(d.Skipped()) > 0 {
			t.Errorf("%s: attachments %q, skipped %v", path, got, d.Skipped())
		}
	}
}

func attachmentsOf(d *Document) (list string) {
	d.Attachments(archive.NewBudget(archive.DefaultLimits(), 0), func(m *archive.Member) {
		var content strings.Builder
		_, _ = m.WriteTo(&content)
		list += m.Name + "=" + content.String() + ";"
	})
	return list
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	script := func(stream string) []byte {
		return pdftest.File{Catalog: "/OpenAction << /JS 5 0 R >>", Objects: []string{stream}}.Build()
	}
	bomb := pdftest.Deflate(pdftest.Deflate(make([]byte, 16<<20)))
	for name, c := range map[string]struct {
		data []byte
		want archive.Reason
	}{
		"no objects":     {[]byte("%PDF-1.4\nnothing"), Damaged},
		"bad stream":     {script(pdftest.Stream("/Filter /Fl", []byte("xx\xff\xff"))), Damaged},
		"image filter":   {script(pdftest.Stream("/Filter /JBIG2Decode", []byte("x"))), Undecodable},
		"bomb":           {script(pdftest.Stream("/Filter [/Fl /Fl]", bomb)), OverLimit},
		"deep":           {script(strings.Repeat("[", 100) + "/JS" + strings.Repeat("]", 100)), OverLimit},
		"one long space": {script(pdftest.Compressed("/First 20000", []byte(strings.Repeat("9 0 ", 5000)+"1"+strings.Repeat(" ", 1<<20)))), OverLimit},
		"open strings":   {[]byte("%PDF-" + strings.Repeat("1 0 obj <a", 20_000)), OverLimit},
	} {
		if got := Read(c.data).Skipped(); !slices.Contains(got, c.want) {
			t.Errorf("%s: skipped %v, want %s", name, got, c.want)
		}
	}
}

func TestLoopsEnd(t *testing.T) {
	d := Read(pdftest.File{
		Catalog: "/Pages 5 0 R /OpenAction 7 0 R",
		Objects: []string{"<< /Kids [5 0 R 6 0 R 5 0 R] >>", "<< /Contents 8 0 R /Resources << /XObject << /A 8 0 R >> >> >>", "7 0 R",
			pdftest.Stream("/Subtype /Form /Length 8 0 R /Resources << /XObject << /A 8 0 R >> >>", []byte("/A Do /A Do /A Do"))},
	}.Build())
	if pages := feature(d, "rit_pages"); pages != 1 || len(d.Skipped()) > 0 {
		t.Errorf("%v pages, skipped %v", pages, d.Skipped())
	}
}

// report is an ordinary document of about 300 kB, with pictures and links.
func report() pdftest.File {
	f, kids := pdftest.File{ObjectStream: true}, ""
	picture := make([]byte, 28<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture)
	for range 10 {
		n := 5 + len(f.Objects)
		kids += fmt.Sprintf("%d 0 R ", n)
		f.Objects = append(f.Objects,
			fmt.Sprintf("<< /Type /Page /Contents %d 0 R /Resources << /XObject << /I %d 0 R >> >> /Annots [%s] >>", n+1, n+2,
				strings.Repeat("<< /Subtype /Link /Rect [0 0 9 9] /A << /S /URI /URI (https://example.com/) >> >>", 5)),
			pdftest.Compressed("", bytes.Repeat([]byte("BT (A line of an ordinary report.) Tj ET\n"), 200)),
			pdftest.Stream("/Subtype /Image /BitsPerComponent 8 /Filter /DCTDecode", picture))
	}
	f.Catalog = "/Pages << /Kids [" + kids + "] >>"
	return f
}

func TestScriptInALargeDocument(t *testing.T) {
	m, f := defaultModel(t), report()
	if row := m.Describe("", f.Build()); row.Alerts || row.Features["rit_images"] != 10 || row.Features["cic_text"] != 1 {
		t.Errorf("the ordinary document: %+v", row)
	}
	f.Catalog += " /OpenAction " + pdftest.Script(hidden)
	wantObfuscation(t, "with the script", f.Build())
}

func TestSmallDocumentWithALinkIsClean(t *testing.T) {
	f := pdftest.File{Page: "/Annots [5 0 R]", Objects: []string{"<< /Subtype /Link /A << /S /URI /URI (https://www.example.com/) >> >>"}}
	if row := defaultModel(t).Describe("", f.Build()); row.Alerts || row.Score == 0 {
		t.Errorf("score %v", row.Score)
	}
}

func TestModelFlagsASmallDocumentWithAnUnreadableScript(t *testing.T) {
	m := defaultModel(t)
	f := pdftest.File{Catalog: "/OpenAction << /S /JavaScript /JS 5 0 R >>", Objects: []string{pdftest.Stream("/Filter /CCF", []byte("x"))}}
	if v := m.Judge(Read(f.Build())); v.Score < m.Threshold || len(v.Reasons) == 0 {
		t.Errorf("verdict %+v at threshold %v", v, m.Threshold)
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range []pdftest.File{pdftest.OnOpen(hidden), pdftest.Form(), pdftest.WithAttachment("a", []byte("b")), xfa("<event><script>a</script>")} {
		for _, data := range disguises(file) {
			f.Add(data)
		}
	}
	for _, name := range []string{"rc4-128", "aes-128"} {
		data, _ := os.ReadFile("testdata/" + name + ".pdf")
		f.Add(data)
	}
	m := defaultModel(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		before := slices.Clone(data)
		m.Describe("", data)
		attachmentsOf(Read(data))
		if !bytes.Equal(data, before) {
			t.Error("the input was changed")
		}
	})
}

func FuzzScript(f *testing.F) {
	f.Add([]byte(hidden + `; this["a"+'\x41\u{41}\101'](/[/]/, 0x41, "%u4141%99999f") /* */ <script>&#1;<![CDATA[`))
	f.Fuzz(func(t *testing.T, source []byte) {
		var r scriptReader
		if r.read(source, 0); r.tokens > 3*len(source) {
			t.Errorf("%d tokens in %d bytes", r.tokens, len(source))
		}
		Read(pdftest.File{Catalog: "/XFA 5 0 R", Objects: []string{pdftest.Stream("", source)}}.Build())
	})
}

func BenchmarkJudge(b *testing.B) {
	m, data := defaultModel(b), report().Build()
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		m.Judge(Read(data))
	}
}
