package netset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
)

// defaults are the variables of Suricata's sample configuration, but for HOME_NET.
var defaults = map[string]string{
	"EXTERNAL_NET": "!$HOME_NET", "AIM_SERVERS": "$EXTERNAL_NET",
	"HTTP_SERVERS": "$HOME_NET", "SMTP_SERVERS": "$HOME_NET", "SQL_SERVERS": "$HOME_NET", "DNS_SERVERS": "$HOME_NET",
	"TELNET_SERVERS": "$HOME_NET", "DC_SERVERS": "$HOME_NET", "DNP3_SERVER": "$HOME_NET", "DNP3_CLIENT": "$HOME_NET",
	"MODBUS_CLIENT": "$HOME_NET", "MODBUS_SERVER": "$HOME_NET", "ENIP_CLIENT": "$HOME_NET", "ENIP_SERVER": "$HOME_NET",
	"HTTP_PORTS": "80", "SHELLCODE_PORTS": "!80", "ORACLE_PORTS": "1521", "SSH_PORTS": "22", "DNP3_PORTS": "20000",
	"MODBUS_PORTS": "502", "FILE_DATA_PORTS": "[$HTTP_PORTS,110,143]", "FTP_PORTS": "21", "GENEVE_PORTS": "6081",
	"VXLAN_PORTS": "4789", "TEREDO_PORTS": "3544", "SIP_PORTS": "[5060,5061]",
}

// Parser reads lists. Equal texts give the same Set. It is safe for concurrent use.
type Parser struct {
	variables        map[string]string
	addresses, ports domain
}

type domain struct {
	all   span
	parse func(string) (span, error)
	known sync.Map
}

// NewParser returns a Parser that knows HOME_NET as home, and variables beside the usual ones.
func NewParser(home string, variables map[string]string) (*Parser, error) {
	p := &Parser{variables: maps.Clone(defaults), addresses: domain{all: allAddresses, parse: parseAddresses}, ports: domain{all: allPorts, parse: parsePorts}}
	p.variables["HOME_NET"] = home
	set, err := p.Addresses("$HOME_NET")
	if err != nil {
		return nil, err
	}
	if set == nil {
		// Nothing would be external, and most rules could never match.
		p.variables["EXTERNAL_NET"] = "any"
	}
	for name, value := range variables {
		p.variables[strings.ToUpper(strings.TrimPrefix(name, "$"))] = value
	}
	for name, value := range variables {
		_, asAddresses := p.Addresses(value)
		if _, asPorts := p.Ports(value); asAddresses != nil && asPorts != nil {
			if strings.Contains(strings.ToUpper(name), "PORT") {
				asAddresses = asPorts
			}
			return nil, fmt.Errorf("variable %s: %w", name, asAddresses)
		}
	}
	return p, nil
}

// Addresses reads a list of addresses, networks and ranges.
func (p *Parser) Addresses(text string) (*Set, error) { return p.set(&p.addresses, text) }

// Ports reads a list of ports and ranges.
func (p *Parser) Ports(text string) (*Set, error) { return p.set(&p.ports, text) }

func (p *Parser) set(d *domain, text string) (*Set, error) {
	if known, ok := d.known.Load(text); ok {
		return known.(*Set), nil
	}
	r := reading{variables: p.variables, domain: d}
	spans, err := r.list(text, 0)
	if err != nil {
		return nil, err
	}
	if len(spans) == 0 {
		return nil, fmt.Errorf("%.60q leaves nothing to match", text)
	}
	var set *Set
	if spans[0] != d.all {
		set = newSet(spans)
	}
	known, _ := d.known.LoadOrStore(text, set)
	return known.(*Set), nil
}

type reading struct {
	variables map[string]string
	*domain
	expansions int
}

// list returns what the plain items hold, or all if there are none, less what the negated ones hold.
func (r *reading) list(text string, depth int) ([]span, error) {
	const maxDepth, maxExpansions = 32, 10000
	if depth > maxDepth || r.expansions > maxExpansions {
		return nil, errors.New("lists or variables are nested too deeply, or a variable names itself")
	}
	var included, excluded []span
	plain := false
	for more := true; more; {
		var item string
		item, text, more = cutItem(text)
		item, negated := cutNegation(item)
		spans, err := r.item(item, depth)
		if err != nil {
			return nil, err
		}
		if negated {
			excluded = append(excluded, spans...)
		} else {
			included, plain = append(included, spans...), true
		}
	}
	if plain && excluded == nil {
		return merged(included), nil
	}
	if plain {
		excluded = append(excluded, complement(merged(included), r.all)...)
	}
	return complement(merged(excluded), r.all), nil
}

func cutNegation(item string) (bare string, negated bool) {
	for item = strings.TrimSpace(item); strings.HasPrefix(item, "!"); item = strings.TrimSpace(item[1:]) {
		negated = !negated
	}
	return item, negated
}

func cutItem(text string) (item, rest string, more bool) {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '[':
			depth++
		case ']':
			depth--
		case ',':
			if depth == 0 {
				return text[:i], text[i+1:], true
			}
		}
	}
	return text, "", false
}

func (r *reading) item(text string, depth int) ([]span, error) {
	switch {
	case strings.EqualFold(text, "any"):
		return []span{r.all}, nil
	case strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]"):
		return r.list(text[1:len(text)-1], depth+1)
	case strings.HasPrefix(text, "$"):
		value, known := r.variables[strings.ToUpper(text[1:])]
		if !known {
			return nil, fmt.Errorf("the variable %.60q is not set; set it under rules.variables", text)
		}
		r.expansions++
		return r.list(value, depth+1)
	}
	one, err := r.parse(text)
	return []span{one}, err
}

func parsePorts(text string) (span, error) {
	first, last, isRange := strings.Cut(text, ":")
	if isRange {
		first, last = cmp.Or(strings.TrimSpace(first), "0"), cmp.Or(strings.TrimSpace(last), "65535")
	} else {
		last = first
	}
	low, errLow := strconv.ParseUint(first, 10, 16)
	high, errHigh := strconv.ParseUint(last, 10, 16)
	if errLow != nil || errHigh != nil || high < low {
		return span{}, fmt.Errorf("%.60q is not a port or a range such as 1024:2048", text)
	}
	return span{Port(uint16(low)), Port(uint16(high))}, nil
}

func parseAddresses(text string) (span, error) {
	if first, last, isRange := strings.Cut(text, "-"); isRange {
		low, errLow := netip.ParseAddr(first)
		high, errHigh := netip.ParseAddr(last)
		if errLow == nil && errHigh == nil && low.Is4() == high.Is4() && !high.Less(low) {
			return span{Address(low), Address(high)}, nil
		}
	} else if !strings.Contains(text, "/") {
		if address, err := netip.ParseAddr(text); err == nil {
			return span{Address(address), Address(address)}, nil
		}
	} else if prefix, err := netip.ParsePrefix(withBitCount(text)); err == nil {
		first, free := Address(prefix.Masked().Addr()), prefix.Addr().BitLen()-prefix.Bits()
		ones := func(count int) uint64 { return ^(math.MaxUint64 << max(count, 0)) }
		return span{first, Value{first.high | ones(free-64), first.low | ones(free)}}, nil
	}
	return span{}, fmt.Errorf("%.60q is not an address, a network or a range", text)
}

// withBitCount turns 10.0.0.0/255.0.0.0 into 10.0.0.0/8.
func withBitCount(text string) string {
	address, suffix, _ := strings.Cut(text, "/")
	if mask := net.ParseIP(suffix).To4(); mask != nil {
		if ones, size := net.IPMask(mask).Size(); size > 0 {
			return address + "/" + strconv.Itoa(ones)
		}
	}
	return text
}
