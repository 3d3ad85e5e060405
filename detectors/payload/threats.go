package payload

import "weir/detectors/plugin"

// classes are the kinds of attack. A model's class number is a position here,
// and so is the last digit of a SID less one: append, never reorder.
var classes = [...]struct{ name, title string }{
	{"sqli", "SQL injection"},
	{"xss", "Cross-site scripting"},
	{"cmdi", "Command injection"},
	{"traversal", "Path traversal or file inclusion"},
	{"template", "Template or expression injection"},
	{"xxe", "XML external entity"},
	{"code", "Code injection"},
	{"deserialisation", "Unsafe deserialisation"},
}

const firstSID = 1990001

// Threats returns the alert that each class of web attack raises.
func Threats() []*plugin.Threat {
	threats := make([]*plugin.Threat, len(classes))
	for i, class := range classes {
		threats[i] = &plugin.Threat{
			Class:     class.name,
			Sid:       firstSID + uint32(i),
			Signature: "WEIR " + class.title + " in HTTP request",
			Category:  "Web Application Attack",
			Severity:  2,
		}
	}
	return threats
}
