package signature

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// keywords holds how each keyword changes the rule being read. The files that implement them fill it.
var keywords = map[string]keyword{}

type keyword func(p *parser, value string) error

// bare returns a keyword that takes no value.
func bare(apply func(*parser) error) keyword {
	return func(p *parser, value string) error {
		if value != "" {
			return errors.New("takes no value")
		}
		return apply(p)
	}
}

// parser reads one rule.
type parser struct {
	*loader
	*Rule
	*conditions
	// folder is where the rule's file lies.
	folder string
	// needed is the phases that the keywords ask for.
	needed Phase
	// sticky is the buffer that new checks go to, and stickyName tells it from others.
	sticky     view
	stickyName string
	// stickyUnused is set until a chosen buffer has a check.
	stickyUnused bool
	// current is the sticky buffer's part, once it has one. latest got the latest check.
	current, latest *part
	// content is the latest content, which lies in contentPart.
	content     *content
	contentPart *part
	// decoding is the latest base64_decode.
	decoding  *decoding
	variables []string
	lookups   []*lookup

	// perPacket is set by keywords that can hold for one packet of a flow and not for the next.
	perPacket, packetOnly, streamOnly bool
	readsBits, writesBits             bool
	neededBit                         name
	classPriority                     uint32
}

// parse reads a rule. If it fails, it names the keyword at fault.
func (l *loader) parse(text, folder string) (p *parser, culprit string, err error) {
	p = &parser{loader: l, folder: folder, Rule: &Rule{GID: 1, apps: anyApp, directions: bothWays, text: withoutComment(text)}, conditions: &conditions{}}
	header, options, _ := strings.Cut(p.text, "(")
	if err := p.header(header); err != nil {
		return p, "header", err
	}
	options, closed := strings.CutSuffix(options, ")")
	if !closed {
		return p, "header", errors.New("the options must stand in round brackets, which end the line")
	}
	for options != "" {
		var name, value string
		if name, value, options = cutOption(options); name == "" && value == "" {
			continue
		}
		apply, known := keywords[name]
		if !known {
			return p, name, errors.New("this keyword is not supported")
		}
		if err := apply(p, value); err != nil {
			return p, name, err
		}
	}
	if p.SID == 0 {
		return p, "sid", errors.New("is missing")
	}
	return p, "rule", p.finish()
}

func (p *parser) header(text string) (err error) {
	var words [7]string
	for i := range words {
		words[i], text = cutWord(text)
	}
	if slices.Contains([]string{"var", "ipvar", "portvar"}, words[0]) {
		return errors.New("variables belong in the setting rules.variables")
	}
	if words[6] == "" || text != "" {
		return errors.New("a rule begins like: alert tcp $HOME_NET any -> any 80 (")
	}
	action := strings.ToLower(words[0])
	if slices.Contains([]string{"rejectsrc", "rejectdst", "rejectboth"}, action) {
		action = "reject"
	}
	index := slices.Index(actionNames[:], action)
	if index < 0 {
		return fmt.Errorf("%.40q is not alert, pass, drop or reject", words[0])
	}
	p.Action = Action(index)
	if p.eitherWay = words[4] == "<>"; !p.eitherWay && words[4] != "->" {
		return fmt.Errorf("the direction %.40q is not -> or <>", words[4])
	}
	for i, e := range []*end{&p.source, &p.destination} {
		if e.addresses, err = p.lists.Addresses(words[2+3*i]); err != nil {
			return err
		}
		if e.ports, err = p.lists.Ports(words[3+3*i]); err != nil {
			return err
		}
	}
	return p.protocol(strings.ToLower(words[1]))
}

var transports = map[string]uint8{
	"ip": 0, "pkthdr": 0, "ipv4": 0, "ip4": 0, "ipv6": 0, "ip6": 0, "tcp": protoTCP, "tcp-pkt": protoTCP, "tcp-stream": protoTCP,
	"udp": protoUDP, "icmp": protoICMP, "icmpv6": protoICMPv6, "sctp": protoSCTP,
}

func (p *parser) protocol(name string) error {
	proto, isTransport := transports[name]
	if !isTransport {
		if p.apps = apps[name]; p.apps == 0 {
			return fmt.Errorf("the protocol %.40q is not supported", name)
		}
		return nil
	}
	p.proto, p.packetOnly, p.streamOnly = proto, name == "tcp-pkt", name == "tcp-stream"
	if version := name[len(name)-1]; proto == 0 && (version == '4' || version == '6') {
		p.tests = append(p.tests, func(c *Context) bool { return c.Scope.IPv6 == (version == '6') })
	}
	return nil
}

func (p *parser) require(n needs) error {
	p.needed |= n.phase
	if p.apps &= n.apps; p.apps == 0 {
		return errors.New("is for another protocol than the rest of the rule")
	}
	if p.directions &= n.directions; p.directions == 0 {
		return errors.New("is for the other direction than the rest of the rule")
	}
	return nil
}

var errUnusedBuffer = errors.New("a buffer is chosen, but nothing is looked for in it")

func (p *parser) selectBuffer(b Buffer, n needs) error {
	if p.stickyUnused {
		return errUnusedBuffer
	}
	p.sticky, p.stickyName, p.current, p.latest, p.stickyUnused = view{buffer: b}, "", nil, nil, b != Raw
	if b == Raw {
		return nil
	}
	return p.require(n)
}

func (p *parser) addTransform(name string, t transform) error {
	if p.sticky.buffer == Raw || p.current != nil && p.current.view == nil {
		return errors.New("must follow the name of a buffer")
	}
	p.sticky.transforms, p.stickyName = append(slices.Clip(p.sticky.transforms), t), p.stickyName+name+";"
	p.current, p.stickyUnused = nil, true
	return nil
}

// partFor returns the part that holds the checks on a view.
func (p *parser) partFor(v view, name string) *part {
	shared := p.view(v, name)
	if i := slices.IndexFunc(p.parts, func(other *part) bool { return other.view == shared }); i >= 0 && !buffers[v.buffer].repeats {
		return p.parts[i]
	}
	p.parts = append(p.parts, &part{view: shared})
	return p.parts[len(p.parts)-1]
}

func (p *parser) plainPart(b Buffer) *part { return p.partFor(view{buffer: b}, "") }

// add puts a check in the sticky buffer.
func (p *parser) add(c check) {
	if p.current == nil {
		p.current = p.partFor(p.sticky, p.stickyName)
	}
	p.stickyUnused = false
	p.addTo(p.current, c)
}

// addAfter is add, except that a relative check follows a content that a modifier has moved.
func (p *parser) addAfter(c check, relative bool) {
	if relative && p.latest != nil && p.sticky.buffer == Raw {
		p.addTo(p.latest, c)
	} else {
		p.add(c)
	}
}

func (p *parser) addTo(target *part, c check) {
	target.checks, p.latest = append(target.checks, c), target
}

func (p *parser) finish() error {
	if p.stickyUnused {
		return errUnusedBuffer
	}
	p.parts = slices.DeleteFunc(p.parts, func(t *part) bool { return len(t.checks) == 0 })
	for _, t := range p.parts {
		p.needed |= buffers[t.view.buffer].phase
		if err := t.link(); err != nil {
			return err
		}
		if t.view == &p.plainViews[Host] && slices.ContainsFunc(t.checks, needsCapitals) {
			return errors.New("http.host is in lower case, so a content with capitals needs nocase")
		}
		p.looksAhead = p.looksAhead || t.looksAhead()
	}
	p.Priority = cmp.Or(p.Priority, p.classPriority, defaultPriority)
	if err := cmp.Or(p.choosePhases(), p.finishLimits()); err != nil {
		return err
	}
	p.chooseLead()
	if p.AwaitsFile() {
		isName := func(t *part) bool { return t.view.buffer == FileName }
		p.file.parts = slices.DeleteFunc(slices.Clone(p.parts), func(t *part) bool { return !isName(t) })
		p.parts = slices.DeleteFunc(p.parts, isName)
	}
	// The lead is known to be there, so the other parts decide sooner. Bodies and regular expressions cost most.
	cost := func(t *part) int {
		switch {
		case t.hasRegexp:
			return 4
		case buffers[t.view.buffer].phase&(Payload|Body|Content) != 0:
			return 3
		case t.view == p.leadView || t.view.buffer == Start || t.view.buffer == Headers:
			return 2
		case t.view.buffer != Method && t.view.buffer != StatusCode:
			return 1
		}
		return 0
	}
	if p.variables == nil {
		slices.SortStableFunc(p.parts, func(a, b *part) int { return cost(a) - cost(b) })
	}
	return nil
}

func needsCapitals(c check) bool {
	content, ok := c.(*content)
	return ok && !content.negated && string(AppendLower(nil, []byte(content.Text))) != content.Text
}

func (p *parser) choosePhases() error {
	const ofHTTP, ofFiles = Head | Body, Content | File
	has := func(phases Phase) bool { return p.needed&phases != 0 }
	if has(File) && p.file == nil {
		p.file = &fileConditions{}
	}
	switch {
	case (has(Header) || p.packetOnly) && has(ofHTTP|ofFiles|Event):
		return errors.New("conditions on a packet cannot be mixed with those on a protocol's messages")
	case has(Body) && has(ofFiles), has(Event) && has(ofFiles):
		return errors.New("its buffers are never at hand together")
	case p.Models != nil && (has(Header|Event) || has(Payload) && !has(ofHTTP|ofFiles)):
		return errors.New("models judge requests and files, so ml keywords need HTTP or file buffers, or none")
	case p.Models != nil && (p.effects != nil || p.shared != nil):
		return errors.New("models answer later than flowbits, xbits and datasets change, so ml keywords cannot be mixed with them")
	case has(Body):
		p.phases = Body
	case has(Content):
		p.phases = Content
	case has(File):
		p.phases = File
	case p.Models != nil:
		p.phases = Head | File
	case has(Head) && has(Payload):
		p.phases = Head | Message
	case has(Head):
		p.phases = Head
	case has(Payload):
		p.phases = Payload
		p.packetOnly = p.packetOnly || has(Header)
		p.onStream = !p.packetOnly
		p.onPacket = p.packetOnly || !p.streamOnly && slices.ContainsFunc(p.parts, (*part).isAnchored)
	case has(Event):
		p.phases = Event
	case has(Header) || p.perPacket || p.readsBits:
		p.phases = Header
	default:
		p.phases = Opening
	}
	return nil
}
