package signature

import (
	"hash/maphash"
)

// BufferSet has a bit for each of some Buffers.
type BufferSet uint64

// With returns the set with more buffers in it.
func (s BufferSet) With(more ...Buffer) BufferSet {
	for _, b := range more {
		s |= 1 << b
	}
	return s
}

func (s BufferSet) has(b Buffer) bool { return s>>b&1 != 0 }

// AsSent holds the buffers of a head that mostly stand in its stream just as they are. An HTTP/1
// stream is searched for their leads too, so that one pass serves for all.
var AsSent = BufferSet(0).With(RawURI, RequestLine, Referer, Start, Headers, RawHeaders, Cookie, ContentLength,
	ResponseLine, StatusText, Location, RequestField, ResponseField)

// Outline is what is known of an HTTP message's head before any of its buffers is built.
type Outline struct {
	// Shape is the same for two heads only if these are: Method, Protocol, StatusCode, HeaderNames,
	// Host, UserAgent, Accept, AcceptEncoding, AcceptLanguage, Connection, ContentType and Server.
	// A few shapes make up most of traffic, so what follows from them is remembered.
	Shape []byte
	// Sent holds those of AsSent that stand in Stream. It must be empty unless the stream's Groups have HasHeads.
	Sent   BufferSet
	Stream *Window
}

// Survey appends the rules on a message's head and body that its head, which is the Subject, leaves
// possible. The outline is empty for a file that is in no HTTP message.
func (e *Engine) Survey(rules []*Rule, head *Outline) []*Rule {
	g := e.general(Head, e.Scope)
	if g == nil {
		return rules
	}
	var ofShape []*Rule
	if g.shaped != nil && len(head.Shape) > 0 {
		ofShape = e.recall(g.shaped, head.Shape)
	}
	e.beginRound()
	e.pick(ofShape)
	e.pickFromGroup(g, head.Sent)
	if head.Sent != 0 {
		e.pickFromStream(head.Stream, Head|Body|Content)
	}
	return append(rules, e.candidates...)
}

// InspectHead evaluates those of a Survey's rules that are of the phase Head or Message, except for those in done.
func (e *Engine) InspectHead(phase Phase, surveyed []*Rule, stream *Window, done []*Rule) {
	e.beginRound()
	for _, r := range surveyed {
		if r.phases&phase != 0 {
			e.pickOne(r)
		}
	}
	e.pickFromStream(stream, phase)
	e.evaluateCandidates(done)
}

// pickFromStream picks the rules of other phases whose leads were found in a stream.
func (e *Engine) pickFromStream(stream *Window, phases Phase) {
	for i := range stream.candidates {
		if r := stream.candidates[i].Rule; r.phases&phases != 0 {
			e.pickOne(r)
		}
	}
}

// recollection is the rules of a group that a shape with some hash leaves possible.
type recollection struct {
	hash  uint64
	rules []*Rule
}

// recall returns the rules of a group that the Subject's shape does not rule out.
func (e *Engine) recall(g *group, shape []byte) []*Rule {
	const slots = 1 << 13
	if e.recollections == nil {
		e.recollections = make([]recollection, slots)
		clear(e.recollections) // a fresh page that is read first has to be faulted in twice
	}
	hash := maphash.Bytes(g.seed, shape)
	slot := &e.recollections[hash%slots]
	if slot.hash == hash {
		return slot.rules
	}
	e.beginRound()
	e.pickFromGroup(g, 0)
	slot.hash, slot.rules = hash, slot.rules[:0]
	// What a flow may spend must not depend on what its worker remembers, so this has means of its own.
	flow, gaveUp := e.Context, e.GaveUp
	e.Memory, e.Now, e.Bytes = &e.noFlow, 0, uint64(len(shape))
	for _, r := range e.candidates {
		if e.GaveUp = 0; e.matchParts(e.set.conditionsOf(r).ofShape) || e.GaveUp != 0 {
			slot.rules = append(slot.rules, r)
		}
	}
	e.Context, e.GaveUp, e.noFlow = flow, gaveUp, Memory{}
	return slot.rules
}
