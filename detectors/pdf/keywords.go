package pdf

import (
	"bytes"
	"slices"
)

// A keyword is a column of a public table, and the text that it counts.
type keyword struct{ column, text string }

// substringWords are RIT-PDFMal-2026's words. Each has a longer one that contains it.
var substringWords = []struct{ word, prefix string }{{"obj", "end"}, {"stream", "end"}, {"xref", "start"}}

// substringNames are RIT-PDFMal-2026's names, without the slash.
var substringNames = []keyword{
	{"page_kw", "Page"}, {"encrypt", "Encrypt"}, {"objstm", "ObjStm"}, {"js", "JS"}, {"javascript", "JavaScript"},
	{"aa", "AA"}, {"openaction", "OpenAction"}, {"jbig2decode", "JBIG2Decode"}, {"richmedia", "RichMedia"},
	{"launch", "Launch"}, {"embeddedfile", "EmbeddedFile"}, {"xfa", "XFA"}, {"uri", "URI"}, {"encoding", "Encoding"},
	{"procset", "ProcSet"}, {"registry", "Registry"}, {"resources", "Resources"}, {"www", "www"}, {"server", "server"},
	{"root", "Root"}, {"bitspercomponent", "BitsPerComponent"},
}

var substringNamesByInitial = func() (table [256][]int) {
	for i, name := range substringNames {
		table[name.text[0]] = append(table[name.text[0]], i)
	}
	return table
}()

// countSubstrings gives RIT-PDFMal-2026's keyword columns: plain counts in the raw bytes.
func countSubstrings(data []byte, emit func(column string, value int)) {
	for _, w := range substringWords {
		bare, prefixed := 0, 0
		for at, word := 0, []byte(w.word); ; at += len(word) {
			i := bytes.Index(data[at:], word)
			if at += i; i < 0 {
				break
			}
			if at >= len(w.prefix) && hasPrefix(data[at-len(w.prefix):], w.prefix) {
				prefixed++
			} else {
				bare++
			}
		}
		emit(w.word, bare)
		emit(w.prefix+w.word, prefixed)
	}
	emit("trailer", bytes.Count(data, []byte("trailer")))
	counts := make([]int, len(substringNames))
	for rest := data; ; {
		i := bytes.IndexByte(rest, '/')
		if rest = rest[i+1:]; i < 0 || len(rest) == 0 {
			break
		}
		for _, n := range substringNamesByInitial[rest[0]] {
			if hasPrefix(rest, substringNames[n].text) && !hasPrefix(rest, "Pages") {
				counts[n]++
			}
		}
	}
	for i, name := range substringNames {
		emit(name.column, counts[i])
	}
}

// tokenKeywords are Evasive-PDFMal2022's words and names, which are those of Didier Stevens's pdfid.
var tokenKeywords = []keyword{
	{"obj", "obj"}, {"endobj", "endobj"}, {"stream", "stream"}, {"endstream", "endstream"}, {"xref", "xref"},
	{"trailer", "trailer"}, {"startxref", "startxref"}, {"page_kw", "/Page"}, {"encrypt", "/Encrypt"},
	{"objstm", "/ObjStm"}, {"js", "/JS"}, {"javascript", "/JavaScript"}, {"aa", "/AA"}, {"openaction", "/OpenAction"},
	{"acroform", "/AcroForm"}, {"jbig2decode", "/JBIG2Decode"}, {"richmedia", "/RichMedia"}, {"launch", "/Launch"},
	{"embeddedfile", "/EmbeddedFile"}, {"xfa", "/XFA"},
}

// countTokens gives Evasive-PDFMal2022's keyword columns: whole runs of letters and digits, with #xx decoded in names.
func countTokens(data []byte, emit func(column string, value int)) {
	counts := make([]int, len(tokenKeywords))
	var word []byte
	count := func() {
		if len(word) >= len("obj") {
			if i := slices.IndexFunc(tokenKeywords, func(k keyword) bool { return k.text == string(word) }); i >= 0 {
				counts[i]++
			}
		}
		word = word[:0]
	}
	for i := 0; i < len(data); i++ {
		c := data[i]
		// pdfid takes Latin-1's sharp s for a letter, since its upper case is SS.
		inWord := isLetter(c) || isDigit(c) || c == 0xdf
		if c == '#' && hasPrefix(word, "/") {
			if c, inWord = hexByte(data, i+1); inWord {
				i += 2
			}
		}
		if !inWord {
			count()
			c = data[i]
		}
		if (inWord || c == '/') && len(word) < 16 {
			word = append(word, c)
		}
	}
	count()
	for i, k := range tokenKeywords {
		emit(k.column, counts[i])
	}
}
