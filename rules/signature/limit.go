package signature

import (
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"weir/rules/signature/netset"
)

func init() {
	keywords["threshold"] = func(p *parser, value string) error { return p.addLimit(value, 0) }
	keywords["detection_filter"] = func(p *parser, value string) error { return p.addLimit(value, afterCount) }
}

// Track is what alerts are counted by.
type Track uint8

// The things to count by.
const (
	BySource Track = iota + 1
	ByDestination
	ByBoth
	byRule
	byFlow
	byEither
)

var tracks = map[string]Track{"by_src": BySource, "by_dst": ByDestination, "by_both": ByBoth, "by_rule": byRule, "by_flow": byFlow, "by_either": byEither}

func (t Track) hosts(source, destination netset.Value) hosts {
	switch {
	case t == BySource:
		return hosts{source}
	case t == ByDestination:
		return hosts{destination}
	case t != ByBoth:
		return hosts{}
	case source.Less(destination):
		return hosts{source, destination}
	}
	return hosts{destination, source}
}

type limitKind uint8

const (
	upToCount limitKind = iota + 1
	everyCount
	onceAtCount
	afterCount
)

var limitKinds = map[string]limitKind{"limit": upToCount, "threshold": everyCount, "both": onceAtCount}

// Limit is a threshold or a detection_filter.
type Limit struct {
	kind           limitKind
	track          Track
	count, seconds int64
}

// parseLimit reads a limit's arguments, and passes those that it does not know to other.
func parseLimit(args []string, kind limitKind, other func(name, value string) error) (l Limit, err error) {
	l.kind = kind
	for _, arg := range args {
		switch name, value := cutWord(strings.ToLower(arg)); {
		case name == "type" && kind == 0:
			l.kind = limitKinds[value]
		case name == "track":
			l.track = tracks[value]
		case name == "count":
			l.count, err = number(value, 1, math.MaxUint32)
		case name == "seconds":
			l.seconds, err = number(value, 1, math.MaxUint32)
		default:
			err = other(name, value)
		}
		if err != nil {
			return l, err
		}
	}
	if l.kind == 0 || l.track == 0 || l.track == byEither || l.count == 0 || l.seconds == 0 {
		err = errors.New("needs track (by_src, by_dst, by_both, by_rule or by_flow), count, seconds and, for a threshold, type (limit, threshold or both)")
	}
	return l, err
}

func (p *parser) addLimit(value string, kind limitKind) error {
	if p.Limits != nil {
		return errors.New("a rule may have one threshold or detection_filter")
	}
	limit, err := parseLimit(arguments(value), kind, noOption)
	p.Limits = []Limit{limit}
	return err
}

// finishLimits moves a detection_filter that decides whether to block into the rule itself.
func (p *parser) finishLimits() error {
	if p.Limits == nil || p.Limits[0].kind != afterCount || p.Action == Alert {
		return nil
	}
	if p.Models != nil {
		return errors.New("with ml keywords, only an alert rule can have a detection_filter")
	}
	limit, id, table := p.Limits[0], ID{p.GID, p.SID}, p.filters
	p.Limits, p.sharedSteps().filter = nil, func(c *Context) bool {
		return limit.admit(table, 0, &Occurrence{id, c.Scope.Source, c.Scope.Destination, c.FlowID(), c.Now})
	}
	return nil
}

// ID identifies a signature.
type ID struct{ GID, SID uint32 }

// Occurrence is an alert, as far as limits are concerned.
type Occurrence struct {
	ID
	Source, Destination netset.Value
	Flow                uint64
	// Time is in nanoseconds.
	Time int64
}

type counterKey struct {
	ID
	hosts
	flow  uint64
	limit int
}

type counter struct{ since, count int64 }

type counters = simplelru.LRU[counterKey, counter]

// admit counts an occurrence under the nth of its limits.
func (l *Limit) admit(table *counters, nth int, o *Occurrence) bool {
	key := counterKey{ID: o.ID, hosts: l.track.hosts(o.Source, o.Destination), limit: nth}
	if l.track == byFlow {
		key.flow = o.Flow
	}
	c, known := table.Get(key)
	// Time runs backwards from one capture to the next.
	if age := o.Time - c.since; !known || max(age, -age) > l.seconds*int64(time.Second) {
		c = counter{since: o.Time}
	}
	c.count++
	table.Add(key, c)
	switch l.kind {
	case upToCount:
		return c.count <= l.count
	case everyCount:
		return c.count%l.count == 0
	case onceAtCount:
		return c.count == l.count
	}
	return c.count > l.count
}

type suppression struct {
	track     Track
	addresses *netset.Set
}

// Limiter applies the limits of rules and those of a threshold.config. It is not safe for concurrent use.
type Limiter struct {
	// A SID of 0 stands for all of a GID, and a GID of 0 for all.
	own, configured map[ID][]Limit
	suppressions    map[ID][]suppression
	counters        *counters
}

// NewLimiter reads the threshold.config at path, unless that is empty. set may be nil.
func NewLimiter(path string, lists *netset.Parser, set *Set) (*Limiter, error) {
	l := &Limiter{own: map[ID][]Limit{}, configured: map[ID][]Limit{}, suppressions: map[ID][]suppression{}, counters: newTable[counterKey, counter]()}
	if set != nil {
		for _, r := range set.rules {
			if r.Limits != nil {
				l.own[ID{r.GID, r.SID}] = r.Limits
			}
		}
	}
	return l, eachLine(path, func(text string) error { return l.configure(text, lists) })
}

func (l *Limiter) configure(text string, lists *netset.Parser) (err error) {
	text, _, _ = strings.Cut(text, "#")
	command, rest := cutWord(strings.ToLower(text))
	id, hasSID := ID{GID: 1}, false
	readID := func(name, value string) error {
		if name == "gen_id" {
			return setNumber(&id.GID, value, 0)
		}
		if hasSID = hasSID || name == "sig_id"; name != "sig_id" {
			return unknown(name)
		}
		return setNumber(&id.SID, value, 0)
	}
	switch command {
	case "threshold", "event_filter":
		var limit Limit
		limit, err = parseLimit(arguments(rest), 0, readID)
		l.configured[id] = append(l.configured[id], limit)
	case "suppress":
		var s suppression
		s, err = parseSuppression(rest, lists, readID)
		l.suppressions[id] = append(l.suppressions[id], s)
	default:
		err = errors.New("a line begins with suppress, threshold or event_filter")
	}
	if err == nil && (!hasSID || id.GID == 0 && id.SID != 0) {
		return errors.New("needs sig_id, which must be 0 if gen_id is")
	}
	return err
}

func parseSuppression(text string, lists *netset.Parser, other func(name, value string) error) (s suppression, err error) {
	args := arguments(text)
	for i, arg := range args {
		switch name, value := cutWord(arg); name {
		case "track":
			s.track = tracks[value]
			if !slices.Contains([]Track{BySource, ByDestination, byEither}, s.track) || i == len(args)-1 {
				return s, errors.New("track needs by_src, by_dst or by_either, and then ip with addresses")
			}
		case "ip":
			if s.track == 0 {
				return s, errors.New("ip must follow track")
			}
			s.addresses, err = lists.Addresses(strings.Join(append([]string{value}, args[i+1:]...), ","))
			return s, err
		default:
			if err := other(name, value); err != nil {
				return s, err
			}
		}
	}
	if s.track != 0 {
		err = errors.New("track needs ip with addresses")
	}
	return s, err
}

// Admit counts an alert, and reports whether it is to be written. Alerts must come in packet order.
func (l *Limiter) Admit(o *Occurrence) bool {
	ofGenerator, ofAll := ID{GID: o.GID}, ID{}
	for _, id := range [...]ID{o.ID, ofGenerator, ofAll} {
		for _, s := range l.suppressions[id] {
			if s.track != ByDestination && s.addresses.Has(o.Source) || s.track != BySource && s.addresses.Has(o.Destination) {
				return false
			}
		}
	}
	// The most specific limits replace the others.
	for _, limits := range [...][]Limit{l.configured[o.ID], l.own[o.ID], l.configured[ofGenerator], l.configured[ofAll]} {
		admitted := true
		for i := range limits {
			admitted = limits[i].admit(l.counters, i, o) && admitted
		}
		if limits != nil {
			return admitted
		}
	}
	return true
}
