package list

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	fastjson "github.com/segmentio/encoding/json"

	"weir/rules/hashes/digest"
)

// mispNode is any level of a MISP export: the wrapper, an event, an object or an attribute. Exports
// nest them in many ways. Proposals and related events are left out on purpose.
type mispNode struct {
	Response, Event, Object, Attribute mispNodes

	Info, Name, Type, Value, Comment mispText
	Deleted                          mispText
	Actionable                       mispText `json:"to_ids"`
}

// mispNodes is a JSON array of nodes, or a single one. Each level is scanned again, so by the faster
// library; only the standard one says where a document is broken.
type mispNodes []mispNode

func (n *mispNodes) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*n = make(mispNodes, 1)
		return fastjson.Unmarshal(data, &(*n)[0])
	}
	return fastjson.Unmarshal(data, (*[]mispNode)(n))
}

// mispText is any scalar: MISP's versions write a flag as true, 1 or "1".
type mispText string

func (t *mispText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return fastjson.Unmarshal(data, (*string)(t))
	}
	*t = mispText(data)
	return nil
}

func isOn(flag string) bool {
	return slices.Contains([]string{"1", "true", "yes"}, strings.ToLower(strings.TrimSpace(flag)))
}

// maxJSONDepth bounds how often nested nodes are scanned again. Real exports reach about 15.
const maxJSONDepth = 64

func (c *collector) readMISP(content io.Reader) error {
	whole, err := readWhole(content)
	if err != nil {
		return err
	}
	if nestsTooDeep(whole) {
		return fmt.Errorf("the JSON is nested more than %d deep", maxJSONDepth)
	}
	c.line = 0
	attributes := 0
	for decoder := json.NewDecoder(bytes.NewReader(whole)); ; {
		var nodes mispNodes
		var syntax *json.SyntaxError
		switch err := decoder.Decode(&nodes); {
		case err == nil:
			attributes += c.walk(nodes, "", false)
		case errors.Is(err, io.ErrUnexpectedEOF):
			return errCutShort
		case errors.As(err, &syntax):
			line := 1 + bytes.Count(whole[:min(int(syntax.Offset), len(whole))], []byte("\n"))
			return fmt.Errorf("line %d: invalid JSON: %w", line, err)
		case errors.Is(err, io.EOF) && attributes > 0:
			return nil
		default:
			return errors.New("this JSON holds no MISP attributes; the only JSON that weir reads is a MISP export")
		}
	}
}

func nestsTooDeep(document []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(document) && depth <= maxJSONDepth; i++ {
		switch b := document[i]; {
		case b == '"':
			quoted = !quoted
		case b == '\\':
			i++
		case !quoted && (b == '{' || b == '['):
			depth++
		case !quoted && (b == '}' || b == ']'):
			depth--
		}
	}
	return depth > maxJSONDepth
}

// walk reads the attributes at and below nodes, and returns their number.
func (c *collector) walk(nodes mispNodes, event mispText, inDeleted bool) (attributes int) {
	for _, node := range nodes {
		event, gone := cmp.Or(node.Info, event), inDeleted || isOn(string(node.Deleted))
		if node.Type != "" && node.Value != "" {
			if len(node.Event) > 0 { // an attribute search nests the event in the attribute
				event = cmp.Or(node.Event[0].Info, event)
			}
			c.readAttribute(node, string(event), gone)
			attributes++
			continue
		}
		if partOfFile(string(node.Name)) {
			for _, attribute := range node.Attribute {
				if _, ok := mispHash(attribute); ok {
					c.skip(notFileHash, string(node.Name+" "+attribute.Value))
				}
			}
			attributes += len(node.Attribute)
			continue
		}
		for _, children := range []mispNodes{node.Response, node.Event, node.Object, node.Attribute} {
			attributes += c.walk(children, event, gone)
		}
	}
	return attributes
}

// partOfFile tells the objects whose md5, sha1 and sha256 attributes are not hashes of a whole file.
func partOfFile(object string) bool {
	return strings.HasSuffix(object, "-section") || object == "x509" || strings.HasPrefix(object, "ja3")
}

// mispHash returns the text of the hash, if the attribute's type is one that holds a file hash.
func mispHash(attribute mispNode) (string, bool) {
	value := string(attribute.Value)
	switch strings.TrimPrefix(strings.ToLower(strings.TrimSpace(string(attribute.Type))), "filename|") {
	case "md5", "sha1", "sha256", "malware-sample":
		return strings.TrimSpace(value[strings.LastIndexByte(value, '|')+1:]), true
	}
	return "", false
}

func (c *collector) readAttribute(attribute mispNode, event string, gone bool) {
	actionable := attribute.Actionable == "" || isOn(string(attribute.Actionable))
	c.flagged = c.flagged || isOn(string(attribute.Actionable))
	text, ok := mispHash(attribute)
	if !ok {
		if otherHash().MatchString(words(string(attribute.Type))) {
			c.skip(notFileHash, string(attribute.Type+" "+attribute.Value))
		}
		return
	}
	switch d, ok := digest.Parse(text); {
	case gone:
		c.skip(deleted, text)
	case !ok:
		c.skip(whyNoHash(text), text)
	case event != "" && attribute.Comment != "":
		c.takeIfActionable(d, string(attribute.Comment)+" ("+event+")", actionable)
	default:
		c.takeIfActionable(d, cmp.Or(string(attribute.Comment), event), actionable)
	}
}
