package suppress

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"weir/rules/verdict"
)

// example is a line of the file that the training command reads. It is a whole request, since
// training believes those, and drops a lone value that is labelled benign but looks like an attack.
type example struct {
	Format      int    `json:"format"`
	Suppression string `json:"suppression"`
	Label       string `json:"label"`
	Source      string `json:"source"`
	Split       string `json:"split"`
	Request     []byte `json:"raw_b64"`
}

// Lesson returns the finding in the scope's field whose value can be learnt from, or nil.
func (s Scope) Lesson(findings []verdict.Evidence) *verdict.Evidence {
	for i := range findings {
		if e := &findings[i]; s.Field != "" && e.Field == s.Field && isWhole(e) {
			return e
		}
	}
	return nil
}

// isWhole is false for a value that was redacted. The guilty span without what stood around it is just an attack.
func isWhole(e *verdict.Evidence) bool {
	if len(e.Span) != 2 || e.Span[0] < 0 || e.Span[0] > e.Span[1] || e.Span[1] > len(e.Value) || e.Value == "" {
		return false
	}
	const mask = "***"
	return e.Value[:e.Span[0]] != mask && e.Value[e.Span[1]:] != mask && !strings.Contains(e.Excerpt, mask)
}

// requestWith returns a request that has nothing but a value, in the place that a field names.
func requestWith(field, value string) []byte {
	const head = " HTTP/1.1\r\nHost: localhost\r\n"
	escaped := url.PathEscape(value)
	switch place, name, _ := strings.Cut(field, ":"); {
	case place == "path":
		return []byte("GET /" + strings.TrimPrefix(strings.ReplaceAll(escaped, "%2F", "/"), "/") + head + "\r\n")
	case place == "filename":
		return fmt.Appendf(nil, "POST /%sContent-Type: multipart/form-data; boundary=b\r\n\r\n"+
			"--b\r\nContent-Disposition: form-data; name=\"v\"; filename=\"%s\"\r\n\r\n\r\n--b--\r\n", head, escaped)
	case place == "cookie":
		return []byte("GET /" + head + "Cookie: v=" + escaped + "\r\n\r\n")
	case place == "header" && (name == "user-agent" || name == "referer"):
		return []byte("GET /" + head + name + ": " + escaped + "\r\n\r\n")
	case place == "header":
		return []byte("GET /" + head + "V: " + escaped + "\r\n\r\n")
	case place == "body":
		return []byte("POST /" + head + "\r\nv=" + url.QueryEscape(value))
	}
	return []byte("GET /?v=" + url.QueryEscape(value) + head + "\r\n")
}

// exampleLine returns the line for the finding that a suppression is about, or nil.
func exampleLine(s *Suppression, findings []verdict.Evidence) []byte {
	e := s.Lesson(findings)
	if e == nil {
		return nil
	}
	line, _ := json.Marshal(example{Format, s.ID, "benign", "false-alarms", "train", requestWith(e.Field, e.Value)}) // plain types
	return append(line, '\n')
}

// withoutExamples leaves out the lines of the suppressions that gone reports.
func withoutExamples(text []byte, gone func(id string) bool) (kept []byte) {
	for line := range bytes.Lines(text) {
		var e example
		if json.Unmarshal(line, &e) != nil || !gone(e.Suppression) {
			kept = append(kept, line...)
		}
	}
	return kept
}
