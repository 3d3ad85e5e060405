package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// HomeNet is the networks that the sensor guards, each an address or a prefix. One that
// begins with "!" is an exception to the others. "any" stands for every address.
type HomeNet []string

func defaultHomeNet() HomeNet { return HomeNet{"192.168.0.0/16", "10.0.0.0/8", "172.16.0.0/12"} }

// Set reads a list with commas or spaces, with or without Suricata's brackets.
func (h *HomeNet) Set(text string) error {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "[") {
		text = strings.TrimSuffix(text[1:], "]")
	}
	*h = strings.Fields(strings.ReplaceAll(text, ",", " "))
	_, _, err := h.Prefixes()
	return err
}

func (h *HomeNet) String() string { return strings.Join(*h, ",") }

// Type names the flag's value in help.
func (*HomeNet) Type() string { return "networks" }

// UnmarshalYAML takes a list, or one text as Set does.
func (h *HomeNet) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(h))
	}
	_ = h.Set(node.Value) // validation names the line
	return nil
}

// Prefixes returns the networks that are home, and the exceptions to them.
func (h HomeNet) Prefixes() (home, except []netip.Prefix, err error) {
	for _, entry := range h {
		text, negated := strings.CutPrefix(entry, "!")
		if strings.EqualFold(entry, "any") {
			home = append(home, netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0))
			continue
		}
		prefix, err := netip.ParsePrefix(text)
		if address, bad := netip.ParseAddr(text); bad == nil {
			prefix = netip.PrefixFrom(address, address.BitLen())
		} else if err != nil {
			return nil, nil, fmt.Errorf("%q is not an address or a network such as 10.0.0.0/8", entry)
		}
		if negated {
			except = append(except, prefix.Masked())
		} else {
			home = append(home, prefix.Masked())
		}
	}
	if len(home) == 0 {
		return nil, nil, fmt.Errorf("%q names no network", h.String())
	}
	return home, except, nil
}

func (h HomeNet) validate(v *validator) {
	_, _, err := h.Prefixes()
	v.require(err == nil, "home-net", fmt.Sprint(err))
}

// Matcher returns a function that tells whether an address is at home. h must be valid.
func (h HomeNet) Matcher() func(netip.Addr) bool {
	home, except, _ := h.Prefixes()
	home, except = outermost(home), outermost(except)
	return func(address netip.Addr) bool { return holds(home, address) && !holds(except, address) }
}

// outermost returns, in order, the networks that lie in no other.
func outermost(networks []netip.Prefix) (kept []netip.Prefix) {
	slices.SortFunc(networks, netip.Prefix.Compare)
	for _, network := range networks {
		if len(kept) == 0 || !kept[len(kept)-1].Overlaps(network) {
			kept = append(kept, network)
		}
	}
	return kept
}

// holds takes the result of outermost.
func holds(networks []netip.Prefix, address netip.Addr) bool {
	after, first := slices.BinarySearchFunc(networks, address, func(network netip.Prefix, address netip.Addr) int { return network.Addr().Compare(address) })
	return first || after > 0 && networks[after-1].Contains(address)
}
