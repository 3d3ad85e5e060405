package host

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"weir/detectors/plugin"
)

const (
	maxState    = 16 << 10
	maxMeasures = 32
	// maxListed bounds an episode's peers, and a measure's recent values.
	maxListed = 16
)

func isMeasureName(name string) bool {
	return name != "" && len(name) <= 32 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// checkHosts returns an error if what an answer says of hosts breaks the contract.
func checkHosts(answer *plugin.Judgement, batch *plugin.Batch) error {
	for _, report := range answer.Hosts {
		_, knownStatus := plugin.HostStatus_name[int32(report.Status)]
		switch {
		case int(report.Index) >= len(batch.Hosts):
			return fmt.Errorf("the batch has no host with index %d", report.Index)
		case len(report.State) > maxState:
			return fmt.Errorf("a state has %d bytes, over the limit of %d", len(report.State), maxState)
		case !knownStatus || !isFraction(report.Score) || !isFraction(report.Threshold):
			return fmt.Errorf("status %d is unknown, or score %v or threshold %v is not from 0 to 1", report.Status, report.Score, report.Threshold)
		}
		if err := checkMeasures(report.Measures); err != nil {
			return err
		}
	}
	for _, finding := range answer.Findings {
		peers := finding.GetEpisode().GetPeers()
		if len(peers) > maxListed || slices.ContainsFunc(peers, isMalformed) {
			return fmt.Errorf("an episode has more than %d peers, or one with a bad address, port or protocol", maxListed)
		}
		if err := checkMeasures(finding.GetEpisode().GetMeasures()); err != nil {
			return err
		}
	}
	return nil
}

func isMalformed(p *plugin.Peer) bool {
	return len(p.Address) != 4 && len(p.Address) != 16 || p.Port > math.MaxUint16 || p.Protocol > math.MaxUint8
}

func checkMeasures(measures []*plugin.Measure) error {
	if len(measures) > maxMeasures {
		return fmt.Errorf("more than %d measures", maxMeasures)
	}
	notFinite := func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }
	for _, m := range measures {
		if !isMeasureName(m.Name) || notFinite(m.Observed) || notFinite(m.Expected) || len(m.Recent) > maxListed || slices.ContainsFunc(m.Recent, notFinite) {
			return fmt.Errorf("measure %.80q needs a name such as bytes_sent, finite numbers and at most %d recent ones", m.Name, maxListed)
		}
	}
	return nil
}
