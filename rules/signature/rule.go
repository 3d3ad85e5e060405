// Package signature reads rules in Suricata's language and matches them on plain buffers.
//
// Load gives a Set, which all goroutines share. Each has its own Engine, which picks the
// Group of rules that apply to a flow's direction, looks for one string of each rule, and
// evaluates only the rules whose string it found. Data that comes in pieces goes through a Window.
package signature

import (
	"strings"
	"sync/atomic"

	"weir/rules/signature/netset"
)

// Action is what a rule does when it matches.
type Action uint8

// The actions of rules, in the order in which their rules are evaluated.
const (
	Pass Action = iota
	Drop
	Reject
	Alert
)

var actionNames = [...]string{"pass", "drop", "reject", "alert"}

func (a Action) String() string { return actionNames[a] }

// Blocks reports whether the action stops traffic inline.
func (a Action) Blocks() bool { return a == Drop || a == Reject }

// Phase is a moment at which rules are evaluated. Phases add up to a set.
type Phase uint16

// The phases.
const (
	// Opening is a direction's first packet, and the first after its protocol is known.
	Opening Phase = 1 << iota
	// Header is every packet, for rules that do not read its payload.
	Header
	// Payload is packets' payloads and TCP streams.
	Payload
	// Head is the head of an HTTP message.
	Head
	// Message is the end of an HTTP message's body, for rules that read its head and its raw stream.
	Message
	// Body is a request's body.
	Body
	// Content is a file's bytes, and File is its end.
	Content
	File
	// Event is a message of DNS, TLS or SSH.
	Event
	phaseCount = iota
)

// App is a set of application protocols.
type App uint16

var apps = func() map[string]App {
	known := map[string]App{}
	for i, name := range strings.Fields("http1 http2 tls dns ftp ftp-data tftp smtp imap pop3 smb ssh failed") {
		known[name] = 1 << i
	}
	known["http"], known["ssl"] = known["http1"]|known["http2"], known["tls"]
	return known
}()

// AppNamed returns the protocols that rules call name, or 0.
func AppNamed(name string) App { return apps[name] }

const anyApp = ^App(0)

type directions uint8

const (
	toServer directions = 1 << iota
	toClient
	bothWays = toServer | toClient
)

// The IP protocols that rules name.
const (
	protoICMP   = 1
	protoTCP    = 6
	protoUDP    = 17
	protoICMPv6 = 58
	protoSCTP   = 132
)

// Scope is one direction of a flow. Engine.Prepare must be called on it after each change.
type Scope struct {
	Source, Destination         netset.Value
	SourcePort, DestinationPort uint16
	Proto                       uint8
	IPv6, ToServer              bool
	// App is 0 while the protocol is not known.
	App App
	// classes says which of the Set's common address lists hold the source and the destination.
	classes [2]uint8
	profile *profile
}

// Forget undoes Engine.Prepare, for an Engine of another Set.
func (s *Scope) Forget() { s.classes, s.profile = [2]uint8{}, nil }

func (s *Scope) direction() directions {
	if s.ToServer {
		return toServer
	}
	return toClient
}

// end is the addresses and ports on one side of a rule's arrow.
type end struct{ addresses, ports *netset.Set }

func (e *end) has(address netset.Value, port uint16) bool {
	return e.ports.Has(netset.Port(port)) && e.addresses.Has(address)
}

// Rule is one signature. It does not change once it is loaded.
type Rule struct {
	// index is the rule's place in the order of evaluation.
	index      int32
	phases     Phase
	apps       App
	directions directions
	// proto is 0 for any. protoICMP also stands for ICMPv6.
	proto     uint8
	eitherWay bool
	// onPacket and onStream say what a rule of the Payload phase reads in TCP.
	onPacket, onStream bool
	// looksAhead is set if more data could undo a match.
	looksAhead bool
	// onlyHandshake is set if no packet of an established flow can match.
	onlyHandshake bool
	Action        Action
	leadIs        leadKind

	source, destination end
	// compiled is nil for most rules until they are first evaluated.
	compiled atomic.Pointer[conditions]
	// file holds what is known only at a file's end.
	file    *fileConditions
	effects []func(*Memory)
	shared  *sharedSteps
	// lead is the content that the prefilter looks for, or nil.
	lead     *content
	leadView *view
	// leadBit, if set, is a flowbit that stands in for the lead.
	leadBit name

	// Models is nil unless a hit counts only if the subject's findings agree.
	Models *ModelConditions
	// Silent is set if the rule raises no alert, and Stores if it keeps the file.
	Silent, Stores bool
	// Limits are applied by a Limiter to the rule's alerts.
	Limits []Limit

	GID, SID, Rev uint32
	Message       string
	Category      string
	Priority      uint32
	// Target is empty, "src_ip" or "dest_ip".
	Target  string
	text    string
	details atomic.Pointer[details]
}

// conditions are most of a rule's memory, which the collector would have to go through again and again.
type conditions struct {
	tests []test
	parts []*part
	// ofShape holds the parts that a head's shape alone decides.
	ofShape []*part
}

func (s *Set) conditionsOf(r *Rule) *conditions {
	if known := r.compiled.Load(); known != nil {
		return known
	}
	again, _, _ := s.loader.parse(r.text, "") // it has been read without fault
	r.compiled.CompareAndSwap(nil, again.conditions)
	return r.compiled.Load()
}

type details struct {
	metadata   map[string][]string
	references []string
}

// Details returns the rule's metadata and references, which must not be changed.
func (r *Rule) Details() (metadata map[string][]string, references []string) {
	d := r.details.Load()
	if d == nil {
		d = readDetails(r.text)
		r.details.Store(d)
	}
	return d.metadata, d.references
}

func readDetails(rule string) *details {
	d := &details{}
	_, options, _ := strings.Cut(rule, "(")
	for rest := strings.TrimSuffix(options, ")"); rest != ""; {
		var name, value string
		switch name, value, rest = cutOption(rest); name {
		case "reference":
			d.references = append(d.references, value)
		case "metadata":
			if d.metadata == nil {
				d.metadata = map[string][]string{}
			}
			for _, entry := range arguments(value) {
				if key, text := cutWord(entry); text != "" {
					d.metadata[key] = append(d.metadata[key], text)
				}
			}
		}
	}
	return d
}

// AwaitsFile reports whether a hit in a file's content counts only if Engine.Confirm agrees.
func (r *Rule) AwaitsFile() bool { return r.file != nil && r.phases == Content }

// PassesFlow reports whether the rule ends the inspection of the whole flow, not only of a packet.
func (r *Rule) PassesFlow() bool {
	return r.Action == Pass && r.Models == nil && r.phases != Header && (r.phases != Payload || r.onStream || r.apps != anyApp)
}

// suits reports whether the rule is for a scope's protocols and direction.
func (r *Rule) suits(s *Scope) bool {
	return r.directions&s.direction() != 0 && (r.apps == anyApp || r.apps&s.App != 0) &&
		(r.proto == 0 || r.proto == s.Proto || r.proto == protoICMP && s.Proto == protoICMPv6)
}

// covers reports whether the rule is for a scope's addresses and ports.
func (r *Rule) covers(s *Scope) bool {
	if s.Proto != protoTCP && s.Proto != protoUDP && s.Proto != protoSCTP && (r.source.ports != nil || r.destination.ports != nil) {
		return false
	}
	return r.destination.has(s.Destination, s.DestinationPort) && r.source.has(s.Source, s.SourcePort) ||
		r.eitherWay && r.source.has(s.Destination, s.DestinationPort) && r.destination.has(s.Source, s.SourcePort)
}

func byIndex(a, b *Rule) int { return int(a.index - b.index) }
