package http1_test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

func compressed[W io.WriteCloser](newWriter func(io.Writer) W, text string) string {
	var out bytes.Buffer
	w := newWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func gzipped(text string) string { return compressed(gzip.NewWriter, text) }

func coded(coding, body string) string {
	return message("HTTP/1.1 200 OK\r\nContent-Encoding: "+coding, body)
}

func download(response, want string) conversation {
	return conversation{turns: []turn{asks(get("/")), answers(response)}, want: "request GET /; " + want + "; done / 200"}
}

func TestContentCodings(t *testing.T) {
	const text, plain = "plain text, plain text", `file / "plain text, plain text"`
	bare := func(w io.Writer) *flate.Writer { writer, _ := flate.NewWriter(w, 6); return writer }
	zstandard := func(w io.Writer) *zstd.Encoder { writer, _ := zstd.NewWriter(w); return writer }
	zeros, zipped := string(make([]byte, 5<<20)), gzipped(text)
	check(t, map[string]conversation{
		"gzip":               download(coded("GZIP", zipped), plain),
		"gzip with padding":  download(coded("x-gzip", zipped+"\r\n"), plain),
		"two gzip members":   download(coded("gzip", gzipped(text[:5])+gzipped(text[5:])), plain),
		"zlib":               download(coded("deflate", compressed(zlib.NewWriter, text)), plain),
		"bare deflate":       download(coded("deflate", compressed(bare, text)), plain),
		"brotli":             download(coded("br", compressed(brotli.NewWriter, text)), plain),
		"zstd":               download(coded("zstd", compressed(zstandard, text)), plain),
		"two codings":        download(coded("gzip, br", compressed(brotli.NewWriter, zipped)), plain),
		"false label":        download(coded("gzip", text), "file.wrong_coding; "+plain),
		"unknown coding":     download(coded("rot13", text), "file.unknown_coding; "+plain),
		"no checksum":        download(coded("gzip", zipped[:len(zipped)-4]), plain+" file.decode_failed"),
		"the densest gzip":   download(coded("gzip", gzipped(zeros)), "file / (5242880 bytes)"),
		"bomb":               download(coded("gzip, gzip", gzipped(gzipped(zeros))), "file / (1048576 bytes) file.decompression_limit"),
		"name from a header": download(message("HTTP/1.1 200 OK\r\nContent-Disposition: attachment; filename*=UTF-8''a%20b.exe", "x"), `file a b.exe "x"`),
		"coded request": {
			turns: []turn{asks(message("POST / HTTP/1.1\r\nContent-Encoding: gzip", gzipped("a=1")))},
			want:  `file / "a=1"; request POST / body "a=1"; done / 0`,
		},
	})
}

const uploadBody = "--B\r\nContent-Disposition: form-data; name=\"title\"\r\n\r\nhello\r\n" +
	"--B \r\nContent-Type: text/plain\r\ncontent-disposition: form-data; name=doc;\r\n filename=\"C:\\a;b.txt\"\r\n\r\n\r\n--Bx\r\nline\r\n\r\n" +
	"--B\r\nContent-Disposition: form-data; name=\"none\"; filename=\"\"\r\n\r\n\r\n--B--\r\n\r\n"

func upload(body string) string {
	return message("POST / HTTP/1.1\r\nContent-Type: Multipart/Form-Data; boundary=\"B\"", body)
}

func TestWhatAServerMayReadAnotherWayIsInspectedToo(t *testing.T) {
	const attack, file = "id=1 or 1", "--B\nContent-Disposition: form-data; name=f; filename"
	for name, request := range map[string]string{
		"after an empty deflate stream": message("POST / HTTP/1.1\r\nContent-Encoding: deflate", "\x03\x00&"+attack),
		"in a part's header":            upload(file + "=x\nX: " + attack + "\n\n\n--B--"),
		"in a part with only filename*": upload(file + "*=x\n\n" + attack + "\n--B--"),
		"under a second content type":   strings.Replace(upload(file+"=x\n\n&"+attack+"\n--B--"), "\r\n\r\n", "\r\nContent-Type: form\r\n\r\n", 1),
	} {
		if r := converse("", true, 3, asks(request)).requests[0].Request; !strings.Contains(fmt.Sprintf("%s%s", r.Residue, r.Parts), attack) {
			t.Errorf("%s: %q", name, r)
		}
	}
}

func TestFilesInOneUploadAreBounded(t *testing.T) {
	lines := converse("", true, 1448, asks(upload(strings.Repeat("--B\nContent-Disposition: filename=x\n\nx\n", 3000)))).lines
	if len(lines) != 2048+3 || lines[2048] != "http.too_many_files" {
		t.Errorf("%d lines", len(lines))
	}
}

func TestMultipart(t *testing.T) {
	const file = "--B\nContent-Disposition: form-data; name=f; filename=x\n\ncontent"
	check(t, map[string]conversation{
		"fields and a file": {
			turns: []turn{asks(upload(uploadBody))},
			want:  `file C:\a;b.txt "\r\n--Bx\r\nline\r\n"; request POST / title[]="hello" doc[C:\a;b.txt]="" none[]=""; done / 0`,
		},
		"bare line feeds":     {turns: []turn{asks(upload(file + "\n--B--"))}, want: `file x "content"; request POST / f[x]=""; done / 0`},
		"no closing boundary": {turns: []turn{asks(upload(file))}, want: `file x "content"; request POST / f[x]=""; done / 0`},
		"cut short": {
			turns: []turn{asks(strings.TrimSuffix(upload(file+"\n--B--"), "ent\n--B--"))},
			want:  `file x "cont" file.cut_short; request POST / f[x]=""; done / 0`,
		},
		"a false label hides nothing": {turns: []turn{asks(upload("id=1 or 1"))}, want: `file / "id=1 or 1"; request POST / body "id=1 or 1"; done / 0`},
		"nor does the epilogue":       {turns: []turn{asks(upload("--B--\r\nid=1"))}, want: `file / "id=1"; request POST / body "id=1"; done / 0`},
		"other multipart is a file as a whole too": {
			turns: []turn{asks(message("POST / HTTP/1.1\r\nContent-Type: multipart/related; boundary=B", file+"\n--B--"))},
			want:  `file x "content"; file / ` + brief([]byte(file+"\n--B--")) + `; request POST / f[x]=""; done / 0`,
		},
		"endless part header": {
			turns: []turn{asks(upload("--B\n" + strings.Repeat("x", 70_000)))},
			want:  `http.part_head_too_large; request POST / []=(70000 bytes); done / 0`,
		},
	})
}
