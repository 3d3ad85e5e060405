package suppress

import (
	"cmp"
	"net/netip"
	"slices"

	"weir/rules/verdict"
)

// Sighting is what a suppression may ask of an alert that has been logged.
type Sighting struct {
	SID uint32
	// Class is set if models alone raised the alert.
	Class string
	// Fields are the request's fields, or the host's measures, that the findings name.
	Fields              []string
	Site, Path          string
	SHA256              string
	Source, Destination netip.Addr
}

// fieldsOf returns the distinct fields, or the measures, that findings name.
func fieldsOf(findings []verdict.Evidence) (fields []string) {
	for i := range findings {
		if field := findings[i].Field; field != "" && !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
		if episode := findings[i].Episode; episode != nil {
			for _, measure := range episode.Measures {
				fields = append(fields, measure.Name)
			}
		}
	}
	return fields
}

// SetPage fills in Site and Path from a logged request. Destination must be set.
func (seen *Sighting) SetPage(hostname, url string) {
	if url != "" {
		site, path := splitTarget(url)
		seen.Site, seen.Path = cmp.Or(site, siteName(hostname), seen.Destination.String()), path
	}
}

func (seen *Sighting) inFields() bool {
	return seen.Class != "" && seen.Site != "" && seen.SHA256 == "" && len(seen.Fields) > 0
}

// Scopes returns the narrowest suppressions that would have silenced the alert. With everyPath,
// those on a page are widened to its site.
func (seen *Sighting) Scopes(everyPath bool) (scopes []Scope) {
	page := Scope{Site: seen.Site, Path: seen.Path}
	if everyPath {
		page.Path, page.Pattern = EveryPath, true
	}
	switch {
	case seen.SHA256 != "":
		return []Scope{{SID: seen.SID, SHA256: seen.SHA256}}
	case seen.inFields():
		for _, field := range seen.Fields {
			page.Field, page.Class = field, seen.Class
			scopes = append(scopes, page)
		}
		return scopes
	case seen.Site != "":
		page.SID = seen.SID
		return []Scope{page}
	case seen.Class != "" && slices.Contains(seen.Fields, "peers"):
		// Which of unusually many peers is the main one is a matter of chance.
		return []Scope{{SID: seen.SID, Source: seen.Source, Measures: seen.Fields}}
	case seen.Class != "" && len(seen.Fields) > 0:
		return []Scope{{SID: seen.SID, Source: seen.Source, Destination: seen.Destination, Measures: seen.Fields}}
	}
	return []Scope{{SID: seen.SID, Source: seen.Source, Destination: seen.Destination}}
}

// Covering returns the suppressions that together silence alerts like this one, or nil if they don't.
func (set *Set) Covering(seen *Sighting) (covering []*Suppression) {
	if set.Empty() {
		return nil
	}
	if s := set.ofSID(seen); s != nil {
		return []*Suppression{s}
	}
	if !seen.inFields() {
		return nil
	}
	onPage := set.onPage(0, seen.Site, seen.Path)
	for _, field := range seen.Fields {
		s := ofField(onPage, field, seen.Class)
		if s == nil {
			return nil
		}
		covering = append(covering, s)
	}
	return covering
}
