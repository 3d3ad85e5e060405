package netset

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func parser(t *testing.T, home string) *Parser {
	t.Helper()
	p, err := NewParser(home, map[string]string{"$web_ports": "80, 8000:8010"})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestListsHoldWhatTheySay(t *testing.T) {
	p := parser(t, "[10.0.0.0/8,!10.1.0.0/16,fd00::/8]")
	for _, c := range [][3]string{
		{"$HOME_NET", "10.0.0.0 10.255.255.255 fd12::1", "10.1.2.3 11.0.0.0 fe00::"},
		{"$EXTERNAL_NET", "10.1.2.3 9.255.255.255 ::1", "10.2.0.0 fd00::"},
		{"[!1.1.1.1, !2.2.2.2]", "1.1.1.2", "1.1.1.1 2.2.2.2"},
		{"![1.0.0.0/255.0.0.0,![1.1.1.1-1.1.1.9]]", "1.1.1.9 2.0.0.0", "1.1.1.10"},
		{"$WEB_PORTS", "80 8010", "81 8011"},
		{"[1024:,!2000:2999,:1]", "0 1 1024 3000 65535", "2 2000 2999"},
	} {
		set, err := p.Addresses(c[0])
		if err != nil {
			set, err = p.Ports(c[0])
		}
		if err != nil {
			t.Fatal(err)
		}
		for i, members := range c[1:] {
			for member := range strings.FieldsSeq(members) {
				port, _ := strconv.Atoi(member)
				v := Port(uint16(port))
				if address, err := netip.ParseAddr(member); err == nil {
					v = Address(address)
				}
				if set.Has(v) != (i == 0) {
					t.Errorf("%s is wrong about %s", c[0], member)
				}
			}
		}
	}
}

func TestBadListsAreRefused(t *testing.T) {
	p := parser(t, "10.0.0.0/8")
	for _, text := range []string{"", "!any", "$NONE", "[1.1.1.1", "1.1.1.1/33", "2.2.2.2-1.1.1.1", "[1.1.1.1,!1.0.0.0/8]", "80"} {
		if _, err := p.Addresses(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	if _, err := NewParser("any", map[string]string{"A": "[$A,$A]"}); err == nil {
		t.Error("a variable may name itself")
	}
}

func TestAllIsExternalIfAllIsHome(t *testing.T) {
	if set, err := parser(t, "any").Addresses("$EXTERNAL_NET"); set != nil || err != nil {
		t.Error(set, err)
	}
}

func TestIndexFindsNestedNetworks(t *testing.T) {
	p := parser(t, "any")
	index := NewIndex([]string{"1.0.0.0/8", "[1.1.1.1,2.2.2.2]", "1.2.0.0/16"}, func(text string) *Set {
		set, _ := p.Addresses(text)
		return set
	})
	if got := index.Lookup(nil, Address(netip.MustParseAddr("1.2.3.4"))); !slices.Equal(got, []string{"1.2.0.0/16", "1.0.0.0/8"}) {
		t.Error(got)
	}
}

func FuzzList(f *testing.F) {
	f.Add("![1.0.0.0/255.0.0.0,![1.1.1.1-1.1.1.9],fd00::/8,$HOME_NET]", uint64(0), uint64(0xffff01010105))
	f.Add("[1024:,!2000:2999,:1,$WEB_PORTS]", uint64(0), uint64(2500))
	f.Fuzz(func(t *testing.T, text string, high, low uint64) {
		if strings.Contains(text, "%") {
			return // an address's zone may hold a bracket
		}
		p := parser(t, "10.0.0.0/8")
		for v, read := range map[Value]func(string) (*Set, error){{high, low}: p.Addresses, Port(uint16(low)): p.Ports} {
			set, err := read(text)
			if others, errOthers := read("![" + text + "]"); err == nil && errOthers == nil && set.Has(v) == others.Has(v) {
				t.Errorf("%v is in both or neither of %q and its negation", v, text)
			}
		}
	})
}
