// Package pdftest builds inert PDF files for tests. Their scripts show a message and nothing more.
package pdftest

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"regexp"
	"strings"
)

// ObfuscatedScript is app.alert(1), hidden as malicious documents hide their code.
const ObfuscatedScript = `eval(unescape("%61%70%70%2e%61%6c%65%72%74%28%31%29"))`

// File is a document of one page. Objects 1 to 4 are the catalog, the page tree, the page and its content.
type File struct {
	// Catalog, Page and Trailer are further entries of those dictionaries.
	Catalog, Page, Trailer string
	// Objects are numbered from 5.
	Objects []string
	// EscapeNames writes the names outside stream data with #xx.
	EscapeNames bool
	// ObjectStream packs the objects that are no streams, and writes a cross-reference stream.
	ObjectStream bool
}

// OnOpen returns a document that runs a script on opening.
func OnOpen(script string) File {
	return File{Catalog: "/OpenAction 5 0 R", Objects: []string{Script(script)}}
}

// Form returns an ordinary form, whose field is formatted by a script.
func Form() File {
	return File{
		Catalog: "/AcroForm << /Fields [5 0 R] >>",
		Page:    "/Annots [5 0 R]",
		Objects: []string{
			"<< /Type /Annot /Subtype /Widget /FT /Tx /T (total) /Rect [72 600 272 620] /AA << /F 6 0 R >> >>",
			Script(`AFNumber_Format(2, 0, 0, 0, "$", true);`),
		},
	}
}

// WithAttachment returns a document with one embedded file.
func WithAttachment(name string, content []byte) File {
	return File{
		Catalog: "/Names << /EmbeddedFiles << /Names [" + String(name) + " 5 0 R] >> >>",
		Objects: []string{
			"<< /Type /Filespec /F " + String(name) + " /EF << /F 6 0 R >> >>",
			Compressed("/Type /EmbeddedFile", content),
		},
	}
}

// Script returns an action that runs source.
func Script(source string) string { return "<< /S /JavaScript /JS " + String(source) + " >>" }

// String returns a literal string.
func String(text string) string {
	return "(" + strings.NewReplacer(`\`, `\\`, "(", `\(`, ")", `\)`).Replace(text) + ")"
}

const streamKeyword = "\nstream\n"

// Stream returns a stream object with further entries in its dictionary.
func Stream(entries string, data []byte) string {
	return fmt.Sprintf("<< /Length %d %s >>%s%s\nendstream", len(data), entries, streamKeyword, data)
}

// Compressed is Stream with the Flate filter.
func Compressed(entries string, content []byte) string {
	return Stream("/Filter /FlateDecode "+entries, Deflate(content))
}

// Deflate encodes content for the Flate filter.
func Deflate(content []byte) []byte {
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	_, _ = w.Write(content) // a buffer takes everything
	_ = w.Close()
	return out.Bytes()
}

var nameStart = regexp.MustCompile(`(^|[\s<\[])/[A-Z]`)

func escapeNames(object string) string {
	head, _, _ := strings.Cut(object, streamKeyword)
	return nameStart.ReplaceAllStringFunc(head, func(start string) string {
		return fmt.Sprintf("%s#%x", start[:len(start)-1], start[len(start)-1])
	}) + object[len(head):]
}

// Build returns the file's bytes.
func (f File) Build() []byte {
	objects := append([]string{
		"<< /Type /Catalog /Pages 2 0 R " + f.Catalog + " >>",
		"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
		"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R " +
			"/Resources << /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> " + f.Page + " >>",
		Stream("", []byte("BT /F1 12 Tf 72 720 Td (An inert test document.) Tj ET")),
	}, f.Objects...)
	out := []byte("%PDF-1.7\n")
	table, rows := "0000000000 65535 f \n", make([]byte, 7)
	list := func(kind byte, where, index int) {
		table += fmt.Sprintf("%010d 00000 n \n", where)
		rows = append(rows, kind, byte(where>>24), byte(where>>16), byte(where>>8), byte(where), byte(index>>8), byte(index))
	}
	write := func(number int, object string) {
		list(1, len(out), 0)
		out = fmt.Appendf(out, "%d 0 obj\n%s\nendobj\n", number, object)
	}
	var index, packed []byte
	container, count := len(objects)+1, 0
	for i, object := range objects {
		if f.EscapeNames {
			object = escapeNames(object)
		}
		if !f.ObjectStream || strings.Contains(object, streamKeyword) {
			write(i+1, object)
			continue
		}
		list(2, container, count)
		index, packed, count = fmt.Appendf(index, "%d %d ", i+1, len(packed)), fmt.Appendln(packed, object), count+1
	}
	if !f.ObjectStream {
		return fmt.Appendf(out, "xref\n0 %d\n%strailer\n<< /Size %[1]d /Root 1 0 R %[3]s >>\nstartxref\n%d\n%%%%EOF\n", container, table, f.Trailer, len(out))
	}
	write(container, Compressed(fmt.Sprintf("/Type /ObjStm /N %d /First %d", count, len(index)), append(index, packed...)))
	start := len(out)
	list(1, start, 0)
	write(container+1, Compressed(fmt.Sprintf("/Type /XRef /W [1 4 2] /Size %d /Root 1 0 R %s", container+2, f.Trailer), rows))
	return fmt.Appendf(out, "startxref\n%d\n%%%%EOF\n", start)
}
