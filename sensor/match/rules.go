// Package match runs signatures on flows. It turns what reassembly finds into the buffers
// that rules name, and keeps each flow's state between them.
package match

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"weir/reassembly/flow"
	"weir/reassembly/packet"
	"weir/rules/signature"
	"weir/rules/signature/netset"
	"weir/rules/verdict"
	"weir/sensor/config"
)

// Rules are the loaded signatures. All workers share them.
type Rules struct {
	// Loaded and LeftOut count rules.
	Loaded, LeftOut int

	set              *signature.Set
	inspectEncrypted bool
}

// Read reads the configured rules, whether or not any can be loaded.
func Read(c *config.Rules, home config.HomeNet) (*Rules, error) {
	lists, err := newLists(c, home)
	if err != nil {
		return nil, err
	}
	set, err := signature.Load(signature.Sources{Paths: c.Files, Classification: beside(c.Files, c.Classification, "classification.config"), Lists: lists, Confined: c.Confined})
	if err != nil {
		return nil, err
	}
	return &Rules{Loaded: set.Len(), LeftOut: len(set.Problems), set: set, inspectEncrypted: c.InspectEncrypted}, nil
}

// Load is Read for a sensor. It returns nil if no rules are configured, and fails if none of
// them can be loaded. warn gets a line for the user if some were left out.
func Load(c *config.Rules, home config.HomeNet, warn func(line string)) (*Rules, error) {
	if len(c.Files) == 0 {
		return nil, nil
	}
	r, err := Read(c, home)
	switch {
	case err != nil:
		return nil, err
	case r.Loaded == 0 && r.LeftOut > 0:
		return nil, errors.New("no rule could be loaded: " + r.set.Problems[0].String())
	case r.Loaded == 0:
		warn("the rule files hold no rules")
		return nil, nil
	case r.LeftOut > 0:
		warn(fmt.Sprintf("%d of %d rules were left out; `weir rules check` names them all. The first: %s", r.LeftOut, r.Loaded+r.LeftOut, &r.set.Problems[0]))
	}
	r.set.Warm(usualScopes(home))
	return r, nil
}

// usualScopes returns the directions of web traffic into and out of the home network.
func usualScopes(home config.HomeNet) (scopes []signature.Scope) {
	const clientPort = 65000
	prefixes, _, _ := home.Prefixes()
	ends := []netset.Value{netset.Address(netip.MustParseAddr("192.0.2.1"))}
	for _, prefix := range prefixes[:min(len(prefixes), 1)] {
		ends = append(ends, netset.Address(prefix.Addr()))
	}
	for i, client := range ends {
		server := ends[len(ends)-1-i]
		for app, port := range map[flow.App]uint16{flow.HTTP: 80, flow.TLS: 443} {
			for _, known := range []signature.App{0, apps[app]} {
				scopes = append(scopes,
					signature.Scope{Source: client, Destination: server, SourcePort: clientPort, DestinationPort: port, Proto: packet.TCP, App: known, ToServer: true},
					signature.Scope{Source: server, Destination: client, SourcePort: port, DestinationPort: clientPort, Proto: packet.TCP, App: known})
			}
		}
	}
	return scopes
}

// Problems says why each rule that was left out was.
func (r *Rules) Problems() []signature.Problem { return r.set.Problems }

// Needs says what must be worked out and kept of each file. r may be nil.
func (r *Rules) Needs() (md5, sha1, content bool) {
	if r == nil {
		return false, false, false
	}
	return r.set.MD5, r.set.SHA1, r.set.Stores
}

// ReadsSHA256 reports whether rules test the SHA-256 of files.
func (r *Rules) ReadsSHA256() bool { return r.set.SHA256 }

// ReadsScores reports whether rules need the findings that raise no alert. r may be nil.
func (r *Rules) ReadsScores() bool { return r != nil && len(r.set.Scores) > 0 }

// CheckDetectors warns of each detector that ml.score names and that is not among running, and
// of each class that ml.class names and that is not among theirs. r may be nil.
func (r *Rules) CheckDetectors(running, classes []string, warn func(line string)) {
	if r == nil {
		return
	}
	check := func(named, known []string, format string) {
		for _, name := range named {
			if !slices.ContainsFunc(known, func(other string) bool { return strings.EqualFold(name, other) }) {
				warn(fmt.Sprintf(format, name, strings.Join(known, ", ")))
			}
		}
	}
	check(r.set.Scores, running, "ml.score names the detector %q, which is not running, so its score is always 0; those running are: %s")
	check(r.set.Classes, classes, "ml.class names %q, which no running detector reports; their classes are: %s")
}

func newLists(c *config.Rules, home config.HomeNet) (*netset.Parser, error) {
	return netset.NewParser("["+home.String()+"]", c.Variables)
}

// beside returns the configured path, or else that of the first file with a name that lies with the rules.
func beside(rules []string, configured, name string) string {
	for _, path := range rules {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			path = filepath.Dir(path)
		}
		if _, err := os.Stat(filepath.Join(path, name)); err == nil && configured == "" {
			return filepath.Join(path, name)
		}
	}
	return configured
}

// Gate applies thresholds and suppressions to alerts in packet order. It is not safe for concurrent use.
type Gate struct{ limiter *signature.Limiter }

// NewGate reads threshold.config. rules may be nil.
func NewGate(c *config.Rules, home config.HomeNet, rules *Rules) (*Gate, error) {
	lists, err := newLists(c, home)
	if err != nil {
		return nil, err
	}
	var set *signature.Set
	if rules != nil {
		set = rules.set
	}
	limiter, err := signature.NewLimiter(beside(c.Files, c.Thresholds, "threshold.config"), lists, set)
	return &Gate{limiter}, err
}

// Admit reports whether an alert at a packet time, in nanoseconds, is to be written.
func (g *Gate) Admit(alert *verdict.Alert, source, destination netip.Addr, flowID uint64, now int64) bool {
	return g.limiter.Admit(&signature.Occurrence{
		ID: signature.ID{GID: max(alert.GID, 1), SID: alert.SID}, Source: netset.Address(source), Destination: netset.Address(destination), Flow: flowID, Time: now,
	})
}
