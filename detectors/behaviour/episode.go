package behaviour

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"weir/detectors/plugin"
)

const (
	// An episode ends when the host has been normal, or silent, for calmWindows.
	calmWindows = 12
	// What else shows within onsetWindows of a finding is part of it.
	onsetWindows = 3
	namedPeers   = 3
)

// episode is a stretch in which a host is anomalous, with the pauses in it.
type episode struct {
	Open bool
	// Covered says of each class for how many more windows it is no news.
	Covered [beacon + 1]uint8
	// Lasted runs from its start, Calm from its last anomalous window and Told from its last finding.
	Lasted, Calm, Told time.Duration
}

// follow returns a finding if an episode begins. So that one cannot hide another, an attack of
// another class is a new one, as is one that comes back after calmWindows while something else goes on.
func (p *profile) follow(a *assessment, passed time.Duration) *plugin.Finding {
	e, length := &p.Episode, time.Duration(a.window.Seconds)*time.Second
	e.Lasted, e.Calm, e.Told = e.Lasted+passed, e.Calm+passed, e.Told+passed
	if !e.Open || e.Calm > calmWindows*length {
		*e = episode{}
	}
	var over []int
	for j, excess := range a.excess {
		if excess > 1 {
			over = append(over, j)
		}
	}
	slices.SortStableFunc(over, func(i, j int) int { return cmp.Compare(a.excess[j], a.excess[i]) })
	for c, left := range e.Covered {
		e.Covered[c] = uint8(max(int(left)-int((passed+length/2)/length), 0))
	}
	// That an attack keeps a rhythm is no news, but a rhythm that outlasts it is.
	attacking := e.Covered[upload]+e.Covered[probing] > 0
	lead := slices.IndexFunc(over, func(j int) bool {
		c := measures[j].class
		return c != heavyUse && e.Covered[c] == 0 && (c != beacon || !attacking)
	})
	tell := len(over) > 0 && (!e.Open || lead >= 0 && e.Told > onsetWindows*length)
	for _, j := range over {
		if e.Calm = 0; tell || !attacking || measures[j].class != beacon || e.Covered[beacon] > 0 {
			e.Covered[measures[j].class] = calmWindows + 1
		}
	}
	if !tell {
		return nil
	}
	e.Open, e.Told = true, 0
	return p.finding(a, over, over[max(lead, 0)])
}

// finding words the measures that are over their tolerance. lead decides the class.
func (p *profile) finding(a *assessment, over []int, lead int) *plugin.Finding {
	length := time.Duration(a.window.Seconds) * time.Second
	f := &plugin.Finding{
		Class: Description().Threats[measures[lead].class].Class, Score: a.score(), Threshold: threshold,
		Episode: &plugin.Episode{Since: a.window.Start, Peers: p.mainPeers(a.window, lead)},
	}
	if lead == regular && len(f.Episode.Peers) > 0 {
		f.Episode.Since -= int64(p.Rhythms.of(f.Episode.Peers[0]).age().Truncate(length))
	} else if a.excess[lead]*float64(p.Tolerance[lead]) > float64(p.LastMiss[lead])*2/3 {
		// A miss that counts for that much was already there in the window before.
		f.Episode.Since -= int64(length)
	}
	for _, j := range over {
		measure := &plugin.Measure{Name: measures[j].name, Observed: a.observed[j], Expected: a.expected[j]}
		for _, packed := range p.Recent[:len(p.Recent)-1] {
			measure.Recent = append(measure.Recent, amountOf(j, unpack(packed[j])))
		}
		measure.Recent = append(measure.Recent, a.observed[j])
		f.Episode.Measures = append(f.Episode.Measures, measure)
		f.Reasons = append(f.Reasons, fmt.Sprintf("%s: %s in %s, where %s", measures[j].words, amountInWords(j, a.observed[j]), inWords(length), expectation(j, a.expected[j])))
	}
	for _, peer := range f.Episode.Peers {
		f.Reasons = append(f.Reasons, p.peerInWords(peer))
	}
	return f
}

// mainPeers returns those that have most to do with a measure.
func (p *profile) mainPeers(w *plugin.HostWindow, measure int) []*plugin.Peer {
	share := func(peer *plugin.Peer) uint64 {
		switch {
		case measure == bytesSent || measure == packetsSent:
			return peer.BytesSent
		case measure == bytesReceived || measure == packetsReceived:
			return peer.BytesReceived
		case measure == failed:
			return peer.Failed
		case measure == regular && !p.Rhythms.of(peer).steady(), measure == newPeers && !p.Known.isNew(peer):
			return 0
		}
		return peer.Connections
	}
	main := slices.SortedStableFunc(slices.Values(w.MainPeers), func(a, b *plugin.Peer) int { return cmp.Compare(share(b), share(a)) })
	main = main[:min(len(main), namedPeers)]
	if len(main) == 0 {
		return nil
	}
	most := share(main[0])
	return slices.DeleteFunc(main, func(peer *plugin.Peer) bool { return share(peer) <= most/20 })
}

func (p *profile) peerInWords(peer *plugin.Peer) string {
	address, _ := netip.AddrFromSlice(peer.Address)
	name := "peer " + address.String()
	if peer.Port > 0 {
		name += fmt.Sprint(" port ", peer.Port)
	}
	var facts []string
	if peer.Connections > 0 {
		facts = append(facts, english.Plural(int(peer.Connections), "connection", ""))
	}
	if r := p.Rhythms.of(peer); r.steady() {
		facts = append(facts, "one every "+inWords(time.Duration(r.Gap)*time.Millisecond))
	}
	if peer.Failed > 0 {
		facts = append(facts, fmt.Sprint(peer.Failed, " failed"))
	}
	return name + ": " + strings.Join(append(facts, humanize.Bytes(peer.BytesSent)+" sent", humanize.Bytes(peer.BytesReceived)+" received"), ", ")
}

func amountInWords(measure int, amount float64) string {
	if measure == bytesSent || measure == bytesReceived {
		return humanize.Bytes(uint64(amount))
	}
	return humanize.Commaf(amount)
}

func expectation(measure int, amount float64) string {
	if amount == 0 {
		return "next to none was expected"
	}
	return "about " + amountInWords(measure, amount) + " was expected"
}

func inWords(d time.Duration) string {
	if d < 2*time.Minute {
		return english.Plural(int(d.Round(time.Second)/time.Second), "second", "")
	}
	return english.Plural(int(d.Round(time.Minute)/time.Minute), "minute", "")
}
