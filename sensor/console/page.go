// Package console shows a sensor's logs to an analyst: served as they grow, or as one file that works offline.
//
// Both are the same page (ui/), which filters the table of alerts itself. It gets the same
// documents (views.go) either from the server (server.go) or from inside the file (report.go).
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io/fs"
	"regexp"
)

//go:embed ui/*.js ui/*.css ui/*.html ui/uplot
var files embed.FS

// page is the interface as one document, so that it needs no other request.
type page struct {
	// start ends where a report's data may be put in, and end follows that.
	start, end []byte
	policy     string
}

// newPage allows the page to connect to one source of a content security policy, such as 'self'.
func newPage(connect string) page {
	style := joined("ui/uplot/*.css", "ui/*.css")
	licence, _ := files.ReadFile("ui/uplot/LICENSE")
	script := fmt.Appendf(nil, "/* uPlot:\n%s*/\n%s{\n%s}", licence, joined("ui/uplot/*.js"), module("main.js", map[string]bool{}))
	policy := fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; connect-src %s; img-src data:; base-uri 'none'; form-action 'none'; "+
		"require-trusted-types-for 'script'; trusted-types 'none'", hashSource(script), hashSource(style), connect)
	frame, _ := files.ReadFile("ui/page.html")
	start := bytes.Replace(frame, []byte("{policy}"), []byte(policy), 1)
	start = bytes.Replace(start, []byte("{style}"), style, 1)
	return page{start, fmt.Appendf(nil, "<script type=\"module\">%s</script>\n", script), policy}
}

func joined(patterns ...string) (text []byte) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(files, pattern) // the patterns are constants
		for _, name := range names {
			content, _ := files.ReadFile(name)
			text = append(text, content...)
		}
	}
	return text
}

// module returns a module after those that it imports, all in one scope. So the modules use only
// `import { … } from "./x.js";` and `export` before a declaration, and no top-level name twice.
func module(name string, done map[string]bool) (text []byte) {
	if done[name] {
		return nil
	}
	done[name] = true
	linkage := regexp.MustCompile(`(?m)^import \{[^}]*\} from "\./([\w.]+)";\n|^export `)
	own := linkage.ReplaceAllFunc(joined("ui/"+name), func(statement []byte) []byte {
		if imported := linkage.FindSubmatch(statement)[1]; imported != nil {
			text = append(text, module(string(imported), done)...)
		}
		return nil
	})
	return append(text, own...)
}

func hashSource(text []byte) string {
	sum := sha256.Sum256(text)
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
