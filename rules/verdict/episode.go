package verdict

import (
	"fmt"
	"net/netip"
	"time"

	"weir/detectors/plugin"
)

// Episode is how a host differs from itself, as it is logged.
type Episode struct {
	Since    time.Time `json:"since"`
	Measures []Measure `json:"measures"`
	Peers    []Peer    `json:"peers,omitempty"`
	Download *Download `json:"download,omitempty"`
}

// Measure is one thing that is counted of a host.
type Measure struct {
	Name     string    `json:"name"`
	Observed float64   `json:"observed"`
	Expected float64   `json:"expected"`
	Recent   []float64 `json:"recent,omitempty"`
}

// Peer is a host's flows with one address, on one server port.
type Peer struct {
	Address       netip.Addr `json:"ip"`
	Port          uint16     `json:"port"`
	Protocol      uint8      `json:"proto"`
	Connections   uint64     `json:"connections"`
	Failed        uint64     `json:"failed"`
	BytesSent     uint64     `json:"bytes_sent"`
	BytesReceived uint64     `json:"bytes_received"`
}

// Download is an alert on a file that a host received.
type Download struct {
	Time   time.Time `json:"timestamp"`
	FlowID uint64    `json:"flow_id"`
	SID    uint32    `json:"signature_id"`
	SHA256 string    `json:"sha256"`
}

func episodeOf(found *plugin.Episode) *Episode {
	if found == nil {
		return nil
	}
	e := &Episode{Since: time.Unix(0, found.Since)}
	for _, m := range found.Measures {
		e.Measures = append(e.Measures, Measure{m.Name, m.Observed, m.Expected, m.Recent})
	}
	for _, p := range found.Peers {
		address, _ := netip.AddrFromSlice(p.Address)
		e.Peers = append(e.Peers, Peer{address, uint16(p.Port), uint8(p.Protocol), p.Connections, p.Failed, p.BytesSent, p.BytesReceived})
	}
	return e
}

// MainPeer returns the peer that an alert on a host names first, or the zero Peer.
func (a *Alert) MainPeer() Peer {
	if e := a.Evidence[0].Episode; e != nil && len(e.Peers) > 0 {
		return e.Peers[0]
	}
	return Peer{}
}

// LinkDownload gives an alert on a host the worst severity, since the host has received a flagged file.
func (a *Alert) LinkDownload(d Download) {
	a.Severity, a.Related = 1, append(a.Related, d.SID)
	e := &a.Evidence[0]
	e.Reasons = append(e.Reasons, fmt.Sprintf("at %s it received a file that raised alert %d, with SHA-256 %s", d.Time.Format(time.DateTime), d.SID, d.SHA256))
	if e.Episode != nil {
		e.Episode.Download = &d
	}
}
