package pdf

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// FeatureVersion names the definitions of the features. A bundle trained on another is refused.
const FeatureVersion = "pdf/1"

// The features come in three groups, told by how their names start.
const (
	// ritGroup has the columns of RIT-PDFMal-2026, and cicGroup those of Evasive-PDFMal2022.
	ritGroup, cicGroup = "rit_", "cic_"
	// parsedGroup has what only a parser sees: inside object streams, filters, escapes and encryption.
	parsedGroup = "parsed_"
)

// Columns returns the names of the features, in the order of Document.Features. Do not change them.
var Columns = sync.OnceValue(func() (columns []string) {
	Read(nil).describe(true, func(group, column string, _ float64) { columns = append(columns, group+column) })
	return columns
})

// Features returns a value for each of Columns. The general ones are -1 if the document needs a password.
func (d *Document) Features() []float64 { return d.features(true) }

// features leaves the counts of tokens at zero unless asked, since they alone look at every byte.
func (d *Document) features(tokens bool) []float64 {
	x := make([]float64, 0, len(Columns()))
	d.describe(tokens, func(_, _ string, value float64) { x = append(x, value) })
	return x
}

func (d *Document) describe(tokens bool, emit func(group, column string, value float64)) {
	in := func(group string) func(string, int) {
		return func(column string, value int) { emit(group, column, float64(value)) }
	}
	general := d.general()
	general.describe(in(ritGroup), 50)
	emit(ritGroup, "pdf_ver", d.version())
	countSubstrings(d.data, in(ritGroup))
	general.describe(in(cicGroup), 100)
	var body []byte
	if tokens {
		body = d.data[d.header:]
	}
	countTokens(body, in(cicGroup))
	d.describeParsed(in(parsedGroup))
}

// general holds the columns that the makers of both tables took from PyMuPDF.
type general struct {
	locked, encrypted                           bool
	size, metadata, entries, title, attachments int
	*pageSurvey
}

func (d *Document) general() general {
	g := general{locked: d.locked, encrypted: d.crypt != nil, size: len(d.data) / 1000, entries: d.size, pageSurvey: d.surveyPages()}
	if d.repaired {
		for _, o := range d.objects {
			g.entries = max(g.entries, o.number+1)
		}
	}
	// The size is that of the metadata as Python prints it.
	const emptyMetadata = 180
	g.metadata = emptyMetadata
	if g.encrypted {
		g.metadata += len("''") + len(d.crypt.description) - len("None")
	}
	info := d.trailer("Info")
	for _, key := range []string{"Title", "Author", "Subject", "Keywords", "Creator", "Producer", "CreationDate", "ModDate", "Trapped"} {
		text := d.text(d.get(info, key))
		if g.metadata += printedSize(text); key == "Title" {
			g.title = utf8.RuneCountInString(text)
		}
	}
	d.reach(d.get(d.catalog(), "Names", "EmbeddedFiles"), map[*byte]bool{}, []string{"Kids"}, func(node value) {
		if node.owner == nil || d.current[node.owner.number] != node.owner {
			return
		}
		for item := range d.items(d.get(node, "Names")) {
			g.attachments += count(d.resolve(item).isString())
		}
	})
	return g
}

// printedSize is the length of Python's repr of text, less its quotes.
func printedSize(text string) (size int) {
	if strings.Contains(text, `"`) {
		size = strings.Count(text, "'")
	}
	for _, r := range text {
		switch {
		case strings.ContainsRune("\\\n\r\t", r):
			size += len(`\n`)
		case unicode.IsPrint(r):
			size += utf8.RuneLen(r)
		case r <= unicode.MaxLatin1:
			size += len(`\x00`)
		default:
			size += len(`\u0000`)
		}
	}
	return size
}

func (g general) describe(emit func(string, int), textFrom int) {
	for _, c := range []struct {
		column string
		value  int
	}{
		{"pdfsize", g.size}, {"metadata_size", g.metadata}, {"pages", g.pages}, {"xref_length", g.entries},
		{"title_chars", g.title}, {"is_encrypted", count(g.encrypted)}, {"embedded_files", g.attachments},
		{"images", g.images}, {"text", count(g.characters > textFrom)},
	} {
		if g.locked && c.column != "pdfsize" {
			c.value = -1
		}
		emit(c.column, c.value)
	}
}

// version is the header's, or the catalog's if that is later.
func (d *Document) version() float64 {
	_, header, _ := bytes.Cut(d.data[d.header:min(len(d.data), d.header+24)], []byte("PDF-"))
	tenths, texts := 0, [][]byte{header}
	if !d.locked {
		texts = append(texts, d.get(d.catalog(), "Version").name())
	}
	for _, text := range texts {
		if len(text) >= 3 && isDigit(text[0]) && text[1] == '.' && isDigit(text[2]) {
			tenths = max(tenths, int(text[0]-'0')*10+int(text[2]-'0'))
		}
	}
	return float64(tenths) / 10
}

func (d *Document) describeParsed(emit func(string, int)) {
	var packed, shadowed, withScripts int
	for _, o := range d.objects {
		if o.number < 0 {
			continue
		}
		current := d.current[o.number] == o
		packed += count(o.packed)
		shadowed += count(!current)
		withScripts += count(current && o.names.has(nameJS))
	}
	emit("objects", len(d.objects))
	emit("packed_objects", packed)
	emit("shadowed_objects", shadowed)
	emit("js_objects", withScripts)
	emit("escaped_names", d.names.escaped)
	emit("header_offset", d.header)
	emit("repaired", count(d.repaired))
	for _, name := range []string{"JS", "JavaScript", "AA", "OpenAction", "Launch", "XFA", "EmbeddedFile", "URI", "SubmitForm", "GoToR", "RichMedia", "JBIG2Decode", "AcroForm"} {
		emit(strings.ToLower(name), d.names.of[noted([]byte(name))])
	}
	emit("script_bytes", d.content.scriptBytes)
	emit("attachments", len(d.content.attachments))
	for _, name := range findingNames {
		emit("found_"+strings.TrimPrefix(name, "pdf_"), count(slices.ContainsFunc(d.content.findings, func(f Finding) bool { return f.Name == name })))
	}
	emit("can_harm", count(d.canHarm()))
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
