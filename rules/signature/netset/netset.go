// Package netset reads the address and port lists of rules, with their variables.
package netset

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"
	"slices"
)

// Value is an address or a port. IPv4 addresses have their place among the mapped IPv6 ones.
type Value struct{ high, low uint64 }

// Address returns an address as a Value.
func Address(a netip.Addr) Value {
	b := a.As16()
	return Value{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

// Port returns a port as a Value.
func Port(port uint16) Value { return Value{low: uint64(port)} }

// Less reports whether v comes before w.
func (v Value) Less(w Value) bool { return v.high < w.high || v.high == w.high && v.low < w.low }

func (v Value) compare(w Value) int {
	if v.high != w.high {
		return cmp.Compare(v.high, w.high)
	}
	return cmp.Compare(v.low, w.low)
}

func (v Value) after() Value {
	low, carry := bits.Add64(v.low, 1, 0)
	return Value{v.high + carry, low}
}

func (v Value) before() Value {
	low, borrow := bits.Sub64(v.low, 1, 0)
	return Value{v.high - borrow, low}
}

type span struct{ first, last Value }

var (
	allAddresses = span{last: Value{math.MaxUint64, math.MaxUint64}}
	allPorts     = span{last: Port(math.MaxUint16)}
)

// Set is a set of addresses or of ports. A nil Set holds all.
type Set struct {
	spans []span // in order, and apart
	size  uint64
}

// Has reports whether v is in the set.
func (s *Set) Has(v Value) bool {
	if s == nil {
		return true
	}
	low, high := 0, len(s.spans)
	for low < high {
		if middle := int(uint(low+high) / 2); s.spans[middle].last.Less(v) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low < len(s.spans) && !v.Less(s.spans[low].first)
}

// Size returns how many members the set has, or the largest uint64 if it has more, or all.
func (s *Set) Size() uint64 {
	if s == nil {
		return math.MaxUint64
	}
	return s.size
}

func newSet(spans []span) *Set {
	s := &Set{spans: slices.Clip(spans)}
	for _, r := range spans {
		sum, carry := bits.Add64(s.size, r.last.low-r.first.low, 1)
		if s.size = sum; carry != 0 || r.first.high != r.last.high {
			s.size = math.MaxUint64
			break
		}
	}
	return s
}

func merged(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return a.first.compare(b.first) })
	out := spans[:0]
	for _, r := range spans {
		if n := len(out) - 1; n < 0 || out[n].last.Less(r.first) && out[n].last.after() != r.first {
			out = append(out, r)
		} else if out[n].last.Less(r.last) {
			out[n].last = r.last
		}
	}
	return out
}

// complement takes merged spans.
func complement(spans []span, all span) (out []span) {
	next := all.first
	for _, r := range spans {
		if next.Less(r.first) {
			out = append(out, span{next, r.first.before()})
		}
		if r.last == all.last {
			return out
		}
		next = r.last.after()
	}
	return append(out, span{next, all.last})
}

// Index finds, among many sets, those that hold a value.
type Index[T any] struct {
	entries []indexEntry[T]
	// occupied has a bit for each port, and each IPv4 network of 16 bits, that an entry touches.
	occupied [1 << 16 / 64]uint64
}

var allIPv4 = span{Value{low: 0xffff << 32}, Value{low: 1<<48 - 1}}

// cell returns a value's bit in occupied, if it has one.
func (v Value) cell() (bit uint16, ok bool) {
	if v.low>>32 == allIPv4.first.low>>32 {
		return uint16(v.low >> 16), v.high == 0
	}
	return uint16(v.low), v.high|v.low>>16 == 0
}

func (x *Index[T]) occupy(r span) {
	for _, covered := range [...]span{allPorts, allIPv4} {
		if r.last.Less(covered.first) || covered.last.Less(r.first) {
			continue
		}
		first, _ := slices.MaxFunc([]Value{r.first, covered.first}, Value.compare).cell()
		last, _ := slices.MinFunc([]Value{r.last, covered.last}, Value.compare).cell()
		for bit := int(first); bit <= int(last); bit++ {
			x.occupied[bit/64] |= 1 << (bit % 64)
		}
	}
}

type indexEntry[T any] struct {
	span
	// reach is the highest value of this entry and all before it.
	reach Value
	item  T
}

// NewIndex returns an index of items by their sets, none of which is nil.
func NewIndex[T any](items []T, setOf func(T) *Set) *Index[T] {
	var entries []indexEntry[T]
	for _, item := range items {
		for _, r := range setOf(item).spans {
			entries = append(entries, indexEntry[T]{r, r.last, item})
		}
	}
	slices.SortFunc(entries, func(a, b indexEntry[T]) int { return a.first.compare(b.first) })
	for i := 1; i < len(entries); i++ {
		if entries[i].reach.Less(entries[i-1].reach) {
			entries[i].reach = entries[i-1].reach
		}
	}
	x := &Index[T]{entries: entries}
	for i := range entries {
		x.occupy(entries[i].span)
	}
	return x
}

// MayHold is false if no set holds v. It is much quicker than Lookup.
func (x *Index[T]) MayHold(v Value) bool {
	bit, ok := v.cell()
	return len(x.entries) > 0 && (!ok || x.occupied[bit/64]>>(bit%64)&1 != 0)
}

// Lookup appends the items whose sets hold v.
func (x *Index[T]) Lookup(found []T, v Value) []T {
	if !x.MayHold(v) {
		return found
	}
	low, high := 0, len(x.entries)
	for low < high {
		if middle := int(uint(low+high) / 2); v.Less(x.entries[middle].first) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	for i := low - 1; i >= 0 && !x.entries[i].reach.Less(v); i-- {
		if !x.entries[i].last.Less(v) {
			found = append(found, x.entries[i].item)
		}
	}
	return found
}
