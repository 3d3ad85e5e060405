package signature

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"
)

// test is a condition that reads no buffer.
type test func(*Context) bool

func init() {
	keywords["flow"] = (*parser).addFlow
	keywords["flags"], keywords["tcp.flags"] = (*parser).addFlags, (*parser).addFlags
	keywords["stream_size"] = (*parser).addStreamSize
	keywords["ip_proto"] = (*parser).addIPProto
	keywords["sameip"] = bare(func(p *parser) error {
		return p.addTest(anywhere, func(c *Context) bool { return c.Scope.Source == c.Scope.Destination })
	})
	keywords["app-layer-protocol"] = func(p *parser, value string) error {
		name, negated := cutNegation(strings.ToLower(value))
		set := apps[name]
		if set == 0 {
			return unknown(name)
		}
		if negated {
			set ^= anyApp
		}
		return p.require(needs{0, set, bothWays})
	}
	for names, field := range map[string]Field{
		"dsize": PayloadSize, "ttl": TTL, "id": IPID, "seq tcp.seq": TCPSeq, "ack tcp.ack": TCPAck, "window tcp.window": TCPWindow,
		"itype": ICMPType, "icode": ICMPCode, "icmp_id": ICMPID, "icmp_seq": ICMPSeq,
	} {
		for name := range strings.FieldsSeq(names) {
			keywords[name] = comparing(field, inPacket, count)
		}
	}
	keywords["flow.age"] = func(p *parser, value string) error {
		p.perPacket = true
		return comparing(FlowAge, anywhere, count)(p, value)
	}
	keywords["dns.opcode"] = comparing(DNSOpcode, needs{Event, apps["dns"], bothWays}, count)
	addTLSKeywords()
}

func (p *parser) addTest(n needs, t test) error {
	p.tests = append(p.tests, t)
	return p.require(n)
}

func (p *parser) testField(field Field, n needs, holds func(int64) bool) error {
	return p.addTest(n, func(c *Context) bool {
		value, ok := c.Subject.Number(field)
		return ok && holds(value)
	})
}

// comparing returns a keyword that compares a field with its value.
func comparing(field Field, n needs, read func(string) (int64, error)) keyword {
	return func(p *parser, value string) error {
		c, err := parseComparison(unquoted(value), read)
		return cmp.Or(err, p.testField(field, n, c.holds))
	}
}

func isEstablished(c *Context) bool {
	value, _ := c.Subject.Number(Established)
	return value != 0
}

func (p *parser) addFlow(value string) (err error) {
	p.perPacket = true
	for _, arg := range arguments(strings.ToLower(value)) {
		switch arg {
		case "to_server", "from_client":
			err = p.require(needs{0, anyApp, toServer})
		case "to_client", "from_server":
			err = p.require(needs{0, anyApp, toClient})
		case "established":
			p.tests = append(p.tests, isEstablished)
		case "not_established":
			p.tests, p.onlyHandshake = append(p.tests, func(c *Context) bool { return !isEstablished(c) }), true
		case "only_stream":
			p.streamOnly = true
		case "no_stream":
			p.packetOnly = true
		case "stateless":
		default:
			err = unknown(arg)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func flagBits(letters string) (set int64, err error) {
	for _, letter := range strings.NewReplacer("1", "C", "2", "E", "0", "").Replace(strings.ToUpper(letters)) {
		bit := strings.IndexRune("FSRPAUEC", letter)
		if bit < 0 {
			return 0, unknown(string(letter))
		}
		set |= 1 << bit
	}
	return set, nil
}

func (p *parser) addFlags(value string) error {
	const syn = 2
	text, ignoredText, _ := strings.Cut(strings.ReplaceAll(value, " ", ""), ",")
	letters := strings.Trim(text, "+*!")
	mode := strings.Replace(text, letters, "", 1)
	wanted, err := flagBits(letters)
	ignored, errIgnored := flagBits(ignoredText)
	holds, known := map[string]func(int64) bool{
		"":  func(flags int64) bool { return flags&^ignored == wanted },
		"+": func(flags int64) bool { return flags&^ignored&wanted == wanted },
		"*": func(flags int64) bool { return flags&^ignored&wanted != 0 },
		"!": func(flags int64) bool { return flags&^ignored&wanted != wanted },
	}[mode]
	if !known || letters == "" {
		return unknown(value)
	}
	p.onlyHandshake = p.onlyHandshake || wanted&syn != 0 && (mode == "" || mode == "+")
	return cmp.Or(err, errIgnored, p.testField(TCPFlags, inPacket, holds))
}

func (p *parser) addStreamSize(value string) error {
	side, rest, _ := strings.Cut(value, ",")
	side = strings.TrimSpace(side)
	if !slices.Contains([]string{"server", "client", "both", "either"}, side) {
		return unknown(side)
	}
	size, err := parseComparison(strings.ReplaceAll(rest, ",", ""), count)
	p.perPacket = true
	return cmp.Or(err, p.addTest(anywhere, func(c *Context) bool {
		client, ok := c.Subject.Number(ClientStream)
		server, _ := c.Subject.Number(ServerStream)
		return ok && (size.holds(client) && (side == "client" || side == "either") ||
			size.holds(server) && (side == "server" || side == "either" || side == "both" && size.holds(client)))
	}))
}

var protoNumbers = map[string]int64{"icmp": protoICMP, "igmp": 2, "tcp": protoTCP, "udp": protoUDP, "ipv6": 41, "gre": 47, "esp": 50, "ah": 51, "ipv6-icmp": protoICMPv6, "ospf": 89, "pim": 103, "sctp": protoSCTP}

func (p *parser) addIPProto(value string) error {
	proto, err := parseComparison(value, func(text string) (int64, error) {
		if n, known := protoNumbers[strings.ToLower(text)]; known {
			return n, nil
		}
		return number(text, 0, math.MaxUint8)
	})
	return cmp.Or(err, p.addTest(anywhere, func(c *Context) bool { return proto.holds(int64(c.Scope.Proto)) }))
}

func addTLSKeywords() {
	keywords["tls.subject"], keywords["tls.issuerdn"] = contentIn(CertSubject, false, false), contentIn(CertIssuer, false, false)
	keywords["tls.fingerprint"] = contentIn(CertFingerprint, true, true)
	keywords["tls_cert_notbefore"], keywords["tls_cert_notafter"] = comparing(CertNotBefore, inTLSAnswer, date), comparing(CertNotAfter, inTLSAnswer, date)
	for name, wanted := range map[string]bool{"tls_cert_expired": false, "tls_cert_valid": true} {
		keywords[name] = bare(func(p *parser) error {
			return p.addTest(inTLSAnswer, func(c *Context) bool {
				from, ok := c.Subject.Number(CertNotBefore)
				to, _ := c.Subject.Number(CertNotAfter)
				now := c.Now / int64(time.Second)
				return ok && (from <= now && now <= to) == wanted
			})
		})
	}
	versions := map[string]int64{
		"sslv2": 0x0002, "sslv3": 0x0300, "1.0": 0x0301, "1.1": 0x0302, "1.2": 0x0303, "1.3": 0x0304,
		"tls1.0": 0x0301, "tls1.1": 0x0302, "tls1.2": 0x0303, "tls1.3": 0x0304,
	}
	keywords["tls.version"] = oneOf(TLSVersion, versions, func(found, named int64) bool { return found == named })
	keywords["ssl_version"] = keywords["tls.version"]
	states := map[string]int64{"client_hello": 1, "server_hello": 2, "client_keyx": 4, "server_keyx": 8}
	keywords["ssl_state"] = oneOf(TLSState, states, func(found, named int64) bool { return found&named != 0 })
}

// oneOf returns a keyword that holds if a field of TLS is any that it names, or none that it names after "!".
func oneOf(field Field, names map[string]int64, is func(found, named int64) bool) keyword {
	return func(p *parser, value string) error {
		var wanted, unwanted []int64
		for _, arg := range arguments(strings.ReplaceAll(strings.ToLower(unquoted(value)), "|", ",")) {
			name, negated := cutNegation(arg)
			n, known := names[name]
			switch {
			case !known:
				return unknown(name)
			case negated:
				unwanted = append(unwanted, n)
			default:
				wanted = append(wanted, n)
			}
		}
		return p.testField(field, inTLS, func(found int64) bool {
			isFound := func(named int64) bool { return is(found, named) }
			return (wanted == nil || slices.ContainsFunc(wanted, isFound)) && !slices.ContainsFunc(unwanted, isFound)
		})
	}
}

func date(text string) (int64, error) {
	const layout = "2006-01-02T15:04:05"
	text = strings.Replace(strings.TrimSpace(text), " ", "T", 1)
	if t, err := time.Parse(layout[:min(len(text), len(layout))], text); err == nil && len(text) >= len("2006-01") {
		return t.Unix(), nil
	}
	return 0, errors.New("needs a date such as 2024-04-21")
}
