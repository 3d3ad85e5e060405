package mail

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"mime/quotedprintable"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/app/apptest"
	"weir/reassembly/oddity"
)

const program = "MZ\x90\x00\x03\x00\x00\x00 a program, as far as its type goes"

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func wrapped(content string, width int) string {
	var text strings.Builder
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString([]byte(content))), width) {
		text.WriteString(string(line) + "\r\n")
	}
	return text.String()
}

func attachment(name, content string) string {
	return "Content-Disposition: attachment; filename=" + name + "\r\nContent-Transfer-Encoding: base64\r\n\r\n" + wrapped(content, 76)
}

func mixed(boundary string, parts ...string) string {
	text := "Content-Type: multipart/mixed;\r\n boundary=\"" + boundary + "\"\r\n\r\nFor MIME readers.\r\n"
	for _, part := range parts {
		text += "--" + boundary + "\r\n" + part + "\r\n"
	}
	return text + "--" + boundary + "--\r\n"
}

// walk sends a message as one chunk, so that its bytes arrive as they are.
func walk(t *testing.T, message string) apptest.Found {
	t.Helper()
	return apptest.Run(t, SMTP, client(chunk(message, " LAST")))
}

// summary gives each file as name=content, with why it is incomplete.
func summary(found apptest.Found) (files []string) {
	for _, f := range found.Files {
		files = append(files, strings.TrimSuffix(f.Name+"="+f.Content+" "+string(f.Incomplete), " "))
	}
	return files
}

func TestAttachments(t *testing.T) {
	const encoded = "Content-Transfer-Encoding: base64\r\n\r\n"
	inner := mixed("b2", attachment("a", "one"))
	for name, c := range map[string]struct {
		message string
		want    []string
	}{
		"text is no file":      {mixed("b", "\r\nHello", "Content-Type: text/html\r\n"+encoded+wrapped("<html>", 76)), nil},
		"nested":               {mixed("b", inner, attachment("b", "two")), []string{"a=one", "b=two"}},
		"forwarded":            {mixed("b", "Content-Type: message/rfc822\r\n\r\nSubject: x\r\n"+inner), []string{"a=one"}},
		"forwarded, encoded":   {mixed("b", attachment("m.EML", inner)), []string{"a=one", "m.EML=" + inner}},
		"digest":               {"Content-Type: multipart/digest; boundary=d\r\n\r\n--d\r\n\r\n" + inner + "--d--", []string{"a=one"}},
		"no name":              {"Content-Type: application/javascript\r\n\r\nalert(1)", []string{"=alert(1)"}},
		"program as text":      {"Content-Type: text/plain\r\n" + encoded + wrapped(program, 76), []string{"=" + program}},
		"program as message":   {"Content-Type: message/rfc822\r\n\r\n" + program + "\n\nx: y\n", []string{"=" + program + "\n\nx: y\n"}},
		"boundary never seen":  {"Content-Type: multipart/mixed; boundary=b\r\n\r\n" + program, []string{"=" + program}},
		"no closing boundary":  {strings.TrimSuffix(inner, "--b2--\r\n"), []string{"a=one"}},
		"empty part":           {"Content-Type: multipart/mixed; boundary=b\n\n--b\n--b \n" + attachment("a", "one") + "--b--", []string{"a=one"}},
		"line breaks are kept": {mixed("b", "Content-Type: text/plain; name=a\r\n\r\none\r\n--bb\n\r\n"), []string{"a=one\r\n--bb\n\r\n"}},
		"stray header lines":   {mixed("b", "junk\r\nContent-Type : x/y; name=a\r\nmore junk\r\n"+encoded+"b25l"), []string{"a=one"}},
		"no empty line":        {"Content-Type: x/y\nContent-Transfer-Encoding: BASE64 (x)\nb25l\n", []string{"=one"}},
		"untidy base64":        {"Content-Type: x/y\r\n" + encoded + "b 2*5\r\nlIQ==IQ\r\n==\tdHdvbw", []string{"=one!!twoo"}},
		"quoted-printable":     {"Content-Type: x/y\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\na=3d=\r\nb= \t\nc=ZZ \r\n==41=4", []string{"=a=bc=ZZ \r\n=A=4"}},
		"uuencoded in text":    {crlf("\nSee:\nbegin 644 a b\n#;VYE\n`\nend\nbegin 644 c\n#;VYE\n"), []string{"a b=one", "c=one file.cut_short"}},
		"uuencoded part":       {crlf("Content-Type: x/y; name=a\nContent-Transfer-Encoding: x-uuencode\n\nbegin 644 b\n#;VYE\nend"), []string{"a=one"}},
	} {
		if got := summary(walk(t, c.message)); !slices.Equal(got, c.want) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestNames(t *testing.T) {
	for parameters, want := range map[string]string{
		`FileName="a;b \"c\".exe"`:                                     `a;b "c".exe`,
		"filename=\"=?utf-8?B?w6Q=?=\r\n =?ISO-8859-1?q?=F6_x.exe?=\"": "äö x.exe",
		`filename="=?koi8-r?b?xsHKzA==?=.exe"`:                         "файл.exe",
		`filename="=?nonesuch?q?a?="`:                                  "=?nonesuch?q?a?=",
		`filename=plain.txt; filename*=UTF-8'de'%C3%A4.exe`:            "ä.exe",
		"filename*1=\".exe\";\r\n\tfilename*0*=iso-8859-1''%E4":        "ä.exe",
		`filename="*.exe"`:                                             "*.exe",
		"filename=" + strings.Repeat("x", 2*maxName):                   strings.Repeat("x", maxName),
	} {
		if got := walk(t, "Content-Disposition: inline; "+parameters+"\r\nContent-Type: x/y; name=other\r\n\r\nx").Files[0].Name; got != want {
			t.Errorf("%s gives %q", parameters, got)
		}
	}
}

func TestDecodersUndoTheStandardEncoders(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for round := range 8 {
		content := make([]byte, 1+random.IntN(2*batch))
		_, _ = rand.NewChaCha8([32]byte{byte(round)}).Read(content)
		var quoted bytes.Buffer
		w := quotedprintable.NewWriter(&quoted)
		w.Binary = true
		_, _ = w.Write(content)
		_ = w.Close()
		text := wrapped(string(content), []int{76, 64, 7, 1 << 20}[round%4])
		if at := random.IntN(len(text) - 4); round > 0 {
			text = text[:at] + string("\x00 *\xff\n_:"[round-1]) + text[at:]
		}
		found := walk(t, mixed("b", attachment("a", "")+text, "Content-Type: x/y\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n"+quoted.String()))
		if !slices.Equal(summary(found), []string{"a=" + string(content), "=" + string(content)}) {
			t.Fatalf("round %d is decoded wrongly", round)
		}
	}
}

func TestLimitsAreReported(t *testing.T) {
	deep := attachment("a", "one")
	for level := range maxDepth + 1 {
		deep = mixed(fmt.Sprint("b", level, "x"), deep)
	}
	for want, c := range map[oddity.Name]struct {
		message string
		files   int
	}{
		oddity.MailTooDeep:       {deep, 1},
		oddity.MailTooManyFiles:  {"Content-Type: multipart/mixed; boundary=b\n\n" + strings.Repeat("--b\nContent-Type: x\n\nx\n", maxFiles+1), maxFiles},
		oddity.MailHeadTooLarge:  {"Content-Type: x/y; z=" + strings.Repeat("z", maxField) + "\r\n" + attachment("a", "one"), 1},
		oddity.MailUnknownCoding: {"Content-Type: x/y\r\nContent-Transfer-Encoding: x-yenc\r\n\r\nx", 1},
	} {
		found := apptest.NewSink(t)
		apptest.Play(SMTP.Open(apptest.Client, found), apptest.RandomCuts(11), client(chunk(c.message, " LAST")))
		if !slices.Equal(found.Oddities, []oddity.Name{want}) || len(found.Files) != c.files {
			t.Errorf("%s: %v, %d files", want, found.Oddities, len(found.Files))
		}
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(mixed("b", mixed("c", attachment("a.eml", attachment("b", program))), "Content-Transfer-Encoding: quoted-printable\n\n=00=\n", "\nbegin 644 c\n#;VYE\nend"))
	f.Add("To: \"a,b\" <a@b>, c\nContent-Type: x/y; name*0*=utf-8''%41; name*1==?utf-8?q?b?=\n\nx")
	f.Fuzz(func(t *testing.T, message string) { walk(t, message) })
}

func BenchmarkBase64(b *testing.B) {
	apptest.Benchmark(b, SMTP, client("DATA\r\n"+mixed("b", attachment("a", strings.Repeat(program, 20000)))+".\r\n"))
}

func BenchmarkText(b *testing.B) {
	text := strings.Repeat("Some words - and a few more of them, gr=C3=BC=C3=9Fe, in a line. Another one=\r\n", 10000)
	apptest.Benchmark(b, SMTP, client("DATA\r\n"+mixed("b", "Content-Transfer-Encoding: quoted-printable\r\n\r\n"+text)+".\r\n"))
}
