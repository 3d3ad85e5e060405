package signature

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"sync"

	"weir/rules/signature/netset"
)

// grouping sorts a Set's rules into groups, each when it is first needed. Rules for a few
// ports have groups of their own, so that the number of groups grows with the ports that
// rules name, and not with their combinations.
type grouping struct {
	// byPhase holds the rules that each phase picks among.
	byPhase map[Phase][]*Rule
	// guests are the rules of other phases whose leads a stream may be searched for.
	guests []*Rule
	// common holds the address lists that most rules use.
	common []*netset.Set
	// byPort finds the rules of the Payload phase that are for a few ports of the source, or of the destination.
	byPort [2]*netset.Index[*Rule]
	// headersByPort is that for the Header phase.
	headersByPort [2]*netset.Index[*Rule]
	// namedPorts holds the lists of all those, so that most ports need one look.
	namedPorts *netset.Index[*netset.Set]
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
	g.guests = where(rules, func(r *Rule) bool {
		return r.phases != Payload && (r.leadIs == inStream || r.leadIs == inSentHead || r.leadIs == inSentBody)
	})
	uses := map[*netset.Set]int{}
	for _, r := range rules {
		for phase := Opening; phase <= Event; phase <<= 1 {
			if r.pickedIn()&phase != 0 {
				g.byPhase[phase] = append(g.byPhase[phase], r)
			}
		}
		uses[r.source.addresses]++
		uses[r.destination.addresses]++
	}
	maps.DeleteFunc(uses, func(s *netset.Set, n int) bool { return s == nil || n < manyUses })
	g.common = slices.SortedFunc(maps.Keys(uses), func(a, b *netset.Set) int { return cmp.Compare(uses[b], uses[a]) })
	g.common = g.common[:min(len(g.common), maxCommon)]
	ports := func(e *end) *netset.Set { return e.ports }
	named := map[*netset.Set]bool{}
	for _, r := range slices.Concat(g.byPhase[Payload], g.byPhase[Header]) {
		if side := r.narrowSide(ports, fewPorts); side >= 0 {
			named[r.end(side).ports] = true
		}
	}
	g.namedPorts = netset.NewIndex(slices.Collect(maps.Keys(named)), func(s *netset.Set) *netset.Set { return s })
	g.byPort, g.headersByPort = g.indexed(Payload, ports, fewPorts), g.indexed(Header, ports, fewPorts)
	g.byAddress = g.indexed(Opening, func(e *end) *netset.Set {
		if slices.Contains(g.common, e.addresses) {
			return nil // a small home network must not pass for the telling side
		}
		return e.addresses
	}, fewAddresses)
}

// forPort appends the rules that byPort or headersByPort has for a port.
func (g *grouping) forPort(rules []*Rule, index *netset.Index[*Rule], port uint16) []*Rule {
	if !g.namedPorts.MayHold(netset.Port(port)) {
		return rules
	}
	return index.Lookup(rules, netset.Port(port))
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

// packed is the kind as a number, which a map finds much sooner.
func (k scopeKind) packed() uint64 {
	number := uint64(k.app)<<32 | uint64(k.classes[0])<<24 | uint64(k.classes[1])<<16 | uint64(k.proto)<<8
	if k.toServer {
		number++
	}
	return number
}

// profile holds the general groups of one kind of scope, by phase.
type profile struct {
	kind   scopeKind
	groups [phaseCount]*group
	known  Phase
	// payload holds those of the Payload phase, for each of busyPorts and then for any other.
	payload      [len(busyPorts) + 1]*group
	knownPayload uint8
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

// hasHeads reports whether the group's filter also has the leads of the rules for a head, and
// hasBodies those for a response's body. These are mostly sent as they are, and then one pass over the stream serves all.
func (k *groupKey) hasHeads() bool  { return k.general && k.phase == Payload && k.app == http1 }
func (k *groupKey) hasBodies() bool { return k.hasHeads() && !k.toServer }

// hosts reports whether the group has one of the guests.
func (k *groupKey) hosts(r *Rule) bool {
	return k.general && k.phase == Payload && (r.leadIs == inStream || r.leadIs == inSentHead && k.hasHeads() || r.leadIs == inSentBody && k.hasBodies())
}

var http1 = apps["http1"]

// busyPorts carry so much that their rules should be found in one pass with the general ones.
// That holds only for a server's port, since each pair of ports would need a large group.
var busyPorts = [...]uint16{80, 443, 445, 8080}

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
		rules = append(rules, where(g.guests, key.hosts)...)
		s := Scope{Proto: key.proto, App: key.app, ToServer: key.toServer, classes: key.classes}
		rules = slices.DeleteFunc(rules, func(r *Rule) bool { return !r.suits(&s) || key.general && !g.mayCover(r, &s) })
		slices.SortFunc(rules, byIndex)
		if key.phase == Head {
			return newHeadGroup(rules), nil
		}
		return newGroup(rules, func(r *Rule) bool { return r.leadIs >= inStream || r.leadIs == inSentHead && key.phase == Payload }), nil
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
	if s.profile = e.profiles[kind.packed()]; s.profile == nil {
		s.profile = &profile{kind: kind}
		e.profiles[kind.packed()] = s.profile
	}
}

// Groups are the rules of one phase that may apply to a scope.
type Groups struct {
	list  [3]*group
	phase Phase
	count uint8
	// HasHeads and HasBodies are set if Append, on a stream, also finds the leads of the rules for a head or a body in it.
	HasHeads, HasBodies bool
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
	found := Groups{phase: phase}
	found.add(e.general(phase, s))
	return found
}

// general returns the group of a phase other than Payload, or nil.
func (e *Engine) general(phase Phase, s *Scope) *group {
	p, i := s.profile, bits.TrailingZeros16(uint16(phase))
	if p.known&phase == 0 {
		p.known, p.groups[i] = p.known|phase, e.set.group(groupKey{p.kind, phase, noPorts, true})
	}
	return p.groups[i]
}

func (e *Engine) payloadGroups(s *Scope) Groups {
	p, busy := s.profile, len(busyPorts)
	general := groupKey{p.kind, Payload, noPorts, true}
	found := Groups{phase: Payload, HasHeads: general.hasHeads(), HasBodies: general.hasBodies()}
	for side, port := range [...]uint16{s.SourcePort, s.DestinationPort} {
		if i := slices.Index(busyPorts[:], port); i >= 0 && side == 1 == s.ToServer {
			general.ports[side], busy = int32(port), i
		} else if e.listed = e.set.forPort(e.listed[:0], e.set.byPort[side], port); len(e.listed) > 0 {
			own := groupKey{scopeKind{app: anyApp, proto: general.proto, toServer: s.ToServer}, Payload, noPorts, false}
			own.ports[side] = int32(port)
			g, known := e.groups[own]
			if !known {
				g = e.set.group(own)
				e.groups[own] = g
			}
			found.add(g)
		}
	}
	if p.knownPayload>>busy&1 == 0 {
		p.knownPayload, p.payload[busy] = p.knownPayload|1<<busy, e.set.group(general)
	}
	found.add(p.payload[busy])
	return found
}

// Warm builds the groups for some scopes now, so that the first packets need not wait for them.
func (s *Set) Warm(scopes []Scope) {
	inParallel(len(scopes), func(i int) {
		e := &Engine{set: s, groups: map[groupKey]*group{}, profiles: map[uint64]*profile{}}
		e.Prepare(&scopes[i])
		for phase := Opening; phase <= Event; phase <<= 1 {
			if scopes[i].App != 0 || phase <= Payload {
				e.Groups(phase, &scopes[i])
			}
		}
	})
}
