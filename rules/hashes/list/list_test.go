package list_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"strings"
	"testing"
	"unicode"

	"github.com/klauspost/compress/zstd"
	encodings "golang.org/x/text/encoding/unicode"

	"weir/rules/hashes/digest"
	"weir/rules/hashes/list"
)

// Samples name their hashes: $A and $B are SHA-256, $S is SHA-1, $M and $I are MD5.
var names = []string{
	"$A", strings.Repeat("a1", 32), "$B", strings.Repeat("2b", 32), "$S", strings.Repeat("c3", 20),
	"$M", strings.Repeat("d4", 16), "$I", strings.Repeat("e5", 16), "$UPPER", strings.Repeat("A1", 32),
}

var expand = strings.NewReplacer(names...).Replace

type labels = map[string]string

func read(text string, options list.Options) (labels, list.Report, error) {
	found := labels{}
	report, err := list.Read(strings.NewReader(text), options, func(d digest.Digest, label string) error {
		found[d.String()] = label
		return nil
	})
	return found, report, err
}

func check(t *testing.T, text string, want labels, skipped int) {
	t.Helper()
	got, report, err := read(text, list.Options{})
	expanded := labels{}
	for hash, label := range want {
		expanded[expand(hash)] = expand(label)
	}
	for _, skip := range report.Skipped {
		skipped -= skip.Count
	}
	if err != nil || !maps.Equal(got, expanded) || skipped != 0 {
		t.Errorf("got %v, %v, %q\nwant %v", got, err, report.Warnings(), want)
	}
}

const bazaar = `####
# Recent samples (CSV), with SHA256 hashes #
# "first_seen_utc","sha256_hash","md5_hash","sha1_hash","reporter","file_name","signature","imphash"
"2026-01-02 03:04:05", "$A", "$M", "$S", "someone", "a, "b".exe", "Family", "$I"
"2026-01-02 03:04:06", "$B", "n/a", "n/a", "someone", "b.exe", "n/a", "n/a"
# Number of entries: 2
`

const misp = `{"response": [{"Event": {"info": "Case", "Attribute": [
 {"type": "filename|sha256", "value": "a|b.exe|$A", "to_ids": true, "comment": "Dropper"},
 {"type": "sha256", "value": "$B", "to_ids": false},
 {"type": "md5", "value": "$I", "to_ids": true, "deleted": true},
 {"type": "imphash", "value": "$I", "to_ids": true},
 {"type": "x509-fingerprint-md5", "value": "$I", "to_ids": true},
 {"type": "filename|authentihash", "value": "a|$B", "to_ids": true},
 {"type": "mutex", "value": "$I", "to_ids": true}],
 "ShadowAttribute": [{"type": "md5", "value": "$I", "to_ids": true}],
 "Object": [
 {"name": "file", "Attribute": [{"type": "sha1", "value": "$S", "to_ids": "1", "comment": null}, {"type": "malware-sample", "value": "a|$M", "to_ids": 1}]},
 {"name": "file", "deleted": true, "Attribute": [{"type": "md5", "value": "$I", "to_ids": true}]},
 {"name": "pe-section", "Attribute": [{"type": "md5", "value": "$I", "to_ids": true}]}]}}]}`

var formats = map[string]struct {
	text    string
	want    labels
	skipped int
}{
	"plain":                {"# list\n$UPPER\n\n  $S  \n$M # note\n; $B\n#$B\n", labels{"$A": "", "$S": "", "$M": "note"}, 0},
	"pasted":               {"- `$A`\n\"$B\",\n0x$M\n\u00a0$S\u200b\n", labels{"$A": "", "$B": "", "$M": "", "$S": ""}, 0},
	"publishers' names":    {"# CERT\nCERT-UA report, hashes\n$A,CERT-UA\n# Richard\n$B\n", labels{"$A": "CERT-UA", "$B": ""}, 0},
	"numbered":             {"1. $A\n2) $B\n", labels{"$A": "", "$B": ""}, 0},
	"one line":             {"$A, $B\n$M $I\n", labels{"$A": "", "$B": "", "$M": "", "$I": ""}, 0},
	"words after":          {"$A Bad thing\n$B,70\n", labels{"$A": "Bad thing", "$B": ""}, 0},
	"words before":         {"a.exe $A\nyour request ID is $M\nhttp://example.test/$I\n", labels{"$A": "a.exe"}, 2},
	"wrong lengths":        {"$A\n$B0\n$A$B\nabc\n", labels{"$A": ""}, 3},
	"title":                {"Malware hashes, January\n$A,one\n$B\n", labels{"$A": "one", "$B": ""}, 0},
	"headings":             {"MD5:\n$M\nImphash:\n$I\nSHA-256 hashes\n$A\n", labels{"$M": "", "$A": ""}, 1},
	"tagged":               {"MD5: $M\nimphash: $I\nSHA-256 = $A\nAuthentihash $B\n", labels{"$M": "", "$A": ""}, 2},
	"sha256sum":            {"$A  a, b.exe\n$M *c.exe\n\\$S  d\\\\e\n$B  $I\n", labels{"$A": "a, b.exe", "$M": "c.exe", "$S": `d\\e`, "$B": "$I"}, 0},
	"hash for a name":      {"$A  $B\n$M  $M\n", labels{"$A": "$B", "$M": "$M"}, 1},
	"file type column":     {"sha256,type\n$A,text\n$B,authentihash\n", labels{"$A": ""}, 1},
	"stray quote":          {"id,sha256\n\"5 inch,$A\n\"x\",$B\n", labels{"$B": ""}, 1},
	"bsd":                  {"SHA256 (a (1).exe) = $A\nMD5(b)= $M\nSHA3-256 (c) = $B\nRMD160 (d) = $S\n", labels{"$A": "a (1).exe", "$M": "b"}, 2},
	"powershell table":     {"\nAlgorithm  Hash  Path\n---------  ----  ----\nSHA256  $UPPER  C:\\My Files\\a.exe\nSHA256  $M...  C:\\b\nRIPEMD160  $S  C:\\c\n", labels{"$A": `C:\My Files\a.exe`}, 2},
	"powershell list":      {"Algorithm : SHA256\nHash      : $UPPER\nPath      : C:\\$M.exe\n", labels{"$A": ""}, 0},
	"powershell csv":       {"#TYPE Microsoft.PowerShell.Commands.FileHashInfo\n\"Algorithm\",\"Hash\",\"Path\"\n\"SHA256\",\"$UPPER\",\"C:\\a\"\n", labels{"$A": `C:\a`}, 0},
	"clamav":               {"$M:17:One\n$A:*:Two.Three:73\n", labels{"$M": "One", "$A": "Two.Three"}, 0},
	"malwarebazaar":        {bazaar, labels{"$A": "Family", "$M": "Family", "$S": "Family", "$B": "b.exe"}, 0},
	"headerless":           {`"2026-01-02", "$A", "$M", "x", "$I"` + "\nimphash,$I\n", labels{"$A": "x"}, 2},
	"semicolons":           {"sep=;\nExport;;\nName;SHA-256;Import Hash\na,b;$A;$I\n;;\n;$B;\n", labels{"$A": "a,b", "$B": ""}, 1},
	"tabs":                 {"id\tname\tMD5\tparent_sha256\n$I\t\t$M\t$B\n", labels{"$M": ""}, 0},
	"markdown":             {"| File | SHA1 |\n|---|---|\n| a | `$S` |\n", labels{"$S": "a"}, 0},
	"type column":          {"value,type,note\n$A,sha256,x\nn/a,md5,file\n$I,ja3,y\n$I,mutex,z\n$I|$M,filename|md5,w\n", labels{"$A": "x", "$M": "w"}, 3},
	"cells on two lines":   {"note,hash\n\"see\n$I\",$A\nb,\"$B\n$M\"\n", labels{"$A": "see $I", "$B": "b", "$M": "b"}, 0},
	"cell like a comment":  {"name,sha256\n#1,$A\n# old,$B\n", labels{"$A": "#1"}, 0},
	"unknown column names": {"Datei,Prüfsumme\na.exe,$A\n", labels{"$A": "a.exe"}, 1},
	"joined lists":         {"sha256,imphash\n$A,$I\nimphash,md5\n$I,$M\n$S\n", labels{"$A": "", "$M": "", "$S": ""}, 0},
	"checksums after csv":  {"name,sha256\na,$A\n$B  b, c.exe\n", labels{"$A": "a", "$B": "b, c.exe"}, 0},
	"terminal escapes":     {"$A  \x1b[2Jx\n", labels{"$A": `\x1b[2Jx`}, 0},
	"misp csv":             {"uuid,type,value,to_ids\n1,sha256,$A,1\n2,sha256,$B,0\n", labels{"$A": ""}, 1},
	"misp":                 {misp, labels{"$A": "Dropper (Case)", "$S": "Case", "$M": "Case"}, 7},
	"misp search":          {`{"response": {"Attribute": [{"type": "md5", "value": "$M", "Event": {"info": "E"}}]}}`, labels{"$M": "E"}, 0},
	"misp without flags":   {`[{"Event": {"Attribute": [{"type": "md5", "value": "$M", "to_ids": false}]}}]`, labels{"$M": ""}, 0},
}

func packed(text string, wrap func(io.Writer) io.WriteCloser) string {
	var out bytes.Buffer
	w := wrap(&out)
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		panic("cannot write to memory")
	}
	return out.String()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func gzipped(text string) string {
	return packed(text, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
}

func zipped(name, text string) string {
	return packed(text, func(w io.Writer) io.WriteCloser {
		archive := zip.NewWriter(w)
		return struct {
			io.Writer
			io.Closer
		}{must(archive.Create(name)), archive}
	})
}

var zstdEncoder = must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)))

var compressions = map[string]func(string) string{
	"gzip": gzipped,
	"zip":  func(text string) string { return zipped("list", text) },
	"zstd": func(text string) string { return string(zstdEncoder.EncodeAll([]byte(text), nil)) },
}

func utf16(order encodings.Endianness, bom encodings.BOMPolicy) func(string) string {
	return func(text string) string { return must(encodings.UTF16(order, bom).NewEncoder().String(text)) }
}

func TestEveryFormatHoweverItIsSaved(t *testing.T) {
	ways := map[string]func(string) string{
		"as it is":     strings.Clone,
		"crlf":         strings.NewReplacer("\n", "\r\n").Replace,
		"cr":           strings.NewReplacer("\n", "\r").Replace,
		"unterminated": func(text string) string { return strings.TrimSuffix(text, "\n") },
		"utf-8 bom":    func(text string) string { return "\ufeff" + text },
		"utf-16le":     utf16(encodings.LittleEndian, encodings.UseBOM),
		"utf-16be":     utf16(encodings.BigEndian, encodings.UseBOM),
	}
	maps.Copy(ways, compressions)
	for name, format := range formats {
		t.Run(name, func(t *testing.T) {
			for way, save := range ways {
				if check(t, save(expand(format.text)), format.want, format.skipped); t.Failed() {
					t.Fatal("saved", way)
				}
			}
		})
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                      "empty",
		"# nothing yet\n":                       "only comments",
		"hello\n":                               "line 1: hello",
		expand("$A$B\n"):                        "not the length",
		expand("name,imphash\na,$I\n"):          "not the SHA-256, SHA-1 or MD5 of a file",
		expand("4096:$M:Name\n"):                "sections",
		expand("<!DOCTYPE html>\n$A\n"):         "HTML",
		expand("Error\n<html>\n$A\n"):           "HTML",
		expand(`{"sha256": "$A"}`):              "MISP",
		expand("// export\n" + misp):            "JSON with other text",
		expand(misp[:200]):                      "cut short",
		"{\n\"Event\": oops}":                   "line 2: invalid JSON",
		strings.Repeat(`{"Event":`, 100):        "nested",
		expand("note,hash\n\"a,$A\nb,$B\n"):     "line 2: a quote is never closed",
		strings.Repeat("a", 2<<20):              "longer than 1 MiB",
		"MZ\x00\x00\x00\x00":                    "binary",
		"ClamAV-VDB:01 Jan":                     "sigtool",
		zipped("[Content_Types].xml", "<a/>"):   "save it as CSV",
		gzipped(gzipped(gzipped(expand("$A")))): "compressed more than",
		utf16(encodings.LittleEndian, encodings.IgnoreBOM)(expand("$A")): "byte-order mark",
	} {
		if _, _, err := read(text, list.Options{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: got %v, want %q", text, err, cause)
		}
	}
}

func TestCompressedListCutAnywhereIsAnError(t *testing.T) {
	for name, compress := range compressions {
		whole := compress(expand(bazaar))
		for length := range len(whole) {
			if _, _, err := read(whole[:length], list.Options{}); err == nil {
				t.Errorf("%s cut to %d of %d bytes was accepted", name, length, len(whole))
			}
		}
	}
}

func TestAllowListsIgnoreToIDs(t *testing.T) {
	got, _, err := read(expand(misp), list.Options{Allow: true})
	if _, ok := got[expand("$B")]; !ok || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

// A list gives only printable labels and warnings, and as many hashes as it reports.
func FuzzRead(f *testing.F) {
	for _, format := range formats {
		f.Add(expand(format.text))
	}
	for _, compress := range compressions {
		f.Add(compress(expand(bazaar)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		added := 0
		var shown strings.Builder
		report, err := list.Read(strings.NewReader(text), list.Options{}, func(_ digest.Digest, label string) error {
			added++
			shown.WriteString(label)
			return nil
		})
		shown.WriteString(strings.Join(report.Warnings(), ""))
		if added != report.Hashes || err == nil && added == 0 || strings.ContainsFunc(shown.String(), func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%d hashes, %+v, %v, %q", added, report, err, shown.String())
		}
	})
}
