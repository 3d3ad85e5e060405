// Package behaviour is the detector of hosts that begin to use the network differently.
//
// Each window of a host becomes a row of measures (measures.go, peers.go). For a while the rows are
// only gathered. Then the host gets an autoencoder and an LSTM of its own, and a tolerance for each
// measure (profile.go). Windows that exceed what the two expect by more than that make up an
// episode, which gives one finding (episode.go). All that is known of a host travels in its state.
package behaviour

import (
	"context"
	"sync"
	"time"

	"weir/detectors/plugin"
)

// Name is the detector's.
const Name = "behaviour"

// class indexes the description's threats.
type class uint8

const (
	heavyUse class = iota
	upload
	probing
	beacon
)

// Description returns what the detector says of itself.
func Description() *plugin.Description {
	const category = "Potentially Bad Traffic"
	return &plugin.Description{Name: Name, Model: "1", Hosts: true, Threats: []*plugin.Threat{
		heavyUse: {Class: "heavy-use", Sid: 1990200, Signature: "WEIR Host uses the network far more than usual", Category: category, Severity: 3},
		upload:   {Class: "upload", Sid: 1990201, Signature: "WEIR Host sends far more data than usual", Category: category, Severity: 2},
		probing:  {Class: "probing", Sid: 1990202, Signature: "WEIR Host tries far more peers, ports or failing connections than usual", Category: category, Severity: 2},
		beacon:   {Class: "beacon", Sid: 1990203, Signature: "WEIR Host contacts a new peer at regular intervals", Category: category, Severity: 2},
	}}
}

// Detector is a [plugin.Watcher].
type Detector struct {
	learn time.Duration
	// profiles are lent to one window at a time, so that the networks' room is made only once.
	profiles sync.Pool
}

// New returns a detector that learns each host for a time before it judges it.
func New(learn time.Duration) *Detector {
	return &Detector{learn: learn, profiles: sync.Pool{New: func() any { return newProfile() }}}
}

// Describe is part of [plugin.Detector].
func (*Detector) Describe() *plugin.Description { return Description() }

// Judge has nothing to do, since the detector wants only windows.
func (*Detector) Judge(context.Context, *plugin.Batch) ([]*plugin.Finding, error) { return nil, nil }

// Watch is part of [plugin.Watcher]. A state that it cannot use makes it learn the host again.
func (d *Detector) Watch(window *plugin.HostWindow) (*plugin.HostReport, *plugin.Finding) {
	p := d.profiles.Get().(*profile)
	defer d.profiles.Put(p)
	p.restore(window)
	report, finding := p.watch(window, d.learn)
	if !(report.Score < 1) {
		// Only damaged weights give that, and they would for good.
		p.forget(window)
		report, finding = p.watch(window, d.learn)
	}
	report.State = p.state()
	return report, finding
}
