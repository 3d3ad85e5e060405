package suppress

import (
	"cmp"
	"encoding/hex"
	"net/netip"
	"slices"
	"strings"

	"weir/reassembly/subject"
	"weir/rules/verdict"
)

// Set is suppressions that are ready to be applied. It never changes. A nil Set is empty.
type Set struct {
	// All is in the order in which they were added.
	All []Suppression

	byPlace map[place][]*Suppression
}

// place is the part of a Scope that is compared whole, so that an alert meets only a few suppressions.
type place struct {
	sid                uint32
	site, path, sha256 string
	source             netip.Addr
}

func newSet(all []Suppression) *Set {
	set := &Set{All: all, byPlace: map[place][]*Suppression{}}
	for i := range all {
		s := &all[i]
		at := place{s.SID, s.Site, s.Path, s.SHA256, s.Source}
		if s.Pattern {
			at.path = ""
		}
		set.byPlace[at] = append(set.byPlace[at], s)
	}
	return set
}

// Empty reports whether there is nothing to apply.
func (set *Set) Empty() bool { return set == nil || len(set.All) == 0 }

// Subject is what is being judged. Any part may be missing.
type Subject struct {
	Request             *subject.Request
	File                *subject.File
	Source, Destination netip.Addr
	// Inline is set where drop and reject rules block as soon as they match. Their alerts are
	// then kept, since what was blocked must be told.
	Inline bool
}

// page returns where a request goes, or nothing if servers could disagree on that.
func (s *Subject) page() (site, path string) {
	if s.Request == nil {
		return "", ""
	}
	site, path = splitTarget(subject.Text(s.Request.Target))
	for i := range s.Request.Headers {
		switch h := &s.Request.Headers[i]; {
		case h.Is("x-original-url"), h.Is("x-rewrite-url"):
			return "", ""
		case h.Is("host"):
			named := siteName(subject.Text(h.Value))
			if named == "" || site != "" && site != named {
				return "", ""
			}
			site = named
		}
	}
	return cmp.Or(site, s.Destination.String()), path
}

// splitTarget returns the site of a request's target, if it has one, and its path.
func splitTarget(target string) (site, path string) {
	path, _, _ = strings.Cut(target, "?")
	for _, scheme := range [...]string{"http://", "https://"} {
		if rest, absolute := strings.CutPrefix(path, scheme); absolute {
			site, path, _ = strings.Cut(rest, "/")
			return siteName(site), "/" + path
		}
	}
	return "", path
}

// Excuses returns the test for the findings in a request's fields that are suppressed, or nil if none can be.
func (set *Set) Excuses(s *Subject) func(field, class string) bool {
	if set.Empty() {
		return nil
	}
	site, path := s.page()
	onPage := set.onPage(0, site, path)
	if onPage == nil {
		return nil
	}
	return func(field, class string) bool { return ofField(onPage, field, class) != nil }
}

// onPage returns the suppressions of a SID on a page or, for SID 0, those of its fields.
func (set *Set) onPage(sid uint32, site, path string) (found []*Suppression) {
	if site == "" {
		return nil
	}
	for _, at := range [...]place{{sid: sid, site: site, path: path}, {sid: sid, site: site}} {
		for _, s := range set.byPlace[at] {
			if s.coversPath(path) {
				found = append(found, s)
			}
		}
	}
	return found
}

func ofField(onPage []*Suppression, field, class string) *Suppression {
	if i := slices.IndexFunc(onPage, func(s *Suppression) bool { return s.Field == field && s.Class == class }); i >= 0 {
		return onPage[i]
	}
	return nil
}

// Sift takes out, in place, the alerts that are suppressed by their SID, and says how many.
// Findings in fields are not its job: see [Set.Excuses].
func (set *Set) Sift(s *Subject, alerts []verdict.Alert) (kept []verdict.Alert, suppressed int) {
	if set.Empty() || len(alerts) == 0 {
		return alerts, 0
	}
	seen := Sighting{Source: s.Source}
	if seen.Site, seen.Path = s.page(); s.File != nil {
		seen.SHA256 = hex.EncodeToString(s.File.SHA256[:])
	}
	kept = slices.DeleteFunc(alerts, func(alert verdict.Alert) bool {
		if s.Inline && alert.Action != "" && !slices.Contains(alert.Basis, verdict.BasisModel) {
			return false
		}
		if seen.SID, seen.Fields, seen.Destination = alert.SID, fieldsOf(alert.Evidence), s.Destination; len(alert.Evidence) > 0 {
			seen.Destination = cmp.Or(s.Destination, alert.MainPeer().Address)
		}
		return set.ofSID(&seen) != nil
	})
	return kept, len(alerts) - len(kept)
}

// SilencesFile reports whether an alert on a file is suppressed wherever the file goes.
func (set *Set) SilencesFile(sid uint32, sha256 []byte) bool {
	return !set.Empty() && set.ofSID(&Sighting{SID: sid, SHA256: hex.EncodeToString(sha256)}) != nil
}

// ofSID returns the oldest suppression that silences an alert by its SID, or nil.
func (set *Set) ofSID(seen *Sighting) *Suppression {
	if seen.SID == 0 {
		return nil
	}
	found := append(set.onPage(seen.SID, seen.Site, seen.Path), set.byPlace[place{sid: seen.SID, sha256: seen.SHA256}]...)
	for _, s := range set.byPlace[place{sid: seen.SID, source: seen.Source}] {
		if s.coversHosts(seen) {
			found = append(found, s)
		}
	}
	if len(found) == 0 {
		return nil
	}
	return slices.MinFunc(found, func(a, b *Suppression) int { return a.Added.Compare(b.Added) })
}

// coversHosts is for a scope with the alert's SID and source.
func (s *Scope) coversHosts(seen *Sighting) bool {
	if len(s.Measures) == 0 {
		return s.Destination == seen.Destination
	}
	return (!s.Destination.IsValid() || s.Destination == seen.Destination) && len(seen.Fields) > 0 &&
		!slices.ContainsFunc(seen.Fields, func(measure string) bool { return !slices.Contains(s.Measures, measure) })
}
