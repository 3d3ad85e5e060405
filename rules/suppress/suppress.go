// Package suppress silences the alerts that an analyst has marked false, and nothing beside them.
package suppress

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Scope says which alerts are silenced. It has one of four shapes:
//
//	Site, Path, Field, Class     a model's finding in one field of a request
//	SID, SHA256                  one kind of alert on one file
//	SID, Site, Path              a rule's alert on one page
//	SID, Source, Destination     a rule's alert between two hosts
//
// A host's behaviour takes the last shape with Measures, where Destination is the main peer and may be missing.
type Scope struct {
	Site string `json:"site,omitempty"`
	// Path is as it was sent, up to the query.
	Path string `json:"path,omitempty"`
	// Pattern makes a segment "*" of Path stand for any one segment, and a last one "**" for any number.
	Pattern bool   `json:"pattern,omitempty"`
	Field   string `json:"field,omitempty"`
	Class   string `json:"class,omitempty"`

	SID         uint32     `json:"sid,omitempty"`
	SHA256      string     `json:"sha256,omitempty"`
	Source      netip.Addr `json:"source,omitzero"`
	Destination netip.Addr `json:"destination,omitzero"`
	Measures    []string   `json:"measures,omitempty"`
}

// Suppression is a Scope as it is stored.
type Suppression struct {
	ID string `json:"id"`
	Scope
	Added time.Time `json:"added"`
	Note  string    `json:"note,omitempty"`
}

// EveryPath is the pattern for all of a site.
const EveryPath = "/**"

const maxText = 8 << 10

// normal returns the scope in the spelling that is compared, or why it is of no shape.
func (s Scope) normal() (Scope, error) {
	s.Site, s.Class, s.SHA256 = siteName(s.Site), strings.ToLower(strings.TrimSpace(s.Class)), strings.ToLower(strings.TrimSpace(s.SHA256))
	if s.Measures = slices.Compact(slices.Sorted(slices.Values(s.Measures))); strings.HasPrefix(strings.ToLower(s.Field), "header:") {
		s.Field = strings.ToLower(s.Field)
	}
	var given []string
	for i, set := range []bool{
		s.Site != "", s.Path != "", s.Field != "", s.Class != "", s.SID != 0, s.SHA256 != "", s.Source.IsValid(), s.Destination.IsValid(), len(s.Measures) > 0,
	} {
		if set {
			given = append(given, []string{"site", "path", "field", "class", "sid", "sha256", "source", "destination", "measures"}[i])
		}
	}
	shapes := []string{"site path field class", "sid sha256", "site path sid", "sid source destination", "sid source measures", "sid source destination measures"}
	digest, _ := hex.DecodeString(s.SHA256)
	switch {
	case !slices.Contains(shapes, strings.Join(given, " ")):
		return s, errors.New("a suppression takes site, path, field and class; or a sid with sha256, with site and path, or with source and destination")
	case s.SHA256 != "" && (len(digest) != sha256.Size || len(s.SHA256) != 2*sha256.Size):
		return s, errors.New("a SHA-256 has 64 hexadecimal digits")
	case len(s.Site)+len(s.Path)+len(s.Field)+len(s.Class) > maxText:
		return s, errors.New("the site, path and field of a suppression may be at most 8 KiB long")
	case strings.Contains(s.Site, "/"):
		return s, errors.New("the site is a name such as shop.example, without a scheme or a path")
	case s.Path != "" && (s.Path[0] != '/' || strings.Contains(s.Path, "?")):
		return s, errors.New("the path begins with / and has no query")
	}
	return s, nil
}

// siteName is a host without its port, in lower case. A second call changes nothing, or what
// is stored for a crafted host would be read back as something else.
func siteName(host string) string {
	for {
		name, port, err := net.SplitHostPort(strings.TrimSpace(host))
		if err != nil || strings.Trim(port, "0123456789") != "" {
			name = host
		}
		name = strings.ToLower(strings.TrimFunc(name, func(r rune) bool { return r == '[' || r == ']' || unicode.IsSpace(r) }))
		if name == host {
			return name
		}
		host = name
	}
}

// id is the same for equal scopes, so that marking an alert twice stores it once.
func (s Scope) id() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %t %q %q %d %q %q %q %q",
		s.Site, s.Path, s.Pattern, s.Field, s.Class, s.SID, s.SHA256, s.Source, s.Destination, s.Measures))
	return hex.EncodeToString(sum[:5])
}

// String says in words what is silenced. It holds text from traffic.
func (s Scope) String() string {
	page := "at " + s.Site + s.Path
	if s.Pattern && s.Path == EveryPath {
		page = "on every path of " + s.Site
	} else if s.Pattern {
		page = "on paths like " + s.Site + s.Path
	}
	switch {
	case s.Field != "":
		return fmt.Sprintf("%s in %s %s", s.Class, s.Field, page)
	case s.SHA256 != "":
		return fmt.Sprintf("SID %d on the file %s", s.SID, s.SHA256)
	case s.Site != "":
		return fmt.Sprintf("SID %d %s", s.SID, page)
	case len(s.Measures) > 0 && s.Destination.IsValid():
		return fmt.Sprintf("SID %d on %s with %s, for %s alone", s.SID, s.Source, s.Destination, strings.Join(s.Measures, ", "))
	case len(s.Measures) > 0:
		return fmt.Sprintf("SID %d on %s, for %s alone", s.SID, s.Source, strings.Join(s.Measures, ", "))
	}
	return fmt.Sprintf("SID %d from %s to %s", s.SID, s.Source, s.Destination)
}

// coversPath compares paths as they were sent. Servers differ in how they decode and resolve
// them, so any other spelling may lead to another page.
func (s *Scope) coversPath(path string) bool {
	if !s.Pattern {
		return path == s.Path
	}
	for pattern, depth := s.Path, 0; ; depth++ {
		want, deeperPattern, wantsMore := strings.Cut(pattern, "/")
		if want == "**" && !wantsMore {
			return depth == 1 || !slices.ContainsFunc(strings.Split(path, "/"), mayLeave)
		}
		got, deeper, hasMore := strings.Cut(path, "/")
		if want == "*" && (got == "" || mayLeave(got)) || want != "*" && want != got {
			return false
		}
		if !wantsMore || !hasMore {
			// A request whose path is unknown is still on its site.
			return wantsMore == hasMore || s.Path == EveryPath
		}
		pattern, path = deeperPattern, deeper
	}
}

// mayLeave reports whether some server could take a segment for more, or less, than one step down.
func mayLeave(segment string) bool {
	return strings.HasPrefix(segment, ".") || strings.ContainsFunc(segment, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`%\;#`, r)
	})
}
