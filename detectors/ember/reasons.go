package ember

import (
	"fmt"
	"slices"
	"time"

	"weir/detectors/forest"
	"weir/detectors/pe"
)

const (
	maxReasons = 5
	atIsDLL    = atFileFlags + 13
)

// A topic is a run of features that make one reason. It ends where the next begins.
type topic struct {
	start int
	// say words the reason, given the file's features.
	say func(x *Vector) string
}

// Reasons says in plain words what raised the score most, the strongest first.
// They describe the file, and none is by itself a sign of malice.
func (r Result) Reasons() []string {
	var credit Vector
	r.booster.Attribute(r.features[:], credit[:])
	list := topics()
	totals := make([]float32, len(list))
	for feature, at := 0, 0; feature < FeatureCount; feature++ {
		if at+1 < len(list) && list[at+1].start == feature {
			at++
		}
		totals[at] += credit[feature]
	}
	var reasons []string
	for _, at := range forest.Strongest(totals, len(totals)) {
		if reason := list[at].say(r.features); reason != "" && len(reasons) < maxReasons && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

func fixed(start int, text string) topic { return topic{start, func(*Vector) string { return text }} }

// valued puts the topic's first feature into format.
func valued(start int, format string) topic {
	return topic{start, func(x *Vector) string { return fmt.Sprintf(format, x[start]) }}
}

// either says one thing if the topic's first feature is zero, and another if not.
func either(start int, zero, other string) topic {
	return topic{start, func(x *Vector) string {
		if x[start] == 0 {
			return zero
		}
		return other
	}}
}

// topics is in the order of the features. What is merely absent from a file is seldom worth saying.
func topics() []topic {
	list := []topic{
		fixed(atGeneral, "its size"), valued(atGeneral+1, "an entropy of %.2f bits a byte"), fixed(atGeneral+2, "its first bytes"),
		fixed(atBytes, "how often each byte value occurs"), fixed(atByteEntropy, "how entropy is spread through the file"),
		fixed(atStrings, "the number, length and characters of its strings"),
	}
	for i, p := range patterns() {
		list = append(list, topic{atPatterns + i, func(x *Vector) string { return sayPattern(&p, x[atPatterns+i]) }})
	}
	list = append(list,
		topic{atHeaders, func(x *Vector) string { return "a link time in " + year(x[atHeaders]) }},
		fixed(atHeaders+1, "the counts of sections and symbols in its header"),
		fixed(atHeaders+5, "its machine type and subsystem"), fixed(atHeaders+7, "the linker and system versions in its header"),
		fixed(atHeaders+15, "the sizes and addresses in its header"),
		either(atHeaders+28, "it has no checksum", "its checksum"), fixed(atHeaders+29, "the flags in its header"),
		either(atIsDLL, "it is a program, not a library", "it is a library"), fixed(atIsDLL+1, "the flags in its header"),
		fixed(atDOS, "its DOS header"),
		fixed(atSections, "the number and permissions of its sections"), valued(atSections+5, "a part with an entropy of %.2f bits a byte"),
		fixed(atSections+6, "the names, sizes and entropy of its sections"), fixed(atEntryName, "the name of the entry point's section"),
		either(atOverlay, "", "the data appended to it"),
		either(atImports, "it imports nothing", "the functions that it imports"),
		either(atExports, "it exports nothing", "the names that it exports"),
		fixed(atDirectories, "the sizes and places of its tables"),
		either(atDirectories+2*pe.DirCertificate, "it is not signed", "the size and place of its signature"),
		fixed(atDirectories+2*pe.DirRelocation, "the sizes and places of its tables"),
		either(atRich, "it has no Rich header", "the build tools in its Rich header"),
		topic{atSignature, saySignature},
	)
	for class, warning := range warnings {
		list = append(list, either(atWarnings+class, "", warning.about))
	}
	return append(list, either(atWarnings+warningClasses, "", "the number of flaws in its format"))
}

func sayPattern(p *pattern, count float32) string {
	about := p.about
	if about == "" {
		about = fmt.Sprintf("%q", p.texts[0])
	}
	switch count {
	case 0:
		return ""
	case 1:
		return "a string with " + about
	}
	return fmt.Sprintf("%.0f strings with %s", count, about)
}

func saySignature(x *Vector) string {
	switch {
	case x[atSignatureUnreadable] != 0:
		return "its signature cannot be read"
	case x[atSignatureCount] == 0:
		return "it is not signed"
	case x[atSigningTime] == 0:
		return "its signature has no timestamp"
	}
	return "the certificates and date (" + year(x[atSigningTime]) + ") of its signature"
}

func year(seconds float32) string { return time.Unix(int64(seconds), 0).UTC().Format("2006") }
