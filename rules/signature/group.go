package signature

import (
	"cmp"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"

	"weir/rules/signature/literal"
	"weir/rules/signature/netset"
)

// group is rules with the prefilters that pick among them. It may hold rules that do not
// apply to a scope, since each is checked in full before it matches.
type group struct {
	// streamed is the filter on the phase's own data, which comes in pieces. It may be nil.
	streamed   *filter
	filters    []*filter
	unfiltered []*Rule
	byBit      map[name][]*Rule
}

// filter finds the rules whose leads are in one view.
type filter struct {
	view *view
	// Set is nil if the view has so few patterns that each is looked for by itself.
	*literal.Set
	few []literal.Pattern
	// seed is set if the view's values recur, so that what was found in them is worth remembering.
	seed uint64
	// rules holds those of each pattern.
	rules [][]*Rule
}

func newGroup(rules []*Rule) *group {
	if len(rules) == 0 {
		return nil
	}
	g := &group{byBit: map[name][]*Rule{}}
	var views []*view
	var streamed []*Rule
	byView := map[*view][]*Rule{}
	for _, r := range rules {
		switch {
		case r.lead != nil && buffers[r.leadView.buffer].phase&(Payload|Body|Content) != 0:
			streamed = append(streamed, r)
		case r.lead != nil:
			views, byView[r.leadView] = appendNew(views, r.leadView), append(byView[r.leadView], r)
		case r.leadBit != name{}:
			g.byBit[r.leadBit] = append(g.byBit[r.leadBit], r)
		default:
			g.unfiltered = append(g.unfiltered, r)
		}
	}
	for _, v := range views {
		g.filters = append(g.filters, newFilter(v, byView[v]))
	}
	if streamed != nil {
		g.streamed = newFilter(nil, streamed)
	}
	return g
}

func newFilter(v *view, rules []*Rule) *filter {
	type key struct {
		text          string
		fold          bool
		offset, depth int
	}
	f, known := &filter{view: v}, make(map[key]int, len(rules))
	var patterns []literal.Pattern
	for _, r := range rules {
		p := r.lead.pattern()
		k := key{text: p.Text, fold: p.Fold}
		if p.AtStart() {
			k.offset, k.depth = p.Offset, p.Depth
		}
		i, seen := known[k]
		if !seen {
			i, known[k] = len(patterns), len(patterns)
			patterns, f.rules = append(patterns, p), append(f.rules, nil)
		}
		f.rules[i] = append(f.rules[i], r)
	}
	const few = 3
	if v != nil && len(patterns) <= few {
		f.few = patterns
	} else {
		f.Set = literal.NewSet(patterns)
	}
	if v != nil && buffers[v.buffer].recurs {
		f.seed = rand.Uint64() | 1
	}
	return f
}

// grouping sorts a Set's rules into groups, each when it is first needed. Rules for a few
// ports have groups of their own, so that the number of groups grows with the ports that
// rules name, and not with their combinations.
type grouping struct {
	byPhase map[Phase][]*Rule
	// common holds the address lists that most rules use.
	common []*netset.Set
	// byPort finds the rules of the Payload phase that are for a few ports of the source, or of the destination.
	byPort [2]*netset.Index[*Rule]
	// byAddress finds the rules of the Opening phase that are for a list of sources, or of destinations.
	byAddress [2]*netset.Index[*Rule]
	groups    sync.Map
}

func (r *Rule) end(side int) *end { return [...]*end{&r.source, &r.destination}[side] }

// narrowSide returns the side on which a rule is for at most limit members of a list, or -1.
func (r *Rule) narrowSide(list func(*end) *netset.Set, limit uint64) int {
	source, destination := list(&r.source).Size(), list(&r.destination).Size()
	switch {
	case r.eitherWay || min(source, destination) > limit:
		return -1
	case source < destination:
		return 0
	}
	return 1
}

// indexed takes the narrow rules out of a phase's, and returns an index of them for each side.
func (g *grouping) indexed(phase Phase, list func(*end) *netset.Set, limit uint64) (indexes [2]*netset.Index[*Rule]) {
	var narrow [2][]*Rule
	g.byPhase[phase] = slices.DeleteFunc(g.byPhase[phase], func(r *Rule) bool {
		side := r.narrowSide(list, limit)
		if phase == Opening && r.apps != anyApp {
			return false
		}
		if side >= 0 {
			narrow[side] = append(narrow[side], r)
		}
		return side >= 0
	})
	for side := range indexes {
		indexes[side] = netset.NewIndex(narrow[side], func(r *Rule) *netset.Set { return list(r.end(side)) })
	}
	return indexes
}

func (g *grouping) prepare(rules []*Rule) {
	const fewPorts, fewAddresses, maxCommon, manyUses = 256, 1 << 28, 8, 32
	g.byPhase = map[Phase][]*Rule{}
	uses := map[*netset.Set]int{}
	for _, r := range rules {
		for phase := Opening; phase <= Event; phase <<= 1 {
			if r.phases&phase != 0 {
				g.byPhase[phase] = append(g.byPhase[phase], r)
			}
		}
		uses[r.source.addresses]++
		uses[r.destination.addresses]++
	}
	maps.DeleteFunc(uses, func(s *netset.Set, n int) bool { return s == nil || n < manyUses })
	g.common = slices.SortedFunc(maps.Keys(uses), func(a, b *netset.Set) int { return cmp.Compare(uses[b], uses[a]) })
	g.common = g.common[:min(len(g.common), maxCommon)]
	g.byPort = g.indexed(Payload, func(e *end) *netset.Set { return e.ports }, fewPorts)
	g.byAddress = g.indexed(Opening, func(e *end) *netset.Set {
		if slices.Contains(g.common, e.addresses) {
			return nil // a small home network must not pass for the telling side
		}
		return e.addresses
	}, fewAddresses)
}

// mayCover is false if a scope's classes rule out that a rule covers it.
func (g *grouping) mayCover(r *Rule, s *Scope) bool {
	for side := range s.classes {
		if i := slices.Index(g.common, r.end(side).addresses); i >= 0 && s.classes[side]>>i&1 == 0 {
			return r.eitherWay
		}
	}
	return true
}

// scopeKind is all of a Scope that decides which general rules may apply.
type scopeKind struct {
	app      App
	classes  [2]uint8
	proto    uint8
	toServer bool
}

// profile holds the general groups of one kind of scope, by phase.
type profile struct {
	kind   scopeKind
	groups [phaseCount]*group
	known  Phase
}

// groupKey is all that decides which rules a group has.
type groupKey struct {
	scopeKind
	phase Phase
	// ports are those of the source and the destination whose own rules are in the group, or noPort.
	ports [2]int32
	// general is set if the rules for all ports are in the group.
	general bool
}

// sharesPass reports whether the group's filter also has the leads of the rules for a response's
// body. That is mostly sent as it is, and then one pass over the stream serves both.
func (k *groupKey) sharesPass() bool {
	return k.general && k.phase == Payload && k.app == http1 && !k.toServer
}

var http1 = apps["http1"]

func (r *Rule) sharesPass() bool {
	return r.lead != nil && r.leadView.buffer == FileData && !new(r.lead.pattern()).AtStart()
}

const noPort = -1

var noPorts = [2]int32{noPort, noPort}

func (g *grouping) group(key groupKey) *group {
	found, _ := memoised(&g.groups, key, func() (*group, error) {
		var rules []*Rule
		if key.general {
			rules = slices.Clone(g.byPhase[key.phase])
		}
		for side, port := range key.ports {
			if port != noPort {
				rules = g.byPort[side].Lookup(rules, netset.Port(uint16(port)))
			}
		}
		if key.sharesPass() {
			rules = append(rules, slices.DeleteFunc(slices.Clone(g.byPhase[Content]), func(r *Rule) bool { return !r.sharesPass() })...)
		}
		s := Scope{Proto: key.proto, App: key.app, ToServer: key.toServer, classes: key.classes}
		rules = slices.DeleteFunc(rules, func(r *Rule) bool { return !r.suits(&s) || key.general && !g.mayCover(r, &s) })
		slices.SortFunc(rules, byIndex)
		return newGroup(rules), nil
	})
	return found
}

// Prepare makes a Scope ready for this Engine.
func (e *Engine) Prepare(s *Scope) {
	if s.profile == nil {
		for i, list := range e.set.common {
			for side, address := range [...]netset.Value{s.Source, s.Destination} {
				if list.Has(address) {
					s.classes[side] |= 1 << i
				}
			}
		}
	}
	kind := scopeKind{app: s.App, classes: s.classes, toServer: s.ToServer}
	if slices.Contains([]uint8{protoTCP, protoUDP, protoICMP, protoICMPv6, protoSCTP}, s.Proto) {
		kind.proto = s.Proto
	}
	if s.profile = e.profiles[kind]; s.profile == nil {
		s.profile = &profile{kind: kind}
		e.profiles[kind] = s.profile
	}
}

// Groups are the rules of one phase that may apply to a scope.
type Groups struct {
	list  [3]*group
	phase Phase
	count uint8
	// SharesPass is set if Append, on a stream, also finds the leads of the rules for a body in it.
	SharesPass bool
}

// Empty reports whether there is no such rule.
func (g *Groups) Empty() bool { return g.count == 0 }

func (g *Groups) all() []*group { return g.list[:g.count] }

func (g *Groups) add(one *group) {
	if one != nil {
		g.list[g.count] = one
		g.count++
	}
}

// Groups returns the rules of a phase for a scope.
func (e *Engine) Groups(phase Phase, s *Scope) Groups {
	if phase == Payload {
		return e.payloadGroups(s)
	}
	p, i := s.profile, bits.TrailingZeros16(uint16(phase))
	if p.known&phase == 0 {
		p.known, p.groups[i] = p.known|phase, e.set.group(groupKey{p.kind, phase, noPorts, true})
	}
	found := Groups{phase: phase}
	found.add(p.groups[i])
	return found
}

func (e *Engine) payloadGroups(s *Scope) Groups {
	found := Groups{phase: Payload}
	add := func(key groupKey) {
		g, known := e.groups[key]
		if !known {
			g = e.set.group(key)
			e.groups[key] = g
		}
		found.add(g)
	}
	general := groupKey{s.profile.kind, Payload, noPorts, true}
	for side, port := range [...]uint16{s.SourcePort, s.DestinationPort} {
		// These carry so much that their rules should be found in one pass with the general ones.
		// That holds only for a server's port, since each pair of ports would need a large group.
		if isServer := side == 1 == s.ToServer; isServer && (port == 80 || port == 443 || port == 445 || port == 8080) {
			general.ports[side] = int32(port)
		} else if e.listed = e.set.byPort[side].Lookup(e.listed[:0], netset.Port(port)); len(e.listed) > 0 {
			own := groupKey{scopeKind{app: anyApp, proto: general.proto, toServer: s.ToServer}, Payload, noPorts, false}
			own.ports[side] = int32(port)
			add(own)
		}
	}
	add(general)
	found.SharesPass = general.sharesPass()
	return found
}

// Warm builds the groups for some scopes now, so that the first packets need not wait for them.
func (s *Set) Warm(scopes []Scope) {
	inParallel(len(scopes), func(i int) {
		e := &Engine{set: s, groups: map[groupKey]*group{}, profiles: map[scopeKind]*profile{}}
		e.Prepare(&scopes[i])
		for phase := Opening; phase <= Event; phase <<= 1 {
			if scopes[i].App != 0 || phase <= Payload {
				e.Groups(phase, &scopes[i])
			}
		}
	})
}
